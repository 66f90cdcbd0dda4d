"""Memories that suit a task but are never considered for an agent, to explain a briefing.

Only what the caller may read is found, so not even a count reveals another person's private memory.
"""

from agents.models import Agent
from memories import search
from memories.access import audience_of, visible
from memories.models import Memory
from memories.recall import Found
from memories.search.scope import partitions_of
from projects.access import Actor
from thyma.shared.text.terms import terms
from thyma.shared.text.topics import has_topic

_MAX_FOUND = 5
# Removed memories are not in the search index, so their words are compared here.
_LATEST_REMOVED = 300
_CHARACTERS_COMPARED = 1000
_MIN_SHARED_TERMS = 2


def unserved_matches(actor: Actor, agent: Agent | None, task: str) -> list[Found]:
    if not has_topic(task, unasked=False):
        return []
    return _withheld(actor, agent, task) + _removed(actor, task)


def _withheld(actor: Actor, agent: Agent | None, task: str) -> list[Found]:
    """Other agents' episodes and private memories, and those that have just expired."""
    audience = audience_of(actor, agent)
    scope = search.Scope(partitions_of(audience), audience.unserved())
    hits = [hit for hit in search.search(scope, task, limit=_MAX_FOUND) if hit.relevant]
    memories = scope.load([hit.memory_id for hit in hits], _MAX_FOUND)
    return [Found(memories[hit.memory_id], hit) for hit in hits if hit.memory_id in memories]


def _removed(actor: Actor, task: str) -> list[Found]:
    """Trashed and replaced memories, those that share the most words with the task first."""
    wanted = set(terms(task))
    removed = visible(actor).filter(deleted_at__isnull=False, end_user="")
    shared: dict[Memory, int] = {}
    for memory in removed.select_related("agent").order_by("-deleted_at")[:_LATEST_REMOVED]:
        text = " ".join([*memory.cues, memory.title, memory.when, memory.body])
        shared[memory] = len(wanted.intersection(terms(text[:_CHARACTERS_COMPARED])))
    enough = min(_MIN_SHARED_TERMS, len(wanted)) or 1
    best = sorted(shared, key=lambda memory: -shared[memory])[:_MAX_FOUND]
    return [Found(memory, None) for memory in best if shared[memory] >= enough]
