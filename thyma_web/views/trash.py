"""An agent's trash: searching it, and erasing many memories at once."""

from datetime import datetime

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from agents.access import access_agent
from agents.models import Agent
from memories import browsing
from memories.access import visible
from memories.models import Memory
from memories.writes.purge import purge_trashed
from memories.writes.remove import TRASH_DAYS
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.text.display import count_memories
from thyma_web.views.base import managing_page, page_of, project_url, render_page, success_response
from thyma_web.views.browse import rows_of

_LISTED_TO_CONFIRM = 100


class EraseForm(forms.Form):
    """Names the ticked memories, or `all` that match `q`."""

    all = forms.BooleanField(required=False)
    q = forms.CharField(required=False)
    # When the confirmation was shown. What was trashed later was not on it.
    shown_at = forms.DateTimeField(required=False)


@require_safe
@managing_page
def trash(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    owner, query = access_agent(actor, agent), request.GET.get("q", "").strip()
    page = page_of(request, browsing.in_trash(actor, owner, query).values_list("pk", flat=True))
    rows = rows_of(actor, page.object_list, dict.fromkeys(page.object_list, tuple(query.split())))
    return render_page(
        request,
        actor,
        "agents/trash.html",
        agent=owner,
        page=page,
        rows=rows,
        query=query,
        days=TRASH_DAYS,
    )


def _chosen(request: HttpRequest, actor: Actor, agent: Agent) -> tuple[QuerySet[Memory], datetime]:
    data = request.POST if request.method == "POST" else request.GET
    form, ticked = EraseForm(data), data.getlist("id")
    if not form.is_valid() or not (ticked or form.cleaned_data["all"]):
        raise Invalid("Tick at least one memory first.")
    shown_at = form.cleaned_data["shown_at"] or timezone.now()
    found = browsing.in_trash(actor, agent, form.cleaned_data["q"]).filter(deleted_at__lte=shown_at)
    return found.filter(public_id__in=ticked) if ticked else found, shown_at


@managing_page
def erase(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    actor.require_person("purge")
    owner = access_agent(actor, agent)
    chosen, shown_at = _chosen(request, actor, owner)
    is_confirmed = request.method == "POST"
    purged = purge_trashed(actor, chosen, dry_run=not is_confirmed)
    if is_confirmed:
        message = f"Erased {count_memories(len(purged.ids))} for good."
        return success_response(request, message, to=project_url(actor, "agent_trash", owner.name))
    erased = visible(actor).filter(public_id__in=purged.ids).select_related("agent")
    return render_page(
        request,
        actor,
        "memories/purge_trash.html",
        agent=owner,
        count=len(purged.ids),
        # Copies that are still in use come first, since they are the surprise.
        listed=erased.order_by("-deleted_at", "-id")[:_LISTED_TO_CONFIRM],
        files=purged.files,
        shown_at=shown_at.isoformat(),
        ticked=request.GET.getlist("id"),
    )
