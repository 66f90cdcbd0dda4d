"""Giving all of one agent's memories to another."""

from django.db.models import Exists, OuterRef

from agents.models import Agent
from memories.experience.models import CORRECTION, FAILURE, PROCEDURE
from memories.journal import Event, Journal, in_batches
from memories.models import Memory
from memories.writes.copies import live_duplicate, update_copies


def merge_memories(journal: Journal, old: Agent, new: Agent) -> None:
    """Each keeps its ID, author, privacy and history. A text that both have is kept once."""
    live = old.memories.filter(deleted_at=None).order_by("id")
    same_text = new.memories.filter(deleted_at=None, content_hash=OuterRef("content_hash"))
    for memories in in_batches(list(live.filter(Exists(same_text)).values_list("pk", flat=True))):
        for memory in memories:
            memory.agent = new
            if duplicate := live_duplicate(memory):
                _keep_one(journal, duplicate, memory)
    moved = list(live.values_list("pk", flat=True))
    old.memories.update(agent=new)
    # The revisions tell local copies that the agent has changed.
    for memories in in_batches(moved):
        journal.save(memories, Event.MERGED)
    update_copies(journal)


def _keep_one(journal: Journal, *same: Memory) -> None:
    kept, other = sorted(same, key=_rank)
    for name in ("tags", "cues", "paths", "irrelevant_for", "disputes"):
        setattr(kept, name, list(dict.fromkeys(getattr(kept, name) + getattr(other, name))))
    kept.pinned |= other.pinned
    kept.times_written += other.times_written
    kept.reinforced_at = max(kept.reinforced_at, other.reinforced_at)
    kept.expires_at = (
        kept.expires_at and other.expires_at and max(kept.expires_at, other.expires_at)
    )
    journal.replace(other, kept)
    journal.save([kept], Event.REPEATED)


def _rank(memory: Memory) -> tuple[bool, bool]:
    """Hooks rely on a correction, failure or procedure, and a copy relies on its original."""
    return memory.source not in (CORRECTION, FAILURE, PROCEDURE), memory.follows_original
