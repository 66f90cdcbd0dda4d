"""An agent's own few memories are a small store, in which a weak match is less likely chance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from django.db.models import Exists

from agents.models import Agent
from memories.experience.models import CORRECTION
from memories.models import Memory
from memories.recall import OWN_MEMORY_BONUS
from memories.search import Hit
from memories.search.scope import Subquery

_FEW_MEMORIES = 10
# The relevance threshold of a store of five memories.
_FLOOR = 0.35


class OwnMatches:
    """If no hit is relevant, the agent's own memories that `recall` would rank above all others.

    Those with cues are left out: when their cues do not match either, they are seldom needed.
    """

    def __init__(self, agent: Agent | None, hits: Sequence[Hit]) -> None:
        self._agent, self._hits = agent, hits
        self._close: list[int] = []
        if agent and not any(hit.relevant for hit in hits):
            self._close = [
                hit.memory_id
                for hit in hits
                if hit.own_score >= _FLOOR and hit.score + OWN_MEMORY_BONUS >= hits[0].score
            ]

    @property
    def keys(self) -> Subquery:
        """To be loaded with the briefing's other memories, which costs no statement."""
        if not self._close:
            return Subquery.empty()
        own = Memory.objects.filter(agent=self._agent, deleted_at=None)
        return Subquery.of(own.filter(~Exists(own[_FEW_MEMORIES:]), pk__in=self._close, cues=[]))

    def hits_given(self, loaded: Mapping[int, Memory]) -> list[Hit]:
        """All the hits, with those that `keys` selected now relevant."""
        # Corrections and pins are loaded whoever wrote them.
        chosen = {
            pk
            for pk in self._close
            if pk in loaded and loaded[pk].source != CORRECTION and not loaded[pk].pinned
        }
        return [replace(h, relevant=True) if h.memory_id in chosen else h for h in self._hits]
