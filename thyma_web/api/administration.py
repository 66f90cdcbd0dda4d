"""Routes for server admins to manage plans."""

from datetime import date, datetime
from typing import Self

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field, field_validator

from projects import administration
from projects.errors import Invalid
from projects.models import PlanPolicy, Project
from projects.plans.entitlements import Plan
from thyma_web.api.auth import ProjectRef, caller_of
from thyma_web.api.idempotency import do_once
from thyma_web.api.parsing import Input
from thyma_web.api.plans import PlanRequestOut, PlanStatusOut
from thyma_web.workflows.usage import ProjectUsage, usage_of

router = Router(tags=["administration"])


class UsageOut(PlanStatusOut):
    id: str
    name: str
    owners: list[str]
    members: int
    agents: int
    memories: int
    last_write_at: datetime | None
    request: PlanRequestOut | None = Field(description="The open request for Pro")


def _describe(usage: ProjectUsage) -> UsageOut:
    return UsageOut.of(
        usage.status,
        id=usage.project.public_id,
        name=usage.project.name,
        owners=usage.owners,
        members=usage.members,
        agents=usage.agents,
        memories=usage.memories,
        last_write_at=usage.last_write_at,
        request=usage.request and PlanRequestOut.of(usage.request),
    )


def _usage(project: Project) -> UsageOut:
    return _describe(usage_of([project])[0])


class UsagesOut(BaseModel):
    projects: list[UsageOut]


@router.get("/projects", response=UsagesOut)
def list_all_projects(request: HttpRequest) -> UsagesOut:
    projects = list(administration.all_projects(caller_of(request)))
    return UsagesOut(projects=[_describe(usage) for usage in usage_of(projects)])


@router.get("/projects/{project}", response=UsageOut)
def show_any_project(request: HttpRequest, project: ProjectRef) -> UsageOut:
    return _usage(administration.find_project(caller_of(request), project))


class UntilIn(Input):
    until: date | None = Field(None, description="The last day, in UTC, before the grace period")

    @field_validator("until", mode="before")
    @classmethod
    def _refuse_timestamps(cls, value: object) -> date | None:
        """By default, pydantic would read 0 or "86400" as a day in 1970."""
        try:
            return None if value is None else date.fromisoformat(str(value))
        except ValueError:
            raise ValueError("give a date as YYYY-MM-DD") from None


class PlanIn(UntilIn):
    plan: Plan


@router.put("/projects/{project}/plan", response=UsageOut)
def set_plan(request: HttpRequest, project: ProjectRef, body: PlanIn) -> UsageOut:
    """Pro replaces any earlier grant. Free takes effect at once, with no grace."""
    caller = caller_of(request)
    found = administration.find_project(caller, project)
    if body.plan is Plan.PRO:
        do_once(request, lambda: administration.grant_pro(caller, found, body.until))
    elif body.until:
        raise Invalid("Only Pro can have an end date. Leave out `until`.")
    else:
        do_once(request, lambda: administration.revoke_pro(caller, found))
    return _usage(found)


class PlanApproveIn(UntilIn):
    repository: str | None = Field(None, description="Refuse unless the request is for this one")


@router.post("/projects/{project}/request/approve", response=UsageOut)
def approve_plan_request(
    request: HttpRequest, project: ProjectRef, body: PlanApproveIn
) -> UsageOut:
    caller = caller_of(request)
    found = administration.find_project(caller, project)
    do_once(
        request,
        lambda: administration.approve_request(
            caller, found, body.until, repository=body.repository
        ),
    )
    return _usage(found)


class PlanDeclineIn(Input):
    reason: str = Field("", description="Shown to the project's owners")


@router.post("/projects/{project}/request/decline", response=UsageOut)
def decline_plan_request(
    request: HttpRequest, project: ProjectRef, body: PlanDeclineIn
) -> UsageOut:
    caller = caller_of(request)
    found = administration.find_project(caller, project)
    do_once(request, lambda: administration.decline_request(caller, found, body.reason))
    return _usage(found)


class NewProjectsOut(BaseModel):
    admins: Plan = Field(description="The plan that an admin's own new project starts on")
    others: Plan

    @classmethod
    def current(cls) -> Self:
        policy = PlanPolicy.current()
        return cls(
            admins=Plan.PRO if policy.pro_for_admins else Plan.FREE,
            others=Plan.PRO if policy.pro_for_others else Plan.FREE,
        )


@router.get("/new-projects", response=NewProjectsOut)
def show_plan_of_new_projects(request: HttpRequest) -> NewProjectsOut:
    administration.require_admin(caller_of(request))
    return NewProjectsOut.current()


class NewProjectsIn(Input):
    admins: Plan | None = None
    others: Plan | None = None


@router.patch("/new-projects", response=NewProjectsOut)
def set_plan_of_new_projects(request: HttpRequest, body: NewProjectsIn) -> NewProjectsOut:
    do_once(
        request,
        lambda: administration.set_plan_of_new_projects(
            caller_of(request),
            pro_for_admins=None if body.admins is None else body.admins is Plan.PRO,
            pro_for_others=None if body.others is None else body.others is Plan.PRO,
        ),
    )
    return NewProjectsOut.current()
