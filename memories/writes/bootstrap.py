"""Starting a new agent with another one's facts and rules."""

from dataclasses import dataclass

from agents.access import access_agent
from agents.writes import ensure_agent
from memories.access import SHARED, live
from memories.experience.models import CORRECTION
from memories.journal import in_batches, record
from memories.models import Action, Memory, MemoryType
from projects.access import Actor
from projects.errors import Invalid

COPIED_TYPES = (MemoryType.SEMANTIC, MemoryType.PROCEDURAL)


@dataclass(frozen=True)
class Bootstrapped:
    change: str | None
    agent: str
    source: str
    copied: dict[str, int]
    already_known: int


def bootstrap_agent(actor: Actor, name: str, source_name: str) -> Bootstrapped:
    with record(actor, Action.BOOTSTRAP) as journal:
        source = access_agent(actor, source_name)
        agent = journal.agent = ensure_agent(actor, name)
        if agent == source:
            raise Invalid(f"{agent} cannot be bootstrapped from itself. Name another agent.")

        own = agent.memories.filter(type__in=COPIED_TYPES)
        known_hashes = set(
            live(actor)
            .filter(agent=agent, type__in=COPIED_TYPES)
            .values_list("content_hash", flat=True)
        )
        # An edited or replaced copy still counts, or its original would be copied again.
        kept_copies = own.exclude(original=None).exclude(deleted_at__isnull=False, successor=None)
        known_originals = _with_successors(set(kept_copies.values_list("original__pk", flat=True)))

        candidates = live(actor).filter(SHARED, agent=source, type__in=COPIED_TYPES)
        # Users' corrections already reach every agent, and a copy would survive an undo.
        candidates = candidates.exclude(source=CORRECTION)
        copied = {str(memory_type): 0 for memory_type in COPIED_TYPES}
        candidate_ids = list(candidates.order_by("id").values_list("pk", flat=True))
        for originals in in_batches(candidate_ids):
            copies = [
                _copy_of(original, agent.pk)
                for original in originals
                if original.pk not in known_originals and original.content_hash not in known_hashes
            ]
            journal.create(copies)
            for copy in copies:
                copied[copy.type] += 1
    already_known = len(candidate_ids) - sum(copied.values())
    return Bootstrapped(journal.change_id, agent.name, source.name, copied, already_known)


def _with_successors(memory_ids: set[int]) -> set[int]:
    found: set[int] = set()
    while memory_ids := memory_ids - found:
        found |= memory_ids
        replacing = Memory.objects.filter(predecessors__in=memory_ids)
        memory_ids = set(replacing.values_list("pk", flat=True))
    return found


def _copy_of(original: Memory, agent_id: int) -> Memory:
    # The copy is not pinned: a pinned original already reaches every briefing.
    copy = Memory(
        project_id=original.project_id,
        agent_id=agent_id,
        type=original.type,
        source="bootstrap",
        tags=original.tags,
        cues=original.cues,
        paths=original.paths,
        checkout=original.checkout,
        expires_at=original.expires_at,
        original=original,
        follows_original=True,
        updated_at=original.updated_at,
    )
    copy.set_content(original.content)
    return copy
