"""The one way to change memories. It checks the plan, adds revisions and updates the index."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from agents.access import acting_agent, name_key
from agents.models import Agent
from agents.sessions import record_write
from memories import search
from memories.experience.protection import check_change
from memories.models import Action, Change, Memory, Revision
from memories.models.memory import TrashReason
from memories.upkeep.change_notices import queue_change_notices
from projects.access import Actor
from projects.locks import lock_until_commit
from projects.models import Project
from projects.plans import entitlements
from thyma.shared.json_type import Json

BATCH_SIZE = 1000

# Any other action needs Pro, so a new action is gated by default.
FREE_ACTIONS = {
    Action.DELETE,
    Action.FORGET,
    Action.PRUNE,
    Action.EXPIRE,
    Action.WIPE,
    Action.WIPE_TYPE,
    Action.RESTORE,
    Action.PURGE,
    Action.UNDO,
    Action.VERIFY,
    Action.KEEP,
    Action.MERGE,
}

# These empty one agent's store without marking the memories as wrong, so their copies stay.
_CLEAR_OUTS = {Action.PRUNE, Action.WIPE, Action.WIPE_TYPE}

_CHANGEABLE_FIELDS = [
    *("title", "when", "body", "content_hash", "tags", "private", "pinned", "times_written"),
    *("deleted_at", "successor", "follows_original", "version", "updated_at", "reinforced_at"),
    *("trash_reason", "cues", "paths", "checkout", "expires_at", "irrelevant_for", "disputes"),
    "seed",
]
# A repeat that adds to one of these makes a new version.
_MERGED_FIELDS = ["tags", "cues", "paths", "pinned", "expires_at"]


class Event(StrEnum):
    CREATED = "created"
    REPEATED = "repeated"
    EDITED = "edited"
    REPLACED = "replaced"
    DELETED = "deleted"
    RESTORED = "restored"
    # A copy that was restored along with its original.
    RETURNED = "returned"
    UNDONE = "undone"
    IMPORTED = "imported"
    RATED = "rated"
    # Its agent was merged into another.
    MERGED = "merged"


# These keep the version if they add nothing, so that they do not conflict with an edit in progress.
_MINOR_EVENTS = (Event.REPEATED, Event.RATED, Event.MERGED)


@dataclass(frozen=True)
class State:
    """What a revision records of a memory, apart from its content. This is a stored format."""

    content_hash: str
    tags: list[str]
    private: bool
    pinned: bool
    deleted: bool
    successor_id: int | None
    follows_original: bool
    times_written: int
    reinforced_at: str = field(compare=False)
    trash_reason: str = field(default="", compare=False)
    cues: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    # Not compared, so that the merge of its branch does not keep a write from being undone.
    checkout: Json | None = field(default=None, compare=False)
    expires_at: str | None = None
    irrelevant_for: list[str] = field(default_factory=list)
    disputes: list[str] = field(default_factory=list)
    seed: Json | None = None

    @classmethod
    def of(cls, memory: Memory) -> "State":
        return cls(
            content_hash=memory.content_hash,
            tags=list(memory.tags),
            private=memory.private,
            pinned=memory.pinned,
            deleted=not memory.is_live,
            successor_id=memory.successor_id,
            follows_original=memory.follows_original,
            times_written=memory.times_written,
            reinforced_at=memory.reinforced_at.isoformat(),
            trash_reason=memory.trash_reason,
            cues=list(memory.cues),
            paths=list(memory.paths),
            checkout=memory.checkout,
            seed=memory.seed,
            irrelevant_for=list(memory.irrelevant_for),
            disputes=list(memory.disputes),
            expires_at=memory.expires_at.isoformat() if memory.expires_at else None,
        )

    def apply_to(self, memory: Memory) -> None:
        memory.tags, memory.private, memory.pinned = self.tags, self.private, self.pinned
        memory.cues, memory.paths, memory.checkout = self.cues, self.paths, self.checkout
        memory.irrelevant_for, memory.disputes = self.irrelevant_for, self.disputes
        memory.expires_at = datetime.fromisoformat(self.expires_at) if self.expires_at else None
        memory.deleted_at = (memory.deleted_at or timezone.now()) if self.deleted else None
        memory.successor_id, memory.trash_reason = self.successor_id, self.trash_reason
        memory.follows_original, memory.seed = self.follows_original, self.seed
        memory.times_written = self.times_written
        memory.reinforced_at = datetime.fromisoformat(self.reinforced_at)


def client_hash(actor: Actor) -> str:
    """A hash of the agent and session named in the request headers, or "" if neither is."""
    if not (actor.agent_name or actor.session_key):
        return ""
    return hashlib.sha256(f"{name_key(actor.agent_name)} {actor.session_key}".encode()).hexdigest()


class Journal:
    """Saves memories as one change. Nothing is recorded unless something is saved."""

    def __init__(self, project: Project, action: Action, actor: Actor | None) -> None:
        self.project = project
        self._actor = actor
        self.action = action
        # Set this before the first save if the command names an agent.
        self.agent: Agent | None = None
        # Set by imports: the change that this batch continues, and whether to leave embedding to
        # the background job.
        self.part_of: Change | None = None
        self.embeds_later = False
        self._change: Change | None = None
        self._touched: set[int] = set()
        self._altered: dict[int, Event] = {}

    @property
    def actor(self) -> Actor:
        assert self._actor, "A job's change has no actor."
        return self._actor

    @property
    def change_id(self) -> str | None:
        return self._change.public_id if self._change else None

    def change(self) -> Change:
        if self._change is None:
            actor = self._actor
            agent = self.agent or (acting_agent(actor) if actor else None)
            self._change = Change.objects.create(
                project=self.project,
                action=self.action,
                part_of=self.part_of,
                user=actor.user if actor else None,
                token=actor.token if actor else None,
                client=client_hash(actor) if actor else "",
                agent=agent,
                session=record_write(actor, agent) if actor and agent else None,
                memory_count=1,
            )
        return self._change

    def create(self, memories: Sequence[Memory]) -> None:
        if not memories:
            return
        change = self.change()
        for memory in memories:
            memory.author_id = memory.author_id or change.user_id
            if memory.agent_id == change.agent_id and self.action != Action.IMPORT:
                memory.session_id = change.session_id
        Memory.objects.bulk_create(memories)
        self._add_revisions(memories, Event.CREATED, {memory.pk for memory in memories})
        search.index_new([each for each in memories if each.is_live], later=self.embeds_later)

    def save(self, memories: Sequence[Memory], event: Event) -> None:
        """Save modified memories. They must have been loaded inside this change."""
        if not memories:
            return
        stored = Memory.objects.only("content_hash", "deleted_at", *_MERGED_FIELDS).in_bulk(
            [memory.pk for memory in memories]
        )
        reworded, to_index, to_unindex = set(), [], []
        for memory in memories:
            old = stored[memory.pk]
            if memory.is_live or memory.successor_id:
                memory.trash_reason = ""
            if event not in _MINOR_EVENTS:
                self._altered[memory.pk] = event
            check_change(
                memory,
                self.action,
                self._actor,
                is_reworded=memory.content_hash != old.content_hash,
            )
            if memory.content_hash != old.content_hash:
                reworded.add(memory.pk)
                memory.updated_at = timezone.now()
                if event is not Event.UNDONE:
                    memory.disputes = []
            changed = {
                name for name in _MERGED_FIELDS if getattr(memory, name) != getattr(old, name)
            }
            if event not in _MINOR_EVENTS or changed:
                memory.version += 1
            if not memory.is_live:
                to_unindex.append(memory.pk)
            elif memory.pk in reworded or changed & {"tags", "cues"} or not old.is_live:
                to_index.append(memory)
        # An upsert, because `bulk_update` builds a CASE per field and row, which is far slower.
        Memory.objects.bulk_create(
            memories, update_conflicts=True, unique_fields=["id"], update_fields=_CHANGEABLE_FIELDS
        )
        self._add_revisions(memories, event, reworded)
        queue_change_notices(self.change(), ((stored[memory.pk], memory) for memory in memories))
        if to_unindex:
            search.unindex(to_unindex)
        if to_index:
            search.index(to_index, later=self.embeds_later)

    def trash(self, memories: Sequence[Memory]) -> None:
        now = timezone.now()
        reason = TrashReason.CLEARED_OUT if self.action in _CLEAR_OUTS else TrashReason.DELETED
        for memory in memories:
            memory.deleted_at, memory.trash_reason = now, reason
        self.save(memories, Event.DELETED)

    def replace(self, memory: Memory, successor: Memory) -> None:
        memory.deleted_at, memory.successor = timezone.now(), successor
        self.save([memory], Event.REPLACED)

    def take_altered(self) -> dict[int, Event]:
        """The events saved since the last call, by primary key. Minor ones are left out."""
        altered, self._altered = self._altered, {}
        return altered

    def count(self, memory_ids: Sequence[int]) -> None:
        self._touched.update(memory_ids)

    def finish(self) -> None:
        if self.part_of:
            whole = Change.objects.filter(pk=self.part_of.pk)
            whole.update(memory_count=F("memory_count") + len(self._touched))
        if self._change and self._change.memory_count != len(self._touched):
            Change.objects.filter(pk=self._change.pk).update(memory_count=len(self._touched))

    def _add_revisions(self, memories: Sequence[Memory], event: Event, reworded: set[int]) -> None:
        for memory in memories if self._actor else ():
            self.actor.require_may_change(memory.end_user)
        self.count([memory.pk for memory in memories])
        Revision.objects.bulk_create(
            Revision(
                memory=memory,
                change=self.change(),
                event=event,
                version=memory.version,
                state=vars(State.of(memory)),
                content=asdict(memory.content) if memory.pk in reworded else None,
            )
            for memory in memories
        )


def require_allowed(actor: Actor, action: Action) -> None:
    actor.require_write()
    if action not in FREE_ACTIONS:
        entitlements.require_pro(actor.project, "Creating or editing a memory")


def record(actor: Actor, action: Action) -> AbstractContextManager[Journal]:
    """Open a change. Load the memories to modify inside it, under the project's write lock."""
    require_allowed(actor, action)
    return _recording(Journal(actor.project, action, actor))


