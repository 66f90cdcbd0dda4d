"""Routes for users' corrections."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.experience.corrections import Corrected, correct, corrections_in_force
from memories.experience.schemas import CorrectionOut
from memories.writes.across import personal_writer
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma_web.api.auth import ProjectRef, actor_of, author_name
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input

router = Router(tags=["experience"])


class CorrectionsOut(BaseModel):
    corrections: list[CorrectionOut]


@router.get("/corrections", response=CorrectionsOut)
def list_corrections(request: HttpRequest, project: ProjectRef) -> CorrectionsOut:
    """Those in force, of every scope. `DELETE /memories/{id}` removes one."""
    actor = actor_of(request, project)
    found = corrections_in_force(actor)
    return CorrectionsOut(corrections=[CorrectionOut.of(actor, *each) for each in found])


class CorrectionIn(Input):
    agent: str | None = None
    type: CorrectionType = CorrectionType.TOOL
    wrong: str | None = None
    right: str | None = None
    scope: str = Field("", description="Where it applies, or its exceptions, in words")
    cues: list[str] = Field([], description="Example tasks for which it will be needed")
    personal: bool = Field(False, description="For your agents alone, in all of your projects")
    reported: bool | None = Field(
        None, description="Whether an agent passes it on. By default, yes for a narrowed token"
    )


@router.post("/corrections", response=Corrected)
def add_correction(request: HttpRequest, project: ProjectRef, body: CorrectionIn) -> Corrected:
    """Save a user's correction. It replaces any correction that it contradicts."""
    actor = actor_of(request, project)
    correction = Correction(body.type, body.wrong, body.right, body.scope)
    agent = author_name(actor, body.agent)
    reported = not actor.is_person if body.reported is None else body.reported
    writer = personal_writer(actor) if body.personal else actor
    return once(
        request,
        Corrected,
        lambda: correct(writer, agent, correction, cues=body.cues, reported=reported),
    )
