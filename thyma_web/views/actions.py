"""One-click changes to the memories named in a form: pin, tag, delete, restore and purge."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from memories.access import access_memory, visible
from memories.pointers import files_pointing_at
from memories.writes.edit import Marked, mark_memories
from memories.writes.purge import purge_memory
from memories.writes.remove import delete_memories, restore_memories
from projects.access import Actor
from projects.errors import Conflict, Invalid
from thyma.shared.text.display import count_memories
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


def _chosen(request: HttpRequest) -> list[str]:
    if chosen := request.POST.getlist("id"):
        return chosen
    raise Invalid("Tick at least one memory first.")


def _marked(request: HttpRequest, verb: str, marked: Marked) -> HttpResponse:
    message = f"{verb} {count_memories(len(marked.ids))}." if marked.ids else "Nothing changed."
    return success_response(request, message, undo=marked.change)


@require_POST
@managing_page
def pin(request: HttpRequest, actor: Actor, pinned: bool) -> HttpResponse:
    marked = mark_memories(actor, _chosen(request), pinned=pinned)
    return _marked(request, "Pinned" if pinned else "Unpinned", marked)


@require_POST
@managing_page
def tag(request: HttpRequest, actor: Actor) -> HttpResponse:
    tags = split_tags(request.POST.get("tag", ""))
    if not tags:
        raise Invalid("Type a tag first.")
    return _marked(request, "Tagged", mark_memories(actor, _chosen(request), tags=tags))


@require_POST
@managing_page
def delete(request: HttpRequest, actor: Actor) -> HttpResponse:
    chosen = _chosen(request)
    try:
        removed = delete_memories(actor, chosen, force="force" in request.POST)
    except Conflict as conflict:
        if conflict.code != "pointed_at":
            raise
        query = urlencode({"id": chosen, "next": referrer_url(request)}, doseq=True)
        url = f"{project_url(actor, 'confirm_delete')}?{query}"
        return full_page_redirect(request, url)
    message = f"Moved {count_memories(len(removed.ids))} to the trash."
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
    restored = restore_memories(actor, _chosen(request))
    return success_response(
        request, f"Restored {count_memories(len(restored.ids))}.", undo=restored.change
    )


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
