"""Moving memories to the trash, and back."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.access import access_own_agent
from agents.models import SESSION_IDLE_LIMIT, Agent
from memories import search
from memories.access import access_changeable_memory, listed
from memories.experience.models import CORRECTION, PROCEDURE
from memories.journal import Event, in_batches, record
from memories.models import Action, Failure, Memory, MemoryType, Revision
from memories.models.memory import WITHDRAWN
from memories.pointers import pointed_at, require_no_pointer
from memories.queries import LEARNING_EVENTS
from memories.upkeep import compaction_notices
from memories.writes.copies import copies_deleted_with, update_copies
from memories.writes.edit import require_live, require_no_duplicate, require_not_replaced
from projects.access import Actor
from projects.errors import Conflict
from projects.validation import check_not_blank, check_size
from thyma.shared.text.limits import QUERY_BYTES

TRASH_DAYS = 30

# What `prune` and `wipe-type` skip, keyed by the reason shown in the response.
KEPT_BY_PRUNING = {
    "pinned": Q(pinned=True),
    "from users' corrections": Q(source=CORRECTION),
    "with a live failure warning": Q(pk__in=Failure.objects.warning().values("memory")),
    "recorded as a procedure": Q(source=PROCEDURE),
}
# Every bulk removal skips these, even `wipe`.
POINTED_AT = "pointed at by a memory file"
IN_OTHER_SESSION = "from another session that is still open"

Selection = Callable[[QuerySet[Memory]], QuerySet[Memory]]


@dataclass(frozen=True)
class Removed:
    change: str | None
    ids: list[str]
    kept: dict[str, int] = field(default_factory=dict)
    # The bootstrapped copies that were trashed with them.
    copies: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Restored:
    change: str | None
    ids: list[str]


def prune(
    actor: Actor,
    agent_name: str,
    *,
    older_than: timedelta | None,
    memory_type: MemoryType = MemoryType.EPISODIC,
    dry_run: bool = False,
) -> Removed:
    chosen = Q() if older_than is None else Q(reinforced_at__lt=timezone.now() - older_than)
    return _clear_out(
        actor,
        Action.PRUNE,
        agent_name,
        lambda own: own.filter(chosen),
        dry_run,
        memory_type,
        keeps_other_sessions=older_than is None,
    )


def wipe_type(
    actor: Actor, agent_name: str, memory_type: MemoryType, *, dry_run: bool = False
) -> Removed:
    return _clear_out(actor, Action.WIPE_TYPE, agent_name, lambda own: own, dry_run, memory_type)


def wipe(actor: Actor, agent_name: str, *, dry_run: bool = False) -> Removed:
    return _clear_out(actor, Action.WIPE, agent_name, lambda own: own, dry_run)


def forget(actor: Actor, agent_name: str, query: str, *, dry_run: bool = False) -> Removed:
    actor.require_write()
    check_not_blank(query, "query")
    check_size(query, "The query", QUERY_BYTES)
    return _clear_out(
        actor, Action.FORGET, agent_name, lambda own: search.containing_all(own, query), dry_run
    )


def _clear_out(
    actor: Actor,
    action: Action,
    agent_name: str,
    select: Selection,
    dry_run: bool,
    memory_type: MemoryType | None = None,
    *,
    keeps_other_sessions: bool = False,
) -> Removed:
    with record(actor, action) as journal:
        agent = journal.agent = access_own_agent(actor, agent_name)
        own = listed(actor).filter(agent=agent)
        chosen = select(own.filter(type=memory_type) if memory_type else own)
        protections = {POINTED_AT: Q(pk__in=pointed_at(actor.project))}
        protections |= KEPT_BY_PRUNING if action in (Action.PRUNE, Action.WIPE_TYPE) else {}
        if keeps_other_sessions:
            protections[IN_OTHER_SESSION] = _written_in_other_open_session(actor, agent)
        kept = {}
        for reason, protected in protections.items():
            if count := chosen.filter(protected).count():
                kept[reason] = count
                chosen = chosen.exclude(protected)
        public_ids = dict(chosen.order_by("id").values_list("pk", "public_id"))
        copies = []
        if not dry_run:
            counting = compaction_notices.during_bulk_removal(
                journal, agent, memory_type, len(public_ids)
            )
            with nullcontext() if actor.end_user else counting:
                for batch in in_batches(list(public_ids)):
                    journal.trash(batch)
                copies = update_copies(journal)
        elif action == Action.FORGET:
            copies = copies_deleted_with(public_ids)
    return Removed(journal.change_id, list(public_ids.values()), kept, list(map(str, copies)))


def _written_in_other_open_session(actor: Actor, agent: Agent) -> Q:
    """Those sessions have not yet had the chance to turn their episodes into facts and rules."""
    others = agent.sessions.exclude(key=actor.session_key).filter(
        closed_at=None, last_active_at__gt=timezone.now() - SESSION_IDLE_LIMIT
    )
    written = Revision.objects.filter(change__session__in=others, event__in=LEARNING_EVENTS)
    return Q(pk__in=written.values("memory"))


def _named(actor: Actor, memory_ids: Sequence[str]) -> list[Memory]:
    return list(dict.fromkeys(access_changeable_memory(actor, each) for each in memory_ids))


def delete_memories(
    actor: Actor, memory_ids: Sequence[str], *, dry_run: bool = False, force: bool = False
) -> Removed:
    """Without `force`, a memory that a memory file points at is refused."""
    with record(actor, Action.DELETE) as journal:
        memories = _named(actor, memory_ids)
        for memory in memories:
            require_live(memory)
            if not force:
                require_no_pointer(memory)
        if dry_run:
            copies = copies_deleted_with({memory.pk for memory in memories})
        else:
            journal.trash(memories)
            copies = update_copies(journal)
    return Removed(journal.change_id, list(map(str, memories)), copies=list(map(str, copies)))


def restore_memories(actor: Actor, memory_ids: Sequence[str]) -> Restored:
    with record(actor, Action.RESTORE) as journal:
        memories = _named(actor, memory_ids)
        for memory in memories:
            require_not_replaced(memory)
            if memory.is_live and not memory.is_expired:
                raise Conflict(f"{memory} is not in the trash.", code="not_in_trash")
            if memory.private and memory.trash_reason in WITHDRAWN:
                raise Conflict(
                    f"{memory} is a copy of a memory that is now private.", code="private"
                )
            require_no_duplicate(memory)
            # Reset its age, or the next pruning would trash it again.
            memory.deleted_at, memory.reinforced_at = None, timezone.now()
            if memory.is_expired:
                memory.expires_at = None
            journal.save([memory], Event.RESTORED)
        update_copies(journal)
    return Restored(journal.change_id, [memory.public_id for memory in memories])
