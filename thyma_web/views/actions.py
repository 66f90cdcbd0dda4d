"""One-click changes to the memories named in a form: pin, tag, delete, restore and purge."""

from typing import Any
from urllib.parse import urlencode

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from memories.access import access_memory, live, visible
from memories.models import Memory
from memories.pointers import files_pointing_at
from memories.writes.edit import mark_memories
from memories.writes.purge import purge_memory
from memories.writes.remove import delete_memories, restore_memories
from projects.access import Actor
from projects.errors import Conflict, Invalid
from thyma.shared.text.display import count_memories, counted
from thyma_web.views.base import (
    full_page_redirect,
    managing_page,
    project_url,
    referrer_url,
    render_page,
    same_site_url,
    success_response,
)
from thyma_web.views.forms import split_tags
from thyma_web.views.toasts import name_memories


def _chosen(request: HttpRequest, listed: QuerySet[Memory]) -> tuple[list[str], str]:
    """The ticked memories that are still `listed`, and the toast's words about the others."""
    ticked = list(dict.fromkeys(request.POST.getlist("id")))
    if not ticked:
        raise Invalid("Tick at least one memory first.")
    found = set(listed.filter(public_id__in=ticked).values_list("public_id", flat=True))
    # If none is left, the write is refused, and says what became of the first.
    chosen = [each for each in ticked if each in found] or ticked
    gone = len(ticked) - len(chosen)
    return chosen, f" {counted(gone, 'other')} had already left this list." if gone else ""


def _mark(request: HttpRequest, actor: Actor, verb: str, **marks: Any) -> HttpResponse:
    chosen, gone = _chosen(request, live(actor))
    marked = mark_memories(actor, chosen, **marks)
    message = f"{verb} {name_memories(actor, marked.ids)}." if marked.ids else "Nothing changed."
    return success_response(request, message + gone, undo=marked.change)


@require_POST
@managing_page
def pin(request: HttpRequest, actor: Actor, pinned: bool) -> HttpResponse:
    return _mark(request, actor, "Pinned" if pinned else "Unpinned", pinned=pinned)


@require_POST
@managing_page
def tag(request: HttpRequest, actor: Actor) -> HttpResponse:
    tags = split_tags(request.POST.get("tag", ""))
    if not tags:
        raise Invalid("Type a tag first.")
    return _mark(request, actor, "Tagged", tags=tags)


@require_POST
@managing_page
def delete(request: HttpRequest, actor: Actor) -> HttpResponse:
    chosen, gone = _chosen(request, live(actor))
    try:
        removed = delete_memories(actor, chosen, force="force" in request.POST)
    except Conflict as conflict:
        if conflict.code != "pointed_at":
            raise
        query = urlencode({"id": chosen, "next": referrer_url(request)}, doseq=True)
        url = f"{project_url(actor, 'confirm_delete')}?{query}"
        return full_page_redirect(request, url)
    message = f"Moved {name_memories(actor, removed.ids)} to the trash.{gone}"
    return success_response(
        request, message, undo=removed.change, to=same_site_url(request, request.POST.get("next"))
    )


@require_safe
@managing_page
def confirm_delete(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The warning before a memory that a memory file points at is deleted."""
    actor.require_write()
    memories = [access_memory(actor, each) for each in dict.fromkeys(request.GET.getlist("id"))]
    files = [files_pointing_at(memory) for memory in memories]
    return render_page(
        request,
        actor,
        "memories/confirm_delete.html",
        chosen=[(memory, bool(names)) for memory, names in zip(memories, files, strict=True)],
        files=sorted({name for names in files for name in names}),
        next=same_site_url(request, request.GET.get("next")) or project_url(actor, "home"),
    )


@require_POST
@managing_page
def restore(request: HttpRequest, actor: Actor) -> HttpResponse:
    restorable = visible(actor).filter(Q(deleted_at__isnull=False) | Q(expires_at__lte=Now()))
    chosen, gone = _chosen(request, restorable.filter(successor=None))
    restored = restore_memories(actor, chosen)
    message = f"Restored {name_memories(actor, restored.ids)}.{gone}"
    return success_response(request, message, undo=restored.change)


@managing_page
def purge(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    memory = access_memory(actor, memory_id)
    is_confirmed = request.method == "POST"
    purged = purge_memory(actor, memory_id, dry_run=not is_confirmed)
    if is_confirmed:
        message = f"Erased {count_memories(len(purged.ids))} for good."
        return success_response(
            request, message, to=project_url(actor, "agent_trash", memory.agent.name)
        )
    memories = visible(actor).select_related("agent").order_by("id")
    return render_page(
        request,
        actor,
        "memories/purge.html",
        memory=memory,
        to_erase=memories.filter(public_id__in=purged.ids),
        files=purged.files,
        same_text=memories.filter(public_id__in=purged.same_text),
    )
