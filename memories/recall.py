"""`recall`: a search that an agent asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from agents.access import find_own_agent
from agents.models import Agent
from memories import search
from memories.models import Memory, MemoryType
from memories.models.serving import Reason, Route
from memories.queries import take_page, with_tags
from memories.serving import log_serving
from projects.access import Actor
from projects.validation import check_not_blank, check_size
from thyma.shared.text.limits import QUERY_BYTES

# Extra hits to fetch beyond the limit, to skip copies and to count what is left out.
LOOKAHEAD = 25
# An agent's own memories are more likely to concern its work. This affects order, not relevance.
OWN_MEMORY_BONUS = 0.025


@dataclass(frozen=True)
class Found:
    memory: Memory
    # None for a memory that is pinned or matches a file, and that the search did not find.
    hit: search.Hit | None

    @property
    def reason(self) -> Reason:
        """Why a briefing has it."""
        if self.hit and self.hit.relevant:
            return Reason.WORDS if self.hit.matched else Reason.MEANING
        return Reason.PINNED if self.memory.pinned else Reason.FILE


@dataclass(frozen=True)
class Recalled:
    found: list[Found]
    # Matches within the limit that did not fit in one reply.
    omitted: int = 0


def find(
    scope: search.Scope, query: str, limit: int, *, reader: Agent | None = None
) -> list[Found]:
    hits = search.search(scope, query, limit=limit, typos=True)
    return rank_for_reader(hits, scope.load([hit.memory_id for hit in hits], limit), reader)


def rank_for_reader(
    hits: Sequence[search.Hit], memories: Mapping[int, Memory], reader: Agent | None
) -> list[Found]:
    own = {pk for pk, memory in memories.items() if reader and memory.agent_id == reader.pk}
    hits = [replace(h, score=h.score + OWN_MEMORY_BONUS) if h.memory_id in own else h for h in hits]
    hits.sort(key=lambda hit: -hit.score)
    return [Found(memories[hit.memory_id], hit) for hit in hits if hit.memory_id in memories]


def check_query(query: str, field: str) -> None:
    check_size(query, f"The {field}", QUERY_BYTES)
    check_not_blank(query, field)


def recall(
    actor: Actor,
    agent_name: str,
    query: str,
    *,
    limit: int,
    memory_type: MemoryType | None = None,
    tag: str | None = None,
    own: bool = False,
    only_user: bool = False,
) -> Recalled:
    agent = find_own_agent(actor, agent_name)
    check_query(query, "query")
    scope = search.scope_across(actor, agent, episodes=True)
    among = scope.among
    if memory_type:
        among = among.filter(type=memory_type)
    if tag:
        among = with_tags(among, [tag])
    if only_user:
        among = among.filter(end_user=actor.end_user)
    if own:
        if agent is None:
            return Recalled([])
        among = among.filter(agent=agent)
    found = find(scope.narrowed_to(among), query, limit + LOOKAHEAD, reader=agent)
    found = _without_copies(found, agent)[:limit]
    page = take_page(found, lambda each: len(each.memory.text.encode()))
    log_serving(actor, agent, agent_name, [each.memory for each in page], route=Route.RECALL)
    return Recalled(page, omitted=len(found) - len(page))


def _without_copies(found: Sequence[Found], reader: Agent | None) -> list[Found]:
    """Drop other agents' bootstrapped copies of memories that are already in the list."""

    def is_others_copy(memory: Memory) -> bool:
        return memory.follows_original and memory.agent != reader

    listed = {each.memory.content_hash for each in found if not is_others_copy(each.memory)}
    kept = []
    for each in found:
        if not (is_others_copy(each.memory) and each.memory.content_hash in listed):
            kept.append(each)
            listed.add(each.memory.content_hash)
    return kept