def record_job(project: Project, action: Action) -> AbstractContextManager[Journal]:
    """Open a change with no actor, for Thyma's own writes. The caller must check the plan."""
    return _recording(Journal(project, action, None))


@contextmanager
def _recording(journal: Journal) -> Iterator[Journal]:
    with transaction.atomic():
        lock_projects([journal.project])
        yield journal
        journal.finish()


def lock_projects(projects: Iterable[Project]) -> None:
    """One writer per project at a time: no lost update, and change IDs follow commit order.

    An action that spans projects takes all of their locks first, in order, so it cannot deadlock.
    """
    for key in sorted({project.pk for project in projects}):
        lock_until_commit(f"memories of {key}")


def group_changes(change_ids: Iterable[str | None]) -> None:
    """Mark these changes as the parts of one action, if there are several."""
    if len(parts := [each for each in change_ids if each]) > 1:
        Change.objects.filter(public_id__in=parts).update(group=uuid.uuid4())


def in_batches(memory_ids: Sequence[int]) -> Iterator[list[Memory]]:
    """Load memories in batches, so that a large change uses bounded RAM."""
    for start in range(0, len(memory_ids), BATCH_SIZE):
        batch = memory_ids[start : start + BATCH_SIZE]
        yield list(Memory.objects.filter(pk__in=batch).order_by("id"))
