"""Memories that suit a task but are never considered for an agent, to explain a briefing.

Only what the caller may read is found, so not even a count reveals another person's private memory.
"""

from collections import Counter

from django.db.models.functions import Left

from agents.models import Agent
from memories import search
from memories.access import audience_of, visible
from memories.recall import Found
from memories.search.scope import partitions_of
from projects.access import Actor
from thyma.shared.text.terms import terms
from thyma.shared.text.topics import has_topic

_SEARCHED = 20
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
    """Other agents' episodes and private memories."""
    audience = audience_of(actor, agent)
    # Among all that is readable: the index would read every row to find a few rare ones.
    scope = search.Scope(partitions_of(audience), audience.live())
    hits = [hit for hit in search.search(scope, task, limit=_SEARCHED) if hit.relevant]
    memories = audience.unserved().select_related("agent").in_bulk([h.memory_id for h in hits])
    found = [Found(memories[hit.memory_id], hit) for hit in hits if hit.memory_id in memories]
    return found[:_MAX_FOUND]


def _removed(actor: Actor, task: str) -> list[Found]:
    """Trashed and replaced memories, those that share the most words with the task first."""
    wanted = set(terms(task))
    removed = visible(actor).filter(deleted_at__isnull=False, end_user="")
    latest = removed.order_by("-deleted_at").values_list(
        "pk", "title", "when", Left("body", _CHARACTERS_COMPARED)
    )
    shared = {
        pk: len(wanted.intersection(terms(" ".join(parts))))
        for pk, *parts in latest[:_LATEST_REMOVED]
    }
    enough = min(_MIN_SHARED_TERMS, len(wanted)) or 1
    best = [pk for pk, count in Counter(shared).most_common(_MAX_FOUND) if count >= enough]
    memories = removed.select_related("agent").in_bulk(best)
    return [Found(memories[pk], None) for pk in best if pk in memories]
