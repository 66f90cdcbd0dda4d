"""Routes for the guard's modes and warning counts."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.experience import guard
from memories.experience.schemas import FiringOut
from thyma.shared.guard.modes import WHOLE_GUARD, Mode
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Input

router = Router(tags=["experience"])


class GuardOut(BaseModel):
    modes: dict[str, Mode] = Field(description='By rule, group or "all"; the rest are as built in')
    warnings: list[FiringOut] = Field(description="How often each fired, the most frequent first")


@router.get("/guard", response=GuardOut)
def read_guard(request: HttpRequest, project: ProjectRef) -> GuardOut:
    actor = actor_of(request, project)
    warnings = list(map(FiringOut.of, guard.warning_counts_of(actor)[:1000]))
    return GuardOut(modes=guard.settings_of(actor.project).modes, warnings=warnings)


class ModeIn(Input):
    rule: str = Field(WHOLE_GUARD, description='A rule, a group, or "all"')
    mode: Mode | None = Field(description="Null goes back to the default")


@router.patch("/guard", response=GuardOut)
def set_mode(request: HttpRequest, project: ProjectRef, body: ModeIn) -> GuardOut:
    """Set the mode of a rule, a group or the whole guard. Needs a personal token."""
    guard.set_mode(actor_of(request, project), body.rule, body.mode)
    return read_guard(request, project)
