"""Importing memory records: validating them, skipping known ones, and storing the rest."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from memories.access import by_any_id, hidden
from memories.journal import Event
from memories.models import Memory, MemoryType, Origin, UpkeepPolicy
from memories.models.memory import Content
from memories.seeding.schemas import clean_seed
from memories.transfer.batch import Batch, PlannedMemory
from memories.transfer.history import add_histories, clean_history
from memories.transfer.schemas import MemoryRecord
from memories.writes.checkouts import clean_checkout
from memories.writes.copies import update_copies
from memories.writes.drafts import Words, clean_content, clean_cues, clean_paths, clean_tags
from memories.writes.write import RepeatKey, repeat_key, with_same_content
from projects.access import for_end_user
from projects.errors import Invalid
from projects.validation import check_storable, quoted
from thyma.shared.text import ids
from thyma.shared.text.redaction import redact_id

# The fields that a narrowed token may set. It cannot supply an ID, a history or a source.
_PLAIN_FIELDS = {
    *("agent", "type", "text", "title", "when", "then", "tags", "private", "pinned", "status"),
    *("cues", "paths", "checkout", "created_at", "updated_at", "user_id", "expires_at", "personal"),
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
    if record.personal and not batch.project.is_personal:
        raise Invalid("It is a personal memory. Import it with `--project @me`.")
    if record.user_id and batch.actor.end_user not in ("", record.user_id):
        raise Invalid(
            f"It belongs to the end user {quoted(record.user_id)}, "
            f"but this import is for {quoted(batch.actor.end_user)}."
        )
    end_user = for_end_user(batch.actor, record.user_id).end_user
    words = Words(text=record.text, title=record.title, when=record.when, then=record.then)
    content = clean_content(record.type, words, batch.redactor)
    tags = clean_tags(record.tags, batch.redactor)
    cues = clean_cues(record.cues, batch.redactor)
    paths = clean_paths(record.paths, batch.redactor)
    check_storable(record.id or "", "id")
    clean_history(batch, record.type, record.history)
    now = timezone.now()
    created_at = record.created_at or record.updated_at or now
    updated_at = record.updated_at or created_at
    reinforced_at = record.reinforced_at or updated_at
    if max(created_at, updated_at, reinforced_at) > now + _CLOCK_DRIFT:
        # Otherwise it would rank as the newest memory, and escape pruning, until that date.
        created_at, updated_at, reinforced_at = (
            min(each, now) for each in (created_at, updated_at, reinforced_at)
        )
        batch.remark("Dates that lie in the future were set to now.")
    memory = Memory(
        project=batch.project,
        agent=batch.agent(name),
        author=batch.actor.user,
        end_user=end_user,
        expires_at=record.expires_at,
        tags=tags,
        cues=cues,
        paths=paths,
        checkout=clean_checkout(record.checkout, batch.redactor),
        irrelevant_for=clean_cues(record.irrelevant_for, batch.redactor),
        disputes=clean_cues(record.disputes, batch.redactor),
        created_at=created_at,
        updated_at=updated_at,
        reinforced_at=reinforced_at,
        deleted_at=None if record.status == "live" else record.deleted_at or now,
        source=redact_id(record.source),
        **record.model_dump(include={"type", "private", "pinned", "version", "times_written"}),
    )
    memory.set_content(content)
    # A copy for another agent does not follow the repository's files.
    if record.seed and name == record.agent:
        memory.seed = clean_seed(record.seed, batch.redactor).model_dump()
    if memory.is_live and memory.is_expired:
        memory.deleted_at = now
    thyma_id = record.id.lower() if record.id and ids.MEMORY_ID.fullmatch(record.id) else None
    return IncomingMemory(line, record, memory, thyma_id, origin_key(memory, content))


def origin_key(memory: Memory, content: Content) -> str:
    identity = f"{memory.agent.key} {memory.type} {memory.private} {content.hash}"
    identity += f" {memory.end_user}" if memory.end_user else ""
    return hashlib.sha256(identity.encode()).hexdigest()


def store_memories(
    batch: Batch, records: Sequence[IncomingMemory], *, is_agent_chosen: bool
) -> None:
    new, restored = _classify(batch, records, is_agent_chosen)
    batch.result.added += len(new)
    batch.result.restored += len(restored)
    batch.result.known += len(records) - len(new) - len(restored)
    _warn_of_pruning(batch, [each.memory for each in new])
    live = [each for each in new if each.memory.is_live]
    batch.result.private += sum(each.memory.private for each in live)
    if batch.dry_run:
        batch.result.planned += [each.key[:16] for each in live]
        batch.result.memories += [PlannedMemory.of(each.memory, each.line) for each in live]
        return
    for memory in restored:
        memory.deleted_at = None
    batch.journal.save(restored, Event.RESTORED)
    update_copies(batch.journal)
    if new:
        _create(batch, new)


def _classify(
    batch: Batch, records: Sequence[IncomingMemory], is_agent_chosen: bool
) -> tuple[list[IncomingMemory], list[Memory]]:
    """The memories to create, and the trashed ones to restore because they were imported again."""
    by_id = by_any_id(batch.actor, [each.thyma_id for each in records if each.thyma_id])
    keys = [each.key for each in records]
    origins = Origin.objects.filter(project=batch.project, key__in=keys).select_related("memory")
    by_key = {
        origin.key: origin.memory for origin in origins.exclude(memory__in=hidden(batch.actor))
    }
    alike = with_same_content([*(e.memory for e in records), *by_id.values(), *by_key.values()])
    live_by_key: dict[RepeatKey, Memory] = {repeat_key(m): m for m in alike if m.is_live}
    trashed = {repeat_key(m): m for m in alike if not m.is_live}

    new, restored = list[IncomingMemory](), dict[int, Memory]()
    for incoming in records:
        memory, repeat = incoming.memory, repeat_key(incoming.memory)
        existing = by_id.get(incoming.thyma_id or "")
        if existing and is_agent_chosen and existing.agent_id != memory.agent_id:
            existing = None  # A copy for another agent.
        if existing and existing.end_user != memory.end_user:
            existing = None
        if existing is None and not (incoming.thyma_id and not memory.is_live):
            existing = live_by_key.get(repeat)
        if existing is None and not incoming.thyma_id:
            existing = by_key.get(incoming.key) or trashed.get(repeat)
        elif existing is None and is_agent_chosen and incoming.thyma_id in by_id:
            existing = by_key.get(incoming.key)

        if existing is None:
            new.append(incoming)
            existing = by_key[incoming.key] = memory
            if incoming.thyma_id:
                by_id[incoming.thyma_id] = memory
            if memory.is_live:
                live_by_key[repeat] = memory
        elif existing.pk and memory.is_live and not (existing.is_live or existing.successor_id):
            holder = live_by_key.setdefault(repeat_key(existing), existing)
            if holder.pk == existing.pk:
                existing.expires_at = memory.expires_at
                restored[existing.pk] = existing
    return new, list(restored.values())


def _create(batch: Batch, new: Sequence[IncomingMemory]) -> None:
    wanted = [each.thyma_id for each in new if each.thyma_id]
    taken = set(Memory.objects.filter(public_id__in=wanted).values_list("public_id", flat=True))
    sessions = batch.sessions({each.record.session for each in new})
    for incoming in new:
        memory, session = incoming.memory, sessions.get(incoming.record.session)
        memory.session = session if session and session.agent_id == memory.agent_id else None
        if incoming.thyma_id in taken:
            batch.remark("IDs that this server already has were replaced. Pointers still work.")
        elif incoming.thyma_id:
            memory.public_id = incoming.thyma_id
        memory.follows_original = incoming.record.follows_original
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
        # Requiring the original to be older than its copy rules out cycles.
        if (
            original
            and original.pk < copy.memory.pk
            and not (original.end_user or copy.memory.end_user)
        ):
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
