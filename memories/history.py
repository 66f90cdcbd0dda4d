"""A memory's revision history, loaded in small batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from memories.access import visible_revisions
from memories.journal import State
from memories.models import Memory, Revision
from memories.models.memory import Content
from memories.queries import take_page
from projects.access import Actor

_BATCH_SIZE = 20


@dataclass(frozen=True)
class HistoryEntry:
    revision: Revision
    state: State
    # None if the content was purged.
    content: Content | None


@dataclass(frozen=True)
class HistoryPage:
    # Oldest first.
    entries: list[HistoryEntry]
    # The `before` of the page that precedes this one.
    earlier: int | None


def revisions_of(actor: Actor, memory: Memory) -> QuerySet[Revision]:
    """Newest first, with `content` deferred."""
    revisions = visible_revisions(actor).filter(memory=memory).order_by("-id")
    return revisions.select_related("change__user", "change__agent").defer("content")


def with_content(memory: Memory, revisions: Iterable[Revision]) -> Iterator[HistoryEntry]:
    """Attach each revision's content. It is loaded in batches, so a caller can stop early."""
    remaining = iter(revisions)
    while batch := {each: State(**each.state) for each in islice(remaining, _BATCH_SIZE)}:
        contents = contents_of([(memory, state.content_hash) for state in batch.values()])
        yield from map(HistoryEntry, batch, batch.values(), contents)


def contents_of(versions: Sequence[tuple[Memory, str]]) -> list[Content | None]:
    """The content that each memory had with that hash, or None if it was purged."""
    known = {(memory.pk, memory.content_hash): memory.content for memory, _ in versions}
    if missing := {(memory.pk, key) for memory, key in versions} - known.keys():
        earlier = Revision.objects.alias(hash=KT("state__content_hash")).filter(
            memory__in={pk for pk, _ in missing},
            hash__in={key for _, key in missing},
            content__has_key="body",
        )
        columns = ("memory_id", "state__content_hash")
        stored = earlier.distinct(*columns).values_list(*columns, "content")
        known = {(pk, key): Content(**content) for pk, key, content in stored} | known
    return [known.get((memory.pk, key)) for memory, key in versions]


def latest_entry(memory: Memory, among: QuerySet[Revision]) -> HistoryEntry | None:
    return next(with_content(memory, among[:1]), None)


def history_page(actor: Actor, memory: Memory, *, limit: int, before: int | None) -> HistoryPage:
    """The latest revisions, up to `limit` and the page's size cap."""
    revisions = revisions_of(actor, memory)
    latest = list((revisions if before is None else revisions.filter(pk__lt=before))[: limit + 1])
    entries = take_page(
        with_content(memory, latest[:limit]),
        lambda entry: len(entry.content.as_text(memory.type).encode()) if entry.content else 0,
    )
    earlier = entries[-1].revision.pk if len(latest) > len(entries) else None
    return HistoryPage(entries[::-1], earlier)
