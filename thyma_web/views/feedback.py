"""Feedback on a memory, and settling a dispute."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from memories.access import access_memory
from memories.writes.feedback import dismiss_disputes, give_feedback
from projects.access import Actor
from thyma.shared.text.feedback import Verdict
from thyma_web.views.base import project_page, success_response
from thyma_web.views.shown import require_as_shown
from thyma_web.views.toasts import name_memories


@require_POST
@project_page
def feedback(request: HttpRequest, actor: Actor, memory_id: str, verdict: Verdict) -> HttpResponse:
    given = give_feedback(actor, memory_id, verdict, task=request.POST.get("task", ""))
    message = given.message.replace(memory_id, name_memories(actor, [memory_id]), 1)
    return success_response(request, message, undo=given.change)


@require_POST
@project_page
def still_true(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    memory = access_memory(actor, memory_id)
    require_as_shown(request, memory, memory.disputes)
    change = dismiss_disputes(actor, memory_id)
    message = f"{name_memories(actor, [memory_id])} is no longer disputed."
    return success_response(request, message, undo=change)
