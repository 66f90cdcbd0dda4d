"""How a toast names the memories that an action changed."""

from collections.abc import Sequence

from memories.access import visible
from memories.models import Memory
from projects.access import Actor
from thyma.shared.text.display import count_memories, shorten
from thyma_web.views.markup import after_title

_MAX_NAMED = 2
_TOTAL_WIDTH = 80


def name_memories(actor: Actor, memory_ids: Sequence[str]) -> str:
    """As in `“Terms are Net-30”`, or `3 memories (“Terms are Net-30”, “Deploys are…”, …)`."""
    first = memory_ids[:_MAX_NAMED]
    found = visible(actor).in_bulk(first, field_name="public_id")
    names = [
        f"“{shorten(_name(found[each]), _TOTAL_WIDTH // len(first))}”"
        for each in first
        if each in found
    ]
    if not names:
        return count_memories(len(memory_ids))
    if len(memory_ids) == 1:
        return names[0]
    rest = ", …" if len(memory_ids) > len(names) else ""
    return f"{count_memories(len(memory_ids))} ({', '.join(names)}{rest})"


def _name(memory: Memory) -> str:
    # Notes that were seeded from under one heading share a title.
    return f"{memory.title}: {after_title(memory)}" if memory.title else memory.text
