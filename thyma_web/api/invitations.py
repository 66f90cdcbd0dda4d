"""Inviting a person, and accepting an invitation from the machine that it connects."""

from datetime import datetime
from typing import Self

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from ninja import Router
from pydantic import BaseModel, Field

from projects import members
from projects.models import Project, Role
from projects.tokens import IssuedToken
from thyma_web.api.auth import ProjectRef, actor_of, caller_of
from thyma_web.api.parsing import Input
from thyma_web.views.base import server_address

router = Router(tags=["invitations"])


class InvitationIn(Input):
    role: Role = Role.MEMBER
    note: str = Field("", description="Who it is for, to tell invitations apart")


class InvitationOut(BaseModel):
    url: str = Field(description="For `thyma join`, or a browser. Its last part is the secret")
    project: str
    role: Role
    expires_at: datetime


@router.post("/projects/{project}/invitations", response=InvitationOut)
def invite(
    request: HttpRequest, response: HttpResponse, project: ProjectRef, body: InvitationIn
) -> InvitationOut:
    """A link that lets one person join, once. For owners. A retry makes another."""
    actor = actor_of(request, project)
    issued = members.invite(actor, body.role, body.note)
    response["Cache-Control"] = "no-store"
    return InvitationOut(
        url=server_address(request) + reverse("invitation", args=[issued.secret]),
        project=actor.project.name,
        role=body.role,
        expires_at=issued.expires_at,
    )


class AcceptIn(Input):
    secret: str
    machine: str = Field(description="The name of the new token")


class SignUpIn(AcceptIn):
    user: str = Field(description="The name of the new account")


class JoinedOut(BaseModel):
    token: str = Field(description="The secret of a token for all of the person's projects")
    token_id: str
    user: str
    project: str
    project_id: str

    @classmethod
    def of(cls, project: Project, issued: IssuedToken) -> Self:
        return cls(
            token=issued.secret,
            token_id=issued.token.public_id,
            user=issued.token.user.username,
            project=project.name,
            project_id=project.public_id,
        )


@router.post("/invitations/sign-up", response=JoinedOut, auth=None)
def sign_up(request: HttpRequest, response: HttpResponse, body: SignUpIn) -> JoinedOut:
    """Accept an invitation with a new account, which has no password yet."""
    response["Cache-Control"] = "no-store"
    return JoinedOut.of(*members.sign_up_machine(body.secret, body.user, body.machine))


@router.post("/invitations/accept", response=JoinedOut)
def accept(request: HttpRequest, response: HttpResponse, body: AcceptIn) -> JoinedOut:
    """Accept an invitation as the token's user."""
    response["Cache-Control"] = "no-store"
    return JoinedOut.of(*members.join_from_machine(caller_of(request), body.secret, body.machine))
