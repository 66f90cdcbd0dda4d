"""Creating and correcting memories."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents.access import access_agent
from memories.access import access_memory, resolve_memory
from memories.history import latest_entry, revisions_of
from memories.models import Memory, MemoryType
from memories.models.memory import Content
from memories.writes.drafts import Draft, words_of
from memories.writes.edit import Edit, edit_memory
from memories.writes.write import Outcome, write_memories
from projects.access import Actor
from projects.errors import NotFound, Refusal
from thyma_web.views.base import (
    FORM_INVALID,
    project_page,
    project_url,
    referrer_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.errors import is_htmx
from thyma_web.views.forms import EditMemoryForm, NewMemoryForm, posted
from thyma_web.views.markup import difference
from thyma_web.views.memory import comparable
from thyma_web.views.toasts import name_memories

_WRITTEN = {
    Outcome.CREATED: "Saved {}.",
    Outcome.REINFORCED: "The agent already had {}, so it was reinforced.",
    Outcome.RESTORED: "{} was in the trash, and is back.",
}


def _saved(
    request: HttpRequest, message: str, change: str | None, redacted: list[str], page: str
) -> HttpResponse:
    if redacted:
        message += f" Secrets were redacted: {', '.join(redacted)}."
    is_in_place = is_htmx(request) and urlsplit(referrer_url(request)).path != request.path
    return success_response(request, message, undo=change, to=None if is_in_place else page)


@project_page
def new_memory(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    actor.require_write()
    owner = access_agent(actor, agent)
    # Starts as the type that the list is showing, or the new memory would not appear in it.
    shown = request.GET.get("type")
    initial = {"type": shown} if shown in MemoryType.values else {}
    form = NewMemoryForm(posted(request), initial=initial, auto_id="new-%s")
    if form.is_valid():
        with refusals_shown_on(form):
            memory_type = MemoryType(form.cleaned_data["type"])
            draft = Draft(
                agent=owner.name,
                type=memory_type,
                words=form.typed_words(memory_type),
                tags=form.typed_tags(),
                cues=form.cleaned_data["cues"],
                paths=form.cleaned_data["paths"],
                private=form.cleaned_data["private"],
                pinned=form.cleaned_data["pinned"],
            )
            written = write_memories(actor, [draft], source="dashboard")
            page = project_url(actor, "agent", owner.name)
            message = _WRITTEN[written.outcomes[0]].format(name_memories(actor, written.ids))
            return _saved(request, message, written.change, written.redacted, page)
    return render_page(
        request, actor, "memories/new.html", status=status_of(form), agent=owner, form=form
    )


@project_page
def edit(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    actor.require_write()
    memory = access_memory(actor, memory_id)
    form = EditMemoryForm(posted(request), memory)
    if form.is_valid():
        wanted = Edit(
            words=form.changed_words(),
            tags=form.changed_tags(),
            cues=form.cleaned_data["cues"],
            paths=form.cleaned_data["paths"],
            private=form.cleaned_data["private"],
            pinned=form.cleaned_data["pinned"],
        )
        try:
            edited = edit_memory(actor, memory_id, wanted, version=form.cleaned_data["version"])
        except Refusal as refusal:
            if refusal.code == "version_conflict":
                return _render_edit_conflict(request, actor, form, access_memory(actor, memory_id))
            form.add_error(None, refusal.page_message)
        else:
            name = name_memories(actor, [edited.id])
            message = f"Saved {name}." if edited.change else "Nothing changed."
            page = reverse("memory", args=[memory.public_id])
            return _saved(request, message, edited.change, edited.redacted, page)
    successor = resolve_memory(actor, memory_id) if memory.successor_id else None
    return render_page(
        request,
        actor,
        "memories/edit.html",
        status=status_of(form),
        memory=memory,
        form=form,
        successor=successor,
    )


def _render_edit_conflict(
    request: HttpRequest, actor: Actor, rejected: EditMemoryForm, memory: Memory
) -> HttpResponse:
    """Show both sides of a concurrent edit. Resubmitting keeps the other one in the history."""
    revisions = revisions_of(actor, memory)
    opened = latest_entry(memory, revisions.filter(version=rejected.cleaned_data["version"]))
    # Feedback and repeats add revisions too, but leave the version as it is.
    change = (revisions.filter(version=memory.version).last() or revisions[0]).change
    retry = rejected.moved_onto(memory, opened)
    retry.full_clean()
    typed = retry.typed_words(retry.type)
    mine = Content(
        title=typed.title or "", when=typed.when or "", body=typed.text or typed.then or ""
    )
    return render_page(
        request,
        actor,
        "memories/edit.html",
        status=FORM_INVALID,
        memory=memory,
        form=retry,
        their_change=change,
        is_own_change=change.user == actor.user and not (change.token_id and change.agent_id),
        difference=difference(*(comparable(each, memory.type) for each in (memory.content, mine))),
    )


@require_POST
@project_page
def restore_revision(
    request: HttpRequest, actor: Actor, memory_id: str, revision: int
) -> HttpResponse:
    memory = access_memory(actor, memory_id)
    entry = latest_entry(memory, revisions_of(actor, memory).filter(pk=revision))
    if entry is None or entry.content is None:
        raise NotFound(f"{memory} has no such revision.")
    words = words_of(MemoryType(memory.type), entry.content)
    # No version to check: whatever this overwrites stays in the history.
    edited = edit_memory(actor, memory_id, Edit(words=words), version=None)
    restored = f"Restored version {entry.revision.version}."
    message = restored if edited.change else "It already has that text."
    return success_response(request, message, undo=edited.change)
