"""Lists of memories: an agent's, and the whole project's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from agents.access import access_agent
from agents.models import Agent
from agents.sessions import access_session
from memories import browsing
from memories.access import live, shared_in_own_projects, visible
from memories.models import Memory
from memories.scopes import visible_with_personal
from memories.transfer.agent_export import export_lines
from projects.access import Actor, across_end_users, for_end_user
from projects.errors import Invalid
from thyma.shared.text import ids
from thyma_web.views.base import (
    full_page_redirect,
    page_of,
    project_page,
    refusals_shown_on,
    render_page,
)
from thyma_web.views.forms import FilterForm


@dataclass(frozen=True)
class Row:
    memory: Memory
    # The words to mark.
    words: tuple[str, ...] = ()


def rows_of(
    actor: Actor, keys: Iterable[int], words: Mapping[int, tuple[str, ...]] | None = None
) -> list[Row]:
    """Load the memories for one page. Pagination uses only primary keys, which are indexed."""
    keys = list(keys)
    found = visible(across_end_users(actor)).select_related("agent").in_bulk(keys)
    return [Row(found[key], words[key] if words else ()) for key in keys if key in found]


def _filters(actor: Actor, agent: Agent | None, form: FilterForm) -> browsing.Filters:
    chosen = {
        name: value for name, value in form.cleaned_data.items() if name not in ("q", "user_id")
    }
    chosen["session"] = access_session(actor, chosen["session"]) if chosen["session"] else None
    return browsing.Filters(agent=agent, **chosen)


def _listing(request: HttpRequest, actor: Actor, agent: Agent | None) -> dict[str, Any]:
    form = FilterForm(request.GET)
    keys: Any = []
    words, is_cut, elsewhere = None, False, []
    if form.is_valid():
        with refusals_shown_on(form):
            actor = for_end_user(actor, form.cleaned_data["user_id"])
            filters = _filters(actor, agent, form)
            among = browsing.filtered(actor, filters)
            if query := form.cleaned_data["q"]:
                matches = browsing.matching(actor, among, query)
                words = {key: (*query.split(), *read) for key, read in matches.words.items()}
                keys, is_cut = list(words), matches.is_cut
                elsewhere = browsing.matching_elsewhere(actor, filters, query)
            else:
                keys = among.values_list("pk", flat=True)
    page = page_of(request, keys)
    return {
        "agent": agent,
        "filters": form,
        "page": page,
        "rows": rows_of(actor, page.object_list, words),
        "is_cut": is_cut,
        "elsewhere": elsewhere,
        "is_elsewhere_cut": len(elsewhere) == browsing.MAX_MATCHES_ELSEWHERE,
        "other_projects": list(dict.fromkeys(each.memory.project for each in elsewhere)),
        "tags": browsing.recent_tags(actor, agent),
    }


def _can_open(actor: Actor, memory_id: str) -> bool:
    readable = visible_with_personal(across_end_users(actor)) | shared_in_own_projects(actor)
    return readable.filter(public_id=memory_id).exists()


def _list_or_open(
    request: HttpRequest, actor: Actor, template: str, agent: Agent | None
) -> HttpResponse:
    pasted = ids.MEMORY_ID.search(request.GET.get("q", ""))
    if pasted and _can_open(actor, pasted[0].lower()):
        url = reverse("memory", args=[pasted[0].lower()])
        return full_page_redirect(request, url)
    return render_page(request, actor, template, **_listing(request, actor, agent))


@require_safe
@project_page
def agent_memories(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    return _list_or_open(request, actor, "agents/memories.html", access_agent(actor, agent))


@require_safe
@project_page
def project_memories(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _list_or_open(request, actor, "memories/search.html", None)


@require_safe
@project_page
def export(request: HttpRequest, actor: Actor) -> StreamingHttpResponse:
    """Download the selected memories, or else all that match the list's filters."""
    agent = access_agent(actor, request.GET["agent"]) if request.GET.get("agent") else None
    form = FilterForm(request.GET)
    if not form.is_valid():
        raise Invalid(f"Correct the filters first: {', '.join(form.errors)}.")
    actor = for_end_user(actor, form.cleaned_data["user_id"])
    memories = browsing.filtered(actor, _filters(actor, agent, form))
    if ticked := request.GET.getlist("id"):
        memories = live(across_end_users(actor)).filter(public_id__in=ticked)
    elif query := form.cleaned_data["q"]:
        memories = memories.filter(pk__in=list(browsing.matching(actor, memories, query).words))
    response = StreamingHttpResponse(export_lines(memories), content_type="application/x-ndjson")
    name = f"{agent or actor.project}.jsonl"
    response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    return response
