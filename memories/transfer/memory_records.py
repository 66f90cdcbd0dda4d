"""The memories of one batch: which are new, which are here already, and storing the new."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from memories.access import by_any_id, hidden
from memories.journal import Event
from memories.models import Memory, MemoryType, Origin, UpkeepPolicy
from memories.models.memory import Content
from memories.transfer.batch import Batch, PlannedMemory
from memories.transfer.history import add_histories, clean_history
from memories.transfer.schemas import MemoryRecord
from memories.writes.copies import update_copies
from memories.writes.drafts import Words, clean_content, clean_tags
from memories.writes.write import RepeatKey, repeat_key, with_same_content
from projects.errors import Invalid
from projects.validation import check_storable
from thyma.shared.text import ids
from thyma.shared.text.redaction import redact_id

# What a narrowed token may say. It cannot claim an ID, a past, or to speak for a person.
_PLAIN_FIELDS = {
    *("agent", "type", "text", "title", "when", "then", "tags", "private", "pinned", "status"),
    *("created_at", "updated_at"),
}
_CLOCK_DRIFT = timedelta(minutes=5)


@dataclass(frozen=True)
class IncomingMemory:
    line: int
    record: MemoryRecord
    memory: Memory
    # Its ID in the file, if that is one of Thyma's.
    thyma_id: str | None
    key: str


def prepare(
    batch: Batch, line: int, record: MemoryRecord, agent_name: str | None
) -> IncomingMemory:
    if not batch.actor.is_person:
        record = MemoryRecord(**record.model_dump(include=_PLAIN_FIELDS))
    if not (name := agent_name or record.agent):
        raise Invalid("It names no agent. Choose one with --agent.")
    words = Words(text=record.text, title=record.title, when=record.when, then=record.then)
    content = clean_content(record.type, words, batch.redactor)
    tags = clean_tags(record.tags, batch.redactor)
    check_storable(record.id or "", "id")
    clean_history(batch, record.type, record.history)
    now = timezone.now()
    created_at = record.created_at or record.updated_at or now
    updated_at = record.updated_at or created_at
    reinforced_at = record.reinforced_at or updated_at
    if max(created_at, updated_at, reinforced_at) > now + _CLOCK_DRIFT:
        # It would be the newest memory, and never be pruned, until that day.
        created_at, updated_at, reinforced_at = (
            min(each, now) for each in (created_at, updated_at, reinforced_at)
        )
        batch.remark("Dates that lie in the future were set to now.")
    memory = Memory(
        project=batch.project,
        agent=batch.agent(name),
        author=batch.actor.user,
        tags=tags,
        created_at=created_at,
        updated_at=updated_at,
        reinforced_at=reinforced_at,
        deleted_at=None if record.status == "live" else record.deleted_at or now,
        source=redact_id(record.source),
        **record.model_dump(include={"type", "private", "pinned", "version", "times_written"}),
    )
    memory.set_content(content)
    thyma_id = record.id.lower() if record.id and ids.MEMORY_ID.fullmatch(record.id) else None
    return IncomingMemory(line, record, memory, thyma_id, origin_key(memory, content))


def origin_key(memory: Memory, content: Content) -> str:
    said = f"{memory.agent.key} {memory.type} {memory.private} {content.hash}"
    return hashlib.sha256(said.encode()).hexdigest()


def store_memories(
    batch: Batch, arrivals: Sequence[IncomingMemory], *, is_agent_chosen: bool
) -> None:
    new, returning = _sort_out(batch, arrivals, is_agent_chosen)
    batch.result.added += len(new)
    batch.result.restored += len(returning)
    batch.result.known += len(arrivals) - len(new) - len(returning)
    _warn_of_pruning(batch, [each.memory for each in new])
    live = [each for each in new if each.memory.is_live]
    batch.result.private += sum(each.memory.private for each in live)
    if batch.dry_run:
        batch.result.planned += [each.key[:16] for each in live]
        batch.result.memories += [PlannedMemory.of(each.memory, each.line) for each in live]
        return
    for memory in returning:
        memory.deleted_at = None
    batch.journal.save(returning, Event.RESTORED)
    update_copies(batch.journal)
    if new:
        _create(batch, new)


def _sort_out(
    batch: Batch, arrivals: Sequence[IncomingMemory], is_agent_chosen: bool
) -> tuple[list[IncomingMemory], list[Memory]]:
    """Those to create, and those that come back from the trash, as any repeat does."""
    by_id = by_any_id(batch.actor, [each.thyma_id for each in arrivals if each.thyma_id])
    keys = [each.key for each in arrivals]
    origins = Origin.objects.filter(project=batch.project, key__in=keys).select_related("memory")
    by_key = {
        origin.key: origin.memory for origin in origins.exclude(memory__in=hidden(batch.actor))
    }
    alike = with_same_content([*(e.memory for e in arrivals), *by_id.values(), *by_key.values()])
    holders: dict[RepeatKey, Memory] = {repeat_key(m): m for m in alike if m.is_live}
    trashed = {repeat_key(m): m for m in alike if not m.is_live}

    new, returning = list[IncomingMemory](), dict[int, Memory]()
    for arrival in arrivals:
        memory, words = arrival.memory, repeat_key(arrival.memory)
        here = by_id.get(arrival.thyma_id or "")
        if here and is_agent_chosen and here.agent_id != memory.agent_id:
            here = None  # A copy for another agent.
        if here is None and not (arrival.thyma_id and not memory.is_live):
            here = holders.get(words)
        if here is None and not arrival.thyma_id:
            here = by_key.get(arrival.key) or trashed.get(words)
        elif here is None and is_agent_chosen and arrival.thyma_id in by_id:
            here = by_key.get(arrival.key)

        if here is None:
            new.append(arrival)
            here = by_key[arrival.key] = memory
            if arrival.thyma_id:
                by_id[arrival.thyma_id] = memory
            if memory.is_live:
                holders[words] = memory
        elif here.pk and memory.is_live and not (here.is_live or here.successor_id):
            holder = holders.setdefault(repeat_key(here), here)
            if holder.pk == here.pk:
                returning[here.pk] = here
    return new, list(returning.values())


def _create(batch: Batch, new: Sequence[IncomingMemory]) -> None:
    wanted = [each.thyma_id for each in new if each.thyma_id]
    taken = set(Memory.objects.filter(public_id__in=wanted).values_list("public_id", flat=True))
    sessions = batch.sessions({each.record.session for each in new})
    for arrival in new:
        memory, session = arrival.memory, sessions.get(arrival.record.session)
        memory.session = session if session and session.agent_id == memory.agent_id else None
        if arrival.thyma_id in taken:
            batch.remark("IDs that this server already has were replaced. Pointers still work.")
        elif arrival.thyma_id:
            memory.public_id = arrival.thyma_id
        memory.follows_original = arrival.record.follows_original
    batch.journal.create([each.memory for each in new])
    Origin.objects.bulk_create(
        Origin(
            memory=each.memory,
            project=batch.project,
            key=each.key,
            source_id=each.thyma_id or redact_id(each.record.id or ""),
        )
        for each in new
    )
    _link_copies(batch, [each for each in new if each.record.copy_of])
    histories = [(each.memory, each.record.history) for each in new]
    add_histories(batch, histories, batch.journal.change().whole)


def _link_copies(batch: Batch, copies: Sequence[IncomingMemory]) -> None:
    originals = by_any_id(batch.actor, [str(each.record.copy_of) for each in copies])
    for copy in copies:
        original = originals.get(str(copy.record.copy_of))
        # An original is older than its copy, so no file can make a circle.
        if original and original.pk < copy.memory.pk:
            copy.memory.original = original
    Memory.objects.bulk_update([each.memory for each in copies], ["original"])


def _warn_of_pruning(batch: Batch, memories: Sequence[Memory]) -> None:
    ages = [m.reinforced_at for m in memories if m.type == MemoryType.EPISODIC and m.is_live]
    if not ages:
        return
    policy = UpkeepPolicy.objects.filter(project=batch.project).first() or UpkeepPolicy()
    days = policy.retention_days
    if days and min(ages) < timezone.now() - timedelta(days=days):
        batch.remark(
            f"Its episodes that are over {days} days old will go to the trash, unless pinned. "
            "`thyma upkeep` changes how long episodes are kept."
        )
