"""Routes for `thyma verify` and the daemon, which judge memories by a checkout."""

from typing import Annotated

from django.http import HttpRequest, JsonResponse
from ninja import Router
from pydantic import BaseModel, Field

from memories.upkeep import stale
from memories.writes.edit import Marked
from thyma.shared.checkout import MAX_REPORTS
from thyma.shared.json_type import Json
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Input, batch_of_at_most

router = Router(tags=["repository"])


class StaleReportOut(BaseModel):
    commit: str
    missing: list[str]
    moved: dict[str, str]
    is_abandoned: bool


class CheckoutOut(BaseModel):
    id: str
    checkout: Json
    reported: StaleReportOut | None


class CheckoutsOut(BaseModel):
    memories: list[CheckoutOut]
    next: int | None = Field(description="Send it as `after` for the next page, if any")


@router.get("/checkouts", response=CheckoutsOut)
def list_checkouts(
    request: HttpRequest, project: ProjectRef, after: Annotated[int, Field(ge=0, lt=2**63)] = 0
) -> JsonResponse:
    """The checkout of each memory that cites code or was learned on a branch."""
    memories, following = stale.checkouts_page(actor_of(request, project), after)
    # The rows are JSON already, and validating thousands would take longer than reading them.
    return JsonResponse({"memories": memories, "next": following})


class CheckoutReportsIn(Input):
    commit: str = Field(description="The HEAD of the checkout that judged them")
    reports: Annotated[list[stale.Report], batch_of_at_most(MAX_REPORTS, "reports")]


@router.post("/checkouts/reports", response=Marked)
def report_checkouts(request: HttpRequest, project: ProjectRef, body: CheckoutReportsIn) -> Marked:
    """Paths follow a rename, and a merged branch is forgotten. The rest goes to Review."""
    return stale.apply_reports(actor_of(request, project), body.commit, body.reports)


class KeepIn(Input):
    memories: Annotated[list[stale.Kept], batch_of_at_most(MAX_REPORTS, "memories")]


@router.post("/checkouts/keep", response=Marked)
def keep_stale(request: HttpRequest, project: ProjectRef, body: KeepIn) -> Marked:
    """Keep memories as true, though these citations have gone or moved."""
    return stale.keep_memories(actor_of(request, project), body.memories)
