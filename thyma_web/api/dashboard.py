"""Routes for sign-in links, password links and the demo project."""

from datetime import datetime
from typing import Self

from django.http import HttpRequest
from django.urls import reverse
from ninja import Router
from pydantic import BaseModel, Field

from projects import authentication
from projects.access import access_project
from thyma_web.api.accounts import ProjectOut
from thyma_web.api.auth import actor_of, caller_of
from thyma_web.api.parsing import Input
from thyma_web.demo import create_demo

router = Router(tags=["dashboard"])


class LinkOut(BaseModel):
    path: str = Field(description="Append it to the address at which you reach this server")
    expires_at: datetime

    @classmethod
    def of(cls, page: str, link: authentication.IssuedLink, **query: str) -> Self:
        return cls(path=reverse(page, args=[link.secret], query=query), expires_at=link.expires_at)


class SignInLinkIn(Input):
    project: str | None = Field(None, description="The project that it opens")


@router.post("/sign-in-links", response=LinkOut)
def add_sign_in_link(request: HttpRequest, body: SignInLinkIn) -> LinkOut:
    """A single-use link that signs the token's user in."""
    caller = caller_of(request)
    query = {}
    if body.project is not None:
        project = access_project(caller, body.project).project
        query["next"] = reverse("home", args=[project.public_id])
    return LinkOut.of("sign_in_link", authentication.create_sign_in_link(caller), **query)


class PasswordLinkIn(Input):
    user: str | None = Field(None, description="Another user's name; for admins")


@router.post("/password-links", response=LinkOut)
def add_password_link(request: HttpRequest, body: PasswordLinkIn) -> LinkOut:
    """A single-use link for choosing a new password."""
    return LinkOut.of(
        "password_link", authentication.create_password_link(caller_of(request), body.user)
    )


class DemoOut(ProjectOut):
    created: bool


@router.post("/demo", response=DemoOut)
def add_demo(request: HttpRequest) -> DemoOut:
    """A separate project with a made-up team of agents. A second call returns the same one."""
    project, created = create_demo(caller_of(request))
    described = ProjectOut.of(actor_of(request, project.public_id))
    return DemoOut(**described.model_dump(), created=created)
