"""Routes for server status, projects and tokens."""

from dataclasses import asdict, replace
from datetime import datetime
from typing import Any, Self

from django.db import transaction
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.access import find_agent
from agents.writes import ensure_agent
from memories import search
from projects import tokens
from projects.access import Actor, Caller, access_project, actor_for, memberships_of
from projects.errors import Conflict, Invalid
from projects.models import Token
from projects.plans.entitlements import Plan, plan_status_of
from projects.validation import clean_duration
from projects.writes import create_project, rename_project
from thyma import __version__
from thyma_web.api.auth import ProjectRef, actor_of, caller_of, end_user_actor
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input
from thyma_web.operations import jobs
from thyma_web.workflows.project_deletion import Deletion, delete_project, preview_deletion

router = Router(tags=["projects and tokens"])


class StatusOut(BaseModel):
    version: str
    user: str
    search: dict[str, Any]
    warnings: list[str] = Field(description="Background jobs that failed or have stalled")


@router.get("/status", response=StatusOut)
def status(request: HttpRequest) -> StatusOut:
    caller = caller_of(request)
    project_ids = list(memberships_of(caller).values_list("project", flat=True))
    return StatusOut(
        version=__version__,
        user=caller.user.username,
        # Its counts include other end users' memories.
        search=asdict(search.status([] if caller.bound_end_user else project_ids)),
        warnings=jobs.warnings(),
    )


class ProjectOut(BaseModel):
    id: str
    name: str
    plan: Plan
    plan_warning: str | None = Field(description="For an owner, when Pro is about to end")
    role: str

    @classmethod
    def of(cls, actor: Actor) -> Self:
        plan_status = plan_status_of(actor.project)
        return cls(
            id=actor.project.public_id,
            name=actor.project.name,
            plan=plan_status.plan,
            plan_warning=plan_status.warning if actor.is_owner and plan_status.warning else None,
            role=actor.role,
        )


class ProjectsOut(BaseModel):
    projects: list[ProjectOut]


@router.get("/projects", response=ProjectsOut)
def list_projects(request: HttpRequest) -> ProjectsOut:
    caller = caller_of(request)
    memberships = memberships_of(caller).order_by("project")
    return ProjectsOut(projects=[ProjectOut.of(actor_for(caller, each)) for each in memberships])


class ProjectIn(Input):
    name: str


@router.post("/projects", response=ProjectOut)
def add_project(request: HttpRequest, body: ProjectIn) -> ProjectOut:
    project_id = once(request, str, lambda: create_project(caller_of(request), body.name).public_id)
    return ProjectOut.of(actor_of(request, project_id))


@router.get("/projects/{project}", response=ProjectOut)
def show_project(request: HttpRequest, project: ProjectRef) -> ProjectOut:
    return ProjectOut.of(end_user_actor(request, project, None))


@router.patch("/projects/{project}", response=ProjectOut)
def change_name(request: HttpRequest, project: ProjectRef, body: ProjectIn) -> ProjectOut:
    """Rename it. Its ID stays, and its former name still leads to it."""
    actor = actor_of(request, project)
    return ProjectOut.of(replace(actor, project=rename_project(actor, body.name)))


class DeleteProjectIn(Input):
    confirm: str = Field(default="", description="The project's present name")
    dry_run: bool = False


@router.post("/projects/{project}/delete", response=Deletion)
def erase_project(request: HttpRequest, project: ProjectRef, body: DeleteProjectIn) -> Deletion:
    """Erase the project for every member. There is no undo."""
    actor = actor_of(request, project)
    if body.dry_run:
        return preview_deletion(actor)
    return delete_project(actor, confirmed_name=body.confirm)


class TokenOut(BaseModel):
    id: str
    name: str
    user: str
    project: str | None
    project_id: str | None
    agent: str | None
    user_id: str | None = Field(description="The only end user that it may act for")
    read_only: bool
    may_erase: bool
    personal: bool = Field(description="May purge, administer and speak as its person")
    with_personal: bool = Field(description="Reaches its person's personal memories")
    created_at: datetime
    last_used_at: datetime | None
    expires_at: datetime | None
    revoked_at: datetime | None

    @classmethod
    def of(cls, token: Token, /, **more: object) -> Self:
        return cls(
            id=token.public_id,
            name=token.name,
            user=token.user.username,
            project=token.project.name if token.project else None,
            project_id=token.project.public_id if token.project else None,
            agent=token.agent.name if token.agent else None,
            user_id=token.end_user or None,
            read_only=token.read_only,
            may_erase=token.may_erase,
            personal=token.personal,
            with_personal=token.with_personal,
            created_at=token.created_at,
            last_used_at=token.last_used_at,
            expires_at=token.expires_at,
            revoked_at=token.revoked_at,
            **more,
        )


@router.get("/whoami", response=TokenOut)
def whoami(request: HttpRequest) -> TokenOut:
    """The token that made this request."""
    token = caller_of(request).token
    assert token is not None
    return TokenOut.of(token)


class TokensOut(BaseModel):
    tokens: list[TokenOut]


@router.get("/tokens", response=TokensOut)
def list_tokens(request: HttpRequest) -> TokensOut:
    return TokensOut(tokens=[TokenOut.of(t) for t in tokens.visible_tokens(caller_of(request))])


class TokenIn(Input):
    name: str = ""
    project: str | None = None
    agent: str | None = None
    user_id: str | None = Field(None, description="Only for this end user")
    read_only: bool = False
    may_erase: bool = Field(False, description="May erase an end user's memories for good")
    with_personal: bool = Field(
        False, description="A narrowed token reaches your personal memories"
    )
    expires_in: str | None = Field(None, examples=["90d"])


class IssuedOut(TokenOut):
    token: str = Field(description="The secret. It is shown only here.")


@transaction.atomic
def _issue(caller: Caller, body: TokenIn) -> tokens.IssuedToken:
    actor = None if body.project is None else access_project(caller, body.project)
    agent = None
    if body.agent is not None:
        if actor is None:
            raise Invalid("An agent belongs to a project. Name the project too.")
        agent = find_agent(actor, body.agent) or ensure_agent(actor, body.agent)
    return tokens.create_token(
        caller,
        name=body.name,
        project=actor.project if actor else None,
        agent_id=agent.pk if agent else None,
        end_user=body.user_id,
        read_only=body.read_only,
        may_erase=body.may_erase,
        with_personal=body.with_personal,
        lifetime=None if body.expires_in is None else clean_duration(body.expires_in, "The expiry"),
    )


@router.post("/tokens", response=IssuedOut)
def add_token(request: HttpRequest, body: TokenIn) -> IssuedOut:
    """The new token has at most the access of the one that creates it, and is revoked with it."""
    issued: list[tokens.IssuedToken] = []

    def issue() -> str:
        issued.append(_issue(caller_of(request), body))
        return issued[0].token.public_id

    token_id = once(request, str, issue)
    if not issued:
        raise Conflict(
            f"This request already created {token_id}, and a secret is shown only once. "
            f"If you lost it, run `thyma token revoke {token_id}` and create another.",
            code="already_created",
        )
    return IssuedOut.of(issued[0].token, token=issued[0].secret)


class RevokedOut(BaseModel):
    revoked: list[str]


@router.delete("/tokens/{token_id}", response=RevokedOut)
def revoke_token(request: HttpRequest, token_id: str) -> RevokedOut:
    """Revoke a token and its descendants. Another user's is revoked only in projects you own."""
    caller = caller_of(request)
    return RevokedOut(revoked=once(request, list, lambda: tokens.revoke_token(caller, token_id)))
