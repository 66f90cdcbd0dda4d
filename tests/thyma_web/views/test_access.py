import re
from functools import cache

import pytest
from django.urls import URLResolver, get_resolver, reverse

from memories.models import Revision
from projects import authentication, members
from projects.access import Caller, access_project
from projects.models import Project, Role
from projects.pairing import start_pairing
from projects.tokens import create_token
from tests.inbox.mail import ask
from tests.inbox.mail import send as send_message
from tests.support.clients import NEEDS_PRO, new_user, ok
from tests.support.reporting import SCENE_EXTRAS
from tests.support.scenes import Scene, included_project_id, trashed_memory_id
from tests.support.storage import row_counts
from tests.support.visitor import parsed
from tests.thyma_web.views.routes import PAGES, ROLES

STORED = "A shared fact about quillon"
REPORT = {"agent": "ops", "machine": "laptop", "path": "/repo/AGENTS.md", "bytes": 1, "lines": 1}


def url_arguments(patterns=None, above=()):
    """Each page's name, with the names of its URL's arguments."""
    for each in patterns or get_resolver("thyma_web.views.urls").url_patterns:
        names = (*above, *each.pattern.converters)
        if isinstance(each, URLResolver):
            yield from url_arguments(each.url_patterns, names)
        else:
            yield each.name, names


ARGUMENTS = dict(url_arguments())
# Each visitor gets one of their own.
PERSONAL = ("token_id", "thread_id")
ASKS_ABOUT_FILES = ("ask_agent", "ask_full_files")


@pytest.fixture
def scene(team, api):
    fact = api.learn("ops", STORED)
    other = cache(lambda: team.add_user("member"))

    @cache
    def invite():
        owner = access_project(Caller(user=team.user), team.project.public_id)
        return members.invite(owner, Role.MEMBER).secret, team.project.invitations.get().pk

    def report_file():
        ok(api.post("files/reports", json=REPORT))
        return team.project.files.get().pk

    def flag_fact():
        row = team.project.memories.get(public_id=fact["id"])
        return team.project.findings.create(first=row, second=row, problem="outdated").pk

    known = {
        "project": team.project.public_id,
        "project_name": team.project.name,
        "agent": "ops",
        "kind": "tidy",
        "rule": "git",
        "failure_id": "made-when-needed",
        "procedure_id": "made-when-needed",
        "memory_id": fact["id"],
        "change_id": fact["change"],
        "session_id": fact["session"],
        "figure": "never_used",
    }
    return Scene(
        known,
        other=lambda: included_project_id(api),
        trashed_id=lambda: trashed_memory_id(api),
        request_id=lambda: ask(api, "ops", "compact")["request"]["id"],
        revision=lambda: Revision.objects.get(memory__public_id=fact["id"]).pk,
        user_code=lambda: start_pairing("laptop", "", "::1").pairing.user_code,
        file_id=report_file,
        finding=flag_fact,
        username=lambda: other().username,
        invitation_secret=lambda: invite()[0],
        invitation=lambda: invite()[1],
        sign_in_secret=lambda: authentication.create_sign_in_link(Caller(user=other())).secret,
        password_secret=lambda: (
            authentication.create_password_link(Caller(user=other()), None).secret
        ),
    )


def test_every_page_is_listed():
    assert {name.split()[1] for name in PAGES} == set(ARGUMENTS)


def test_a_page_of_a_project_takes_no_post_that_is_not_listed(web, scene):
    """So that no write escapes the choice between gated and free by sharing a listed URL."""
    for name, arguments in ARGUMENTS.items():
        if f"POST {name}" not in PAGES and PAGES[f"GET {name}"].least != "anonymous":
            url = reverse(name, kwargs={key: scene[key] for key in arguments})
            assert web.post(url).status_code == 405, name


@pytest.mark.parametrize("name", PAGES)
def test_each_page_admits_only_those_it_should(team, api, visit, scene, name):
    page = PAGES[name]
    method, url_name = name.split()
    arguments = ARGUMENTS[url_name]
    if method == "GET" or url_name in ASKS_ABOUT_FILES:
        scene.fill()
    scene |= {key: make(api) for key, make in SCENE_EXTRAS.items() if key in arguments}
    values = {key: scene[page.using.get(key, key)] for key in arguments if key not in PERSONAL}
    form = {key: value.format_map(scene) for key, value in page.form.items()}

    def person(role):
        if role in ("anonymous", "signed_in"):
            return visit(new_user() if role == "signed_in" else None)
        user = team.add_user("owner" if role == "admin" else role)
        if url_name == "includes":
            Project.objects.get(public_id=scene["other"]).memberships.create(
                user=user, role="owner"
            )
        user.is_superuser = role == "admin"
        user.save()
        return visit(user)

    def send(visitor):
        own = {}
        if "token_id" in arguments:
            own["token_id"] = create_token(Caller(user=visitor.user or team.user)).token.public_id
        if "thread_id" in arguments:
            is_member = team.project.memberships.filter(user=visitor.user).exists()
            to = f"@{visitor.user if is_member else team.user}"
            own["thread_id"] = send_message(api, to, "Hello", "ops")["thread"]
        url = reverse(url_name, kwargs=values | own)
        files = page.upload and {"file": page.upload}
        fields = {"params" if method == "GET" else "data": form or None}
        return visitor.request(method, url, files=files, **fields)

    def succeeds(response):
        is_sent_away = response.headers.get("Location", "").startswith("/sign-in?")
        return response.status_code in (200, 302) and not is_sent_away

    before = api.export("ops")
    position = ROLES.index(page.least)
    for role in ROLES[:position]:
        response = send(person(role))
        assert response.status_code == {"anonymous": 302, "signed_in": 404}.get(role, 403), role
        assert not succeeds(response)
        assert role not in ("anonymous", "signed_in") or STORED not in response.text
    assert api.export("ops") == before

    allowed = person(page.least)
    team.downgrade()
    if page.needs_pro:
        send(allowed)  # The first request notes the project in the session.
        rows = row_counts()
        on_free = send(allowed)
        assert on_free.status_code in (402, 422)
        assert NEEDS_PRO in on_free.text
        assert (row_counts(), api.export("ops")) == (rows, before)
        team.upgrade()
    response = send(allowed)
    assert succeeds(response), response.text[-3000:]
    if method == "GET" and position >= ROLES.index("viewer"):
        team.upgrade()
        for role in ROLES[position + 1 : -1]:
            assert succeeds(send(person(role))), role
    if response.headers["Content-Type"].startswith("text/html") and response.status_code == 200:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        html = parsed(response)
        assert not html.select("script:not([src]), style, [style]")
        assert not [a for tag in html.find_all() for a in tag.attrs if re.match("(hx-)?on", a)]
        assert all(each["src"].startswith("/static/") for each in html.select("[src]"))
