"""A person at the dashboard without a browser: real HTTP, cookies and CSRF, and parsed pages."""

import httpx
from bs4 import BeautifulSoup
from django.conf import settings

from projects.access import Caller
from projects.authentication import create_sign_in_link
from tests.support.clients import NO_CERTIFICATES


def sign_in_path(user):
    return f"/sign-in/{create_sign_in_link(Caller(user=user)).secret}"


def parsed(response, status=200):
    assert response.status_code == status, response.text[:3000]
    return BeautifulSoup(response.text, "html.parser")


def words(element):
    return " ".join(element.get_text().split())


class Visitor(httpx.Client):
    """A path such as "settings/" is inside the team's project; "/sign-in" is at the root."""

    def __init__(self, team, user=None):
        super().__init__(base_url=team.url, timeout=60, trust_env=False, verify=NO_CERTIFICATES)
        self.home = f"/p/{team.project.public_id}/"
        self.user = user

    def __enter__(self):
        super().__enter__()
        self.cookies.set(settings.CSRF_COOKIE_NAME, "x" * 32, "127.0.0.1")
        if self.user:
            self.get(sign_in_path(self.user))
        return self

    def build_request(self, method, url, **options):
        request = super().build_request(
            method, url if url.startswith(("/", "http")) else self.home + url, **options
        )
        if method == "POST":
            request.headers.setdefault("X-CSRFToken", self.cookies[settings.CSRF_COOKIE_NAME])
        return request

    def page(self, path, **query):
        return parsed(self.get(path, params=query or None, follow_redirects=True))

    def text(self, path, selector="main", **query):
        return words(self.page(path, **query).select_one(selector))

    def submit(self, path, **fields):
        """Post as htmx does."""
        return self.post(path, data=fields, headers={"HX-Request": "true"})

    def act(self, path, **fields):
        """Post what must succeed, and return its toast."""
        response = self.submit(path, **fields)
        onward = response.headers.get("HX-Redirect")
        return (self.page(onward) if onward else parsed(response)).select(".toast.success")[-1]
