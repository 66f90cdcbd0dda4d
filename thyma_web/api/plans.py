"""A project's plan, and what its owners can do about it."""

from datetime import datetime
from typing import Self

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from projects.access import Actor
from projects.models import Licence, PlanRequest
from projects.plans import public_repositories, requests
from projects.plans.entitlements import Plan, PlanStatus, plan_status_of
from projects.plans.licences import repository_licence
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.idempotency import do_once
from thyma_web.api.parsing import Input

router = Router(tags=["plans"])


class PlanRequestOut(BaseModel):
    state: str = Field(examples=["open", "declined"])
    user: str | None
    message: str
    repository: str | None
    answer: str
    created_at: datetime

    @classmethod
    def of(cls, request: PlanRequest) -> Self:
        return cls(
            state=request.state,
            user=request.user.username if request.user else None,
            message=request.message,
            repository=request.repository or None,
            answer=request.answer,
            created_at=request.created_at,
        )


class RepositoryOut(BaseModel):
    url: str
    checked_at: datetime | None = Field(description="Null where an admin approved it by hand")
    problem: str | None

    @classmethod
    def of(cls, licence: Licence) -> Self:
        return cls(
            url=licence.repository, checked_at=licence.checked_at, problem=licence.problem or None
        )


class PlanStatusOut(BaseModel):
    plan: Plan
    why: str
    expires_at: datetime | None = Field(description="When the grace period starts")
    grace_ends_at: datetime | None
    in_grace: bool
    warning: str | None

    @classmethod
    def of(cls, status: PlanStatus, /, **more: object) -> Self:
        return cls(
            plan=status.plan,
            why=status.why,
            expires_at=status.expires_at,
            grace_ends_at=status.grace_ends_at,
            in_grace=status.in_grace,
            warning=status.warning or None,
            **more,
        )


class PlanOut(PlanStatusOut):
    project: str
    project_id: str
    repository: RepositoryOut | None
    request: PlanRequestOut | None = Field(description="For owners: an open or a declined one")
    notice: str | None = Field(description="Why a repository went to the admins unchecked")


def _plan(actor: Actor, notice: str = "") -> PlanOut:
    project = actor.project
    licence = repository_licence(project)
    asked = requests.latest_request(project) if actor.is_owner else None
    return PlanOut.of(
        plan_status_of(project),
        project=project.name,
        project_id=project.public_id,
        repository=licence and RepositoryOut.of(licence),
        request=asked and PlanRequestOut.of(asked),
        notice=notice or None,
    )


@router.get("/plan", response=PlanOut)
def show_plan(request: HttpRequest, project: ProjectRef) -> PlanOut:
    return _plan(actor_of(request, project))


class RequestIn(Input):
    message: str = ""


@router.post("/plan/request", response=PlanOut)
def request_pro(request: HttpRequest, project: ProjectRef, body: RequestIn) -> PlanOut:
    """Ask the server's admins for Pro, or for more time."""
    actor = actor_of(request, project)
    do_once(request, lambda: requests.request_pro(actor, body.message))
    return _plan(actor)


@router.delete("/plan/request", response=PlanOut)
def withdraw_request(request: HttpRequest, project: ProjectRef) -> PlanOut:
    actor = actor_of(request, project)
    do_once(request, lambda: requests.withdraw_request(actor))
    return _plan(actor)


class RepositoryIn(Input):
    url: str = Field(examples=["https://github.com/OWNER/NAME"])


@router.put("/plan/repository", response=PlanOut)
def register_repository(request: HttpRequest, project: ProjectRef, body: RepositoryIn) -> PlanOut:
    """Get Pro for a public repository. One that cannot be checked goes to the admins.

    A retry asks the forge again, whatever its Idempotency-Key.
    """
    actor = actor_of(request, project)
    return _plan(actor, public_repositories.register_repository(actor, body.url))


@router.delete("/plan/repository", response=PlanOut)
def unregister_repository(request: HttpRequest, project: ProjectRef) -> PlanOut:
    actor = actor_of(request, project)
    do_once(request, lambda: public_repositories.unregister_repository(actor))
    return _plan(actor)
