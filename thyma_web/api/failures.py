"""Routes for failed commands."""

from django.http import HttpRequest
from django.utils import timezone
from ninja import Router
from pydantic import BaseModel

from memories.experience import failures
from memories.experience.schemas import FailureOut
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Limit
from thyma_web.workflows.hook_reports import Machine

router = Router(tags=["experience"])


class FailuresOut(BaseModel):
    failures: list[FailureOut]
    total: int


@router.get("/failures", response=FailuresOut)
def list_failures(
    request: HttpRequest,
    project: ProjectRef,
    limit: Limit = 20,
    retired: bool = False,
    machine: Machine | None = None,
) -> FailuresOut:
    """List failures, most important first.

    `retired` includes those that no longer warn. `machine` omits those specific to other machines.
    """
    every = failures.failures_of(actor_of(request, project))
    every = every if machine is None else every.on_machine(machine)
    chosen = every if retired else every.warning()
    listed = failures.most_important(chosen, limit)
    return FailuresOut(failures=list(map(FailureOut.of, listed)), total=chosen.count())


@router.post("/failures/{failure_id}/retire", response=FailureOut)
def retire_failure(request: HttpRequest, project: ProjectRef, failure_id: str) -> FailureOut:
    """Stop its warning until the command fails again."""
    actor = actor_of(request, project)
    actor.require_write()
    failures.retire(actor, failures.access_failure(actor, failure_id).key, timezone.now())
    return FailureOut.of(failures.access_failure(actor, failure_id))
