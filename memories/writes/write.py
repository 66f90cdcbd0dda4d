"""Writing memories: new ones, repeats and replacements."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from django.db.models import F, QuerySet
from django.utils import timezone

from agents.writes import ensure_agent
from memories.access import access_memory, is_shared
from memories.journal import Event, Journal, record
from memories.models import Action, Memory
from memories.writes.checkouts import after_repeat, carried_over, clean_checkout, inherited_paths
from memories.writes.copies import update_copies
from memories.writes.drafts import (
    Draft,
    clean_content,
    clean_cues,
    clean_paths,
    clean_tags,
    merge_cues,
    merge_paths,
    merge_tags,
)
from memories.writes.expiry import clean_expiry, later_expiry, require_may_expire
from memories.writes.late import backdate_replacement, refuse_if_hidden_since, withdrawn_since
from projects.access import Actor, for_end_user
from projects.errors import Conflict, Invalid, Refusal
from projects.prepared import AnyOf, Param, prepared
from projects.validation import Redactor, clean_name

RepeatKey = tuple[int, str, bool, str, int | None, str]


class Outcome(StrEnum):
    CREATED = "created"
    REINFORCED = "reinforced"
    RESTORED = "restored"
    # A queued write whose content has since been deleted, replaced or edited. Nothing was stored.
    OUTDATED = "outdated"


@dataclass(frozen=True)
class Written:
    """One ID and one outcome for each draft, in order."""

    change: str | None
    ids: list[str]
    outcomes: list[Outcome]
    redacted: list[str]


def write_memories(
    actor: Actor, drafts: Sequence[Draft], *, source: str, positions: Sequence[int] | None = None
) -> Written:
    """Store all of the drafts in the actor's project as one change, or none of them.

    `positions` are their places in a larger batch, for errors. See `memories.writes.across`.
    """
    change = record(actor, Action.WRITE)  # Refuses here, before any work on the drafts.
    redactor = Redactor()
    memories = []
    in_batch = positions is not None or len(drafts) > 1
    positions = positions or range(len(drafts))
    for position, draft in zip(positions, drafts, strict=True):
        with errors_with_position(position, in_batch=in_batch):
            memories.append(_prepare(actor, draft, source, redactor))

    with change as journal:
        names = dict.fromkeys(draft.agent for draft in drafts)
        agents = {name: ensure_agent(actor, name) for name in names}
        if len(set(agents.values())) == 1:
            journal.agent = agents[drafts[0].agent]
        for draft, memory in zip(drafts, memories, strict=True):
            memory.agent = agents[draft.agent]
        if any(draft.replaces for draft in drafts):
            stored = []
            for position, draft, memory in zip(positions, drafts, memories, strict=True):
                with errors_with_position(position, in_batch=in_batch):
                    stored.append(_store_replacing(journal, memory, draft.replaces))
        else:
            stored = store(journal, memories)
        update_copies(journal)
    return Written(
        change=journal.change_id,
        ids=[memory.public_id for memory, _ in stored],
        outcomes=[outcome for _, outcome in stored],
        redacted=redactor.kinds,
    )


def write_late(actor: Actor, draft: Draft, written_at: datetime, *, source: str) -> Written:
    """Store a draft that was queued offline, dated when it was written."""
    change = record(actor, Action.WRITE)
    redactor = Redactor()
    written_at = min(written_at, timezone.now())
    actor = for_end_user(actor, draft.user_id)
    memory = _prepare(actor, draft, source, redactor, written_at)
    memory.created_at = memory.updated_at = memory.reinforced_at = written_at
    with change as journal:
        memory.agent = journal.agent = ensure_agent(actor, draft.agent)
        refuse_if_hidden_since(memory, written_at)
        if withdrawn := withdrawn_since(actor, memory, written_at):
            return Written(None, [withdrawn.public_id], [Outcome.OUTDATED], redactor.kinds)
        old = access_memory(actor, draft.replaces) if draft.replaces else None
        if old and old.updated_at > written_at:
            raise Conflict(
                f"{old} was edited after this replacement was written. Read it with "
                f"`thyma open {old}`, and replace it again if it is still wrong.",
                code="version_conflict",
            )
        stored, outcome = _store_replacing(journal, memory, draft.replaces)
        if old and old.is_live and old != stored:
            backdate_replacement([old], written_at)
        update_copies(journal)
    return Written(journal.change_id, [stored.public_id], [outcome], redactor.kinds)


@contextmanager
def errors_with_position(position: int, *, in_batch: bool) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if in_batch:
            refusal.message = f"memories[{position}]: {refusal.message} Nothing was stored."
            refusal.details["index"] = position
        raise


def _prepare(
    actor: Actor, draft: Draft, source: str, redactor: Redactor, written_at: datetime | None = None
) -> Memory:
    assert actor.project.is_personal or not draft.personal, "Use `write_across`."
    clean_name(draft.agent, "agent")
    memory = Memory(
        project=actor.project,
        author=actor.user,
        end_user=for_end_user(actor, draft.user_id).end_user,
        type=draft.type,
        source=source,
        tags=clean_tags(draft.tags, redactor),
        cues=clean_cues(draft.cues, redactor),
        paths=clean_paths(draft.paths, redactor),
        checkout=clean_checkout(draft.checkout, redactor),
        private=draft.private,
        pinned=draft.pinned,
        expires_at=clean_expiry(draft.expires_at, after=written_at),
    )
    memory.set_content(clean_content(draft.type, draft.words, redactor))
    return memory


def repeat_key(memory: Memory) -> RepeatKey:
    author_id = memory.author_id if memory.private else None
    return (
        memory.agent_id,
        memory.type,
        memory.private,
        memory.content_hash,
        author_id,
        memory.end_user,
    )


def with_same_content(memories: Sequence[Memory]) -> list[Memory]:
    """Every live or trashed memory with the repeat key of one of these, and perhaps a few more."""
    if not memories:
        return []
    columns = (list(set(column)) for column in zip(*map(repeat_key, memories), strict=True))
    agents, types, privacies, hashes, _, end_users = columns
    return _by_content().all(
        agents=agents, types=types, privacies=privacies, hashes=hashes, end_users=end_users
    )


@prepared
def _by_content() -> QuerySet[Memory]:
    same_content = Memory.objects.filter(
        AnyOf(F("agent"), Param("agents")),
        AnyOf(F("type"), Param("types")),
        AnyOf(F("private"), Param("privacies")),
        AnyOf(F("content_hash"), Param("hashes")),
        AnyOf(F("end_user"), Param("end_users")),
    )
    # A union, because live and trashed memories each have an index of their own.
    in_trash = same_content.filter(deleted_at__isnull=False, successor=None)
    return in_trash.union(same_content.filter(deleted_at=None), all=True)


def _existing_by_key(memories: Sequence[Memory]) -> dict[RepeatKey, Memory]:
    found = with_same_content(memories)
    # Live ones come last, and so win.
    return {repeat_key(memory): memory for memory in sorted(found, key=lambda m: m.is_live)}


def store(journal: Journal, memories: Sequence[Memory]) -> list[tuple[Memory, Outcome]]:
    """Save new memories. A repeat reinforces the existing memory, restoring it if it is trashed."""
    known = _existing_by_key(memories)
    results = []
    first_outcomes: dict[RepeatKey, Outcome] = {}
    for memory in memories:
        key = repeat_key(memory)
        kept = known.setdefault(key, memory)
        outcome = Outcome.CREATED
        if kept is not memory:
            in_use = kept.is_live and not kept.is_expired
            outcome = Outcome.REINFORCED if in_use else Outcome.RESTORED
            # A repeat never shortens the life of a memory that is in use.
            kept.expires_at = (
                later_expiry(kept.expires_at, memory.expires_at) if in_use else memory.expires_at
            )
            kept.deleted_at, kept.reinforced_at = (
                None,
                max(kept.reinforced_at, memory.reinforced_at),
            )
            kept.times_written += 1
            kept.tags = merge_tags(kept.tags, memory.tags)
            kept.cues = merge_cues(kept.cues, memory.cues)
            kept.paths = merge_paths(kept.paths, memory.paths)
            kept.checkout = after_repeat(kept.checkout, memory.checkout)
            kept.pinned |= memory.pinned
        first_outcomes.setdefault(key, outcome)
        results.append((kept, outcome))

    def with_outcome(wanted: Outcome) -> list[Memory]:
        return [known[key] for key, outcome in first_outcomes.items() if outcome is wanted]

    journal.create(with_outcome(Outcome.CREATED))
    journal.save(with_outcome(Outcome.REINFORCED), Event.REPEATED)
    journal.save(with_outcome(Outcome.RESTORED), Event.RESTORED)
    return results


def _store_replacing(
    journal: Journal, memory: Memory, replaces: str | None
) -> tuple[Memory, Outcome]:
    if not replaces:
        return store(journal, [memory])[0]
    actor = for_end_user(journal.actor, memory.end_user or None)
    old = access_memory(actor, replaces)
    actor.require_may_change(old.end_user)
    if memory.expires_at:
        require_may_expire(old)
    if old.private:
        memory.private, memory.author_id = True, old.author_id
    memory.pinned |= old.pinned
    memory.tags = memory.tags or old.tags
    memory.cues = memory.cues or old.cues
    memory.paths = inherited_paths(old, memory)
    memory.checkout = memory.checkout or carried_over(old.checkout, memory)
    if old.agent_id != memory.agent_id and not is_shared(old):
        raise Invalid(f"{old} is not shared, so only {old.agent} can replace it.")
    if old.agent_id != memory.agent_id and not is_shared(memory):
        raise Invalid(f"The team shares {old}, so an episode or private memory cannot replace it.")
    if old.successor and repeat_key(old.successor) != repeat_key(memory):
        raise Conflict(
            f"{old} was already replaced by {old.successor}. "
            f"Read it with `thyma open {old.successor}`, and replace that one if it is wrong.",
            code="already_replaced",
        )
    new, outcome = store(journal, [memory])[0]
    if new != old and old.successor is None:
        journal.replace(old, new)
    return new, outcome
