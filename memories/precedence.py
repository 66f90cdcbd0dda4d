"""When memories of different scopes conflict in a briefing, the nearer scope comes first."""

from collections.abc import Sequence
from itertools import product

from memories.experience.models import CORRECTION
from memories.models import Memory
from memories.scopes import scope_of
from memories.similarity.on_write import relation_of
from projects.access import Actor
from thyma.shared.guard.corrections import Correction

# The pairs grow with the square of this.
_MAX_COMPARED = 12


def overruled_by(actor: Actor, memories: Sequence[Memory]) -> dict[Memory, Memory]:
    """For each of the first memories that a nearer one contradicts, the nearest such one."""
    compared = sorted(memories[:_MAX_COMPARED], key=lambda memory: -scope_of(actor, memory))
    return {
        farther: nearer
        for farther, nearer in product(compared, repeat=2)
        if scope_of(actor, nearer) < scope_of(actor, farther) and _conflict(farther, nearer)
    }


def nearer_first(memories: Sequence[Memory], overruled: dict[Memory, Memory]) -> list[Memory]:
    """Put each overruling memory before the one it overrules, so that no limit cuts it alone."""
    ordered: dict[Memory, None] = {}
    listed = set(memories)
    for memory in memories:
        chain = [memory]
        while overruled.get(chain[0]) in listed:
            chain.insert(0, overruled[chain[0]])
        ordered |= dict.fromkeys(chain)
    return list(ordered)


def _conflict(one: Memory, other: Memory) -> bool:
    if one.source == other.source == CORRECTION:
        first, second = (Correction.from_rule(each.body, each.tags) for each in (one, other))
        if first and second:
            differ = first.summary.casefold() != second.summary.casefold()
            return differ and (first.replaces(second) or second.replaces(first))
    return relation_of(one, other, None) == "conflict"
