"""Reads other than search: counts, lists, and what a session learned."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TypeVar

from django.db.models import (
    Count,
    Exists,
    Expression,
    F,
    Func,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Sum,
    prefetch_related_objects,
)
from django.utils import timezone

from agents.models import SESSION_IDLE_LIMIT, Agent, WorkSession
from agents.sessions import sessions_of
from memories import search
from memories.access import hidden, live, managed_by, served_to, visible
from memories.journal import BATCH_SIZE, Event
from memories.models import Memory, MemoryType, Revision
from memories.similarity.on_write import similar
from memories.writes.drafts import TAG_LENGTH
from projects.access import Actor, for_end_user
from projects.errors import NotFound
from projects.validation import check_not_blank

Row = TypeVar("Row")

# A list in a response ends at this much text, whatever limit was requested.
PAGE_BYTES = 2 * 1024 * 1024
_RELATIONS = ("session", "successor", "original")
LEARNING_EVENTS = (Event.CREATED, Event.REPEATED, Event.EDITED, Event.RESTORED)


def _no_memories() -> dict[str, int]:
    return dict.fromkeys(MemoryType.values, 0)


def counts_by_agent(memories: QuerySet[Memory]) -> dict[int, dict[str, int]]:
    """Counts by type for each agent ID; an agent without memories reads as zeros."""
    counts: dict[int, dict[str, int]] = defaultdict(_no_memories)
    rows = memories.values_list("agent", "type").annotate(count=Count("*"))
    for agent_id, memory_type, count in rows:
        counts[agent_id][memory_type] = count
    return counts


def _size_in_bytes() -> Expression:
    title, when, body = (
        Func(F(name), function="octet_length", output_field=IntegerField())
        for name in ("title", "when", "body")
    )
    return title + when + body


def text_bytes(memories: QuerySet[Memory]) -> int:
    return int(memories.aggregate(size=Sum(_size_in_bytes(), default=0))["size"])


def with_tags(memories: QuerySet[Memory], tags: Sequence[str]) -> QuerySet[Memory]:
    """Those that have all of the tags, however they are typed."""
    wanted = [" ".join(tag.split()).lower() for tag in tags]
    for tag in wanted:
        check_not_blank(tag, "tag")
    # The query would cut a longer tag to the column's length, and then match.
    if any(len(tag) > TAG_LENGTH for tag in wanted):
        return memories.none()
    return memories.filter(tags__contains=wanted) if wanted else memories


def with_relations(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """Load the relations that `MemoryOut` needs, in a fixed number of queries."""
    return memories.select_related("agent", "project").prefetch_related(*_RELATIONS)


def load_relations(memories: Sequence[Memory]) -> None:
    prefetch_related_objects(memories, "project", *_RELATIONS)


def take_page(rows: Iterable[Row], size_of: Callable[[Row], int]) -> list[Row]:
    """The first rows, up to and including the one that reaches PAGE_BYTES."""
    page, total = [], 0
    for row in rows:
        page.append(row)
        if (total := total + size_of(row)) >= PAGE_BYTES:
            break
    return page


def _load_page(sizes: Iterable[tuple[int, int]]) -> list[Memory]:
    keys = [key for key, _ in take_page(sizes, itemgetter(1))]
    found = with_relations(Memory.objects.all()).in_bulk(keys)
    return [found[key] for key in keys if key in found]


def first_page(memories: QuerySet[Memory]) -> list[Memory]:
    """The start of an ordered, sliced queryset, up to PAGE_BYTES."""
    return _load_page(memories.values_list("pk", _size_in_bytes()))


def page_of_ids(memories: QuerySet[Memory], public_ids: Sequence[str]) -> list[Memory]:
    """The memories with these IDs, in the given order, up to PAGE_BYTES."""
    rows = memories.filter(public_id__in=public_ids).values_list(
        "public_id", "pk", _size_in_bytes()
    )
    sizes = {public_id: (key, size) for public_id, key, size in rows}
    return _load_page(sizes[public_id] for public_id in public_ids if public_id in sizes)


def oldest_first(memories: QuerySet[Memory]) -> Iterator[Memory]:
    """Stream any number of memories without holding a transaction open."""
    ordered = with_relations(memories).order_by("created_at", "id")
    batch = list(ordered[:BATCH_SIZE])
    yield from batch
    while len(batch) == BATCH_SIZE:
        last = batch[-1]
        later = ordered.filter(created_at__gte=last.created_at)
        batch = list(
            later.filter(Q(created_at__gt=last.created_at) | Q(id__gt=last.pk))[:BATCH_SIZE]
        )
        yield from batch


def replaced_by(actor: Actor, memory: Memory) -> QuerySet[Memory]:
    return visible(actor).filter(successor=memory).order_by("id")


def similar_to(actor: Actor, memory: Memory) -> list[tuple[Memory, str]]:
    """Likely duplicates and conflicts, among what the memory's own agent may see.

    An end user's memory is compared only with that end user's.
    """
    if not memory.is_live:
        return []
    if not memory.end_user:
        return list(similar(memory, search.scope_served_to(actor, memory.agent)))
    served = served_to(for_end_user(actor, memory.end_user), memory.agent)
    return list(similar(memory, search.Scope([search.partition_of(memory)], served)))


def learned_in(actor: Actor, session: WorkSession) -> QuerySet[Memory]:
    written = Revision.objects.filter(change__session=session, event__in=LEARNING_EVENTS)
    own = live(actor).filter(agent=session.agent_id)
    return own.filter(pk__in=written.values("memory")).order_by("id")


def latest_session(actor: Actor, agent: Agent) -> WorkSession:
    """The last ended session with a title or a write; failing that, an open one with a write."""
    sessions = sessions_of(actor, agent)
    wrote = Exists(Revision.objects.filter(change__session=OuterRef("pk")))
    ended = Q(closed_at__isnull=False) | Q(last_active_at__lt=timezone.now() - SESSION_IDLE_LIMIT)
    for worth_resuming in (ended & (~Q(title="") | Q(wrote)), Q(wrote)):
        if session := sessions.filter(worth_resuming).first():
            return session
    raise NotFound(f"{agent} has no session to resume yet.")


def learned_counts(actor: Actor, agent: Agent, sessions: Iterable[WorkSession]) -> dict[int, int]:
    written = Revision.objects.filter(
        managed_by(actor, "memory__"),
        change__session__in=sessions,
        event__in=LEARNING_EVENTS,
        memory__agent=agent,
        memory__deleted_at=None,
    ).exclude(memory__in=hidden(actor))
    return dict(written.values_list("change__session").annotate(Count("memory", distinct=True)))
