"""Failed commands that the guard warns about."""

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from memories.experience import failures
from projects.access import Actor
from thyma.shared.guard.modes import LearnedSource
from thyma_web.views import guard
from thyma_web.views.base import page_of, project_page, render_page, success_response
from thyma_web.views.toasts import name_memories

MAX_FAILURES = 500


@require_safe
@project_page
def failure_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    every = failures.failures_of(actor).prefetch_related("memory__warning_counts")
    page = page_of(request, failures.most_important(every, MAX_FAILURES))
    return render_page(
        request,
        actor,
        "experience/failures.html",
        page=page,
        live=every.warning().count(),
        is_off=guard.is_off(actor, LearnedSource.FAILURES),
    )


@require_POST
@project_page
def retire(request: HttpRequest, actor: Actor, failure_id: str) -> HttpResponse:
    failure = failures.access_failure(actor, failure_id)
    failures.retire(actor, failure.key, timezone.now())
    name = name_memories(actor, [failure.memory.public_id])
    return success_response(request, f"The warning {name} is off until the command fails again.")
