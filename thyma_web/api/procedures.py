"""Procedures. They run on an agent's machine, which reports each run."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.experience import procedures
from memories.experience.procedures import Recorded, access_procedure
from memories.experience.schemas import ProcedureOut, ProcedureWithHistory
from thyma.shared.procedures import DEFAULT_TIMEOUT_SECONDS, Step
from thyma_web.api.auth import ProjectRef, actor_of, author_name
from thyma_web.api.idempotency import do_once, once
from thyma_web.api.parsing import Input, Limit

router = Router(tags=["procedures"])


class ProceduresOut(BaseModel):
    procedures: list[ProcedureOut]


@router.get("/procedures", response=ProceduresOut)
def list_procedures(request: HttpRequest, project: ProjectRef) -> ProceduresOut:
    found = procedures.procedures_of(actor_of(request, project))
    return ProceduresOut(procedures=list(map(ProcedureOut.of, found)))


class StepIn(Input):
    command: str
    folder: str = Field(".", description="From the repository's root")
    precondition: str = Field("", description="A command that must succeed first")
    postcondition: str = Field("", description="A command that must succeed afterwards")
    timeout: int = Field(DEFAULT_TIMEOUT_SECONDS, description="In seconds, for each of the three")


class ProcedureIn(Input):
    name: str
    agent: str | None = None
    description: str | None = Field(None, description="When to use it; `context` matches on it")
    steps: list[StepIn] = Field(fail_fast=True)
    based_on: str | None = Field(None, description="Refuse unless the steps still have this digest")


class RecordedOut(ProcedureOut):
    change: str | None
    is_new: bool
    redacted: list[str]


@router.post("/procedures", response=RecordedOut)
def record_procedure(request: HttpRequest, project: ProjectRef, body: ProcedureIn) -> RecordedOut:
    """Create a procedure, or give the one of this name new steps."""
    actor = actor_of(request, project)
    recorded = once(
        request,
        Recorded,
        lambda: procedures.record_procedure(
            actor,
            author_name(actor, body.agent),
            body.name,
            [Step(**dict(step)) for step in body.steps],
            description=body.description,
            based_on=body.based_on,
        ),
    )
    shown = ProcedureOut.of(access_procedure(actor, recorded.id))
    return RecordedOut(**dict(shown) | vars(recorded))


@router.get("/procedures/{procedure_id}", response=ProcedureWithHistory)
def read_procedure(
    request: HttpRequest, project: ProjectRef, procedure_id: str, runs: Limit = 10
) -> ProcedureWithHistory:
    """By its name or its ID."""
    procedure = access_procedure(actor_of(request, project), procedure_id)
    return ProcedureWithHistory.with_runs(procedure, runs)


class EnabledIn(Input):
    enabled: bool


@router.patch("/procedures/{procedure_id}", response=ProcedureOut)
def set_enabled(
    request: HttpRequest, project: ProjectRef, procedure_id: str, body: EnabledIn
) -> ProcedureOut:
    """Enabling starts a fresh count of runs."""
    actor = actor_of(request, project)
    do_once(request, lambda: procedures.set_enabled(actor, procedure_id, enabled=body.enabled))
    return ProcedureOut.of(access_procedure(actor, procedure_id))


class ApprovalIn(Input):
    digest: str | None = Field(None, description="Of the steps that the person has read")


@router.post("/procedures/{procedure_id}/approve", response=ProcedureOut)
def approve(
    request: HttpRequest, project: ProjectRef, procedure_id: str, body: ApprovalIn
) -> ProcedureOut:
    """Needs a personal token. It is logged here, and takes effect on the calling machine."""
    actor = actor_of(request, project)
    do_once(request, lambda: procedures.approve_procedure(actor, procedure_id, body.digest))
    return ProcedureOut.of(access_procedure(actor, procedure_id))
