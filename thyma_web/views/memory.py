"""One memory's page."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from memories import activity, queries
from memories.access import access_memory, resolve_memory
from memories.history import HistoryEntry, revisions_of, with_content
from memories.journal import Event
from memories.models import Memory
from memories.models.memory import Content
from memories.models.serving import LOG_RETENTION
from memories.pointers import files_pointing_at
from projects.access import Actor
from thyma.shared.text.feedback import Verdict
from thyma_web.views.base import page_of, project_page, render_page
from thyma_web.views.markup import difference

_REVISIONS_PER_PAGE = 10
_MAX_READERS = 20


@dataclass(frozen=True)
class RevisionRow:
    entry: HistoryEntry
    # Changes other than to the text.
    remarks: list[str]
    difference: SafeString | None
    can_restore: bool


def comparable(content: Content, memory_type: str) -> str:
    if content.title:
        return "\n".join(part for part in (content.title, content.when, content.body) if part)
    return content.as_text(memory_type)


def _remarks(before: HistoryEntry, after: HistoryEntry) -> list[str]:
    was, now = before.state, after.state
    remarks = [f"tagged {tag}" for tag in now.tags if tag not in was.tags]
    remarks += [f"untagged {tag}" for tag in was.tags if tag not in now.tags]
    for noun, old, new in (("cue", was.cues, now.cues), ("path", was.paths, now.paths)):
        remarks += [f"added the {noun} “{each}”" for each in new if each not in old]
        remarks += [f"removed the {noun} “{each}”" for each in old if each not in new]
    remarks += [f"irrelevant for “{t}”" for t in now.irrelevant_for if t not in was.irrelevant_for]
    remarks += [f"disputed by {each}" for each in now.disputes if each not in was.disputes]
    if was.disputes and not now.disputes:
        remarks.append("no longer disputed")
    if was.pinned != now.pinned:
        remarks.append("pinned" if now.pinned else "unpinned")
    if was.expires_at != now.expires_at:
        remarks.append(
            f"set to expire on {now.expires_at[:10]}" if now.expires_at else "expiry removed"
        )
    if was.private != now.private:
        remarks.append("made private" if now.private else "shared")
    action = after.revision.change.action
    if action == Verdict.HELPED or (action == Verdict.IRRELEVANT and not remarks):
        remarks.insert(0, action)
    return remarks


def _revision_row(memory: Memory, before: HistoryEntry | None, entry: HistoryEntry) -> RevisionRow:
    shown = None
    if entry.content and not (before and before.state.content_hash == entry.state.content_hash):
        text = comparable(entry.content, memory.type)
        earlier = comparable(before.content, memory.type) if before and before.content else text
        shown = difference(earlier, text)
    can_restore = shown is not None and memory.is_live and entry.content != memory.content
    return RevisionRow(entry, _remarks(before, entry) if before else [], shown, can_restore)


@require_safe
@project_page
def memory_page(request: HttpRequest, actor: Actor, memory_id: str) -> HttpResponse:
    memory = access_memory(actor, memory_id)
    revisions = revisions_of(actor, memory)
    page = page_of(request, revisions, _REVISIONS_PER_PAGE)
    # Load one extra revision, to compare the last one on the page with.
    start = (page.number - 1) * _REVISIONS_PER_PAGE
    entries = list(with_content(memory, revisions[start : start + _REVISIONS_PER_PAGE + 1]))
    steps = [
        _revision_row(memory, before, entry)
        for entry, before in zip(entries[:_REVISIONS_PER_PAGE], [*entries[1:], None], strict=False)
    ]
    # Not its creation, if it began as a private memory of somebody else.
    first = revisions.last()
    successor = resolve_memory(actor, memory_id) if memory.successor_id else memory
    is_older_than_log = memory.created_at < timezone.now() - LOG_RETENTION
    readers = activity.readers_of(memory)
    return render_page(
        request,
        actor,
        "memories/memory.html",
        memory=memory,
        creation=first.change if first and first.event in (Event.CREATED, Event.IMPORTED) else None,
        successor=None if successor == memory else successor,
        replaced=queries.replaced_by(actor, memory)[:_MAX_READERS],
        files=files_pointing_at(memory),
        page=page,
        steps=steps,
        similar=queries.similar_to(actor, memory),
        readers=readers[:_MAX_READERS],
        days_logged=LOG_RETENTION.days if is_older_than_log else None,
        times_served=sum(reader.times for reader in readers),
    )
