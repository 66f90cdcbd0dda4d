"""Feedback on a memory."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from memories.writes.feedback import Feedback, give_feedback
from thyma.shared.text.feedback import Verdict
from thyma_web.api.auth import ProjectRef, memory_actor
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input

router = Router(tags=["memories"])


class FeedbackIn(Input):
    verdict: Verdict
    task: str | None = Field(None, description="What the reader was doing; 300 characters are kept")
    agent: str | None = None
    user_id: str | None = None


@router.post("/memories/{memory_id}/feedback", response=Feedback)
def feedback(
    request: HttpRequest, project: ProjectRef, memory_id: str, body: FeedbackIn
) -> Feedback:
    """Say that a memory helped, was irrelevant to a task, or is wrong. It is one change."""
    actor, memory_id = memory_actor(request, project, body.user_id, memory_id)
    return once(
        request,
        Feedback,
        lambda: give_feedback(
            actor, memory_id, body.verdict, task=body.task or "", agent_name=body.agent
        ),
    )
