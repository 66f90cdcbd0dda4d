"""Thyma's automatic answers to messages that ask to find or open memories."""

from collections.abc import Iterable
from typing import NamedTuple

from agents.models import Agent
from inbox.access import Inbox
from memories.access import is_shared, resolve_memory, visible
from memories.models import Memory
from memories.models.serving import Route
from memories.recall import LOOKAHEAD, find
from memories.search import scope_served_to
from memories.serving import log_serving
from projects.access import Actor

MAX_MATCHES = 5


class Answer(NamedTuple):
    memory_ids: list[str]
    # False if the memories only resemble the topic, so that the recipient may know better.
    is_certain: bool


def find_memories(actor: Actor, sender: Agent | None, asked: Agent | None, topic: str) -> Answer:
    """Search as the sending agent, or, if a person is asking, as the recipient agent."""
    found = find(scope_served_to(actor, sender or asked), topic, LOOKAHEAD)
    exact = [each.memory for each in found if each.hit and each.hit.has_the_words]
    alike = [each.memory for each in found if each.hit and each.hit.sure]
    matches: dict[str, Memory] = {}
    for memory in exact + alike:
        matches.setdefault(memory.content_hash, memory)
    best = list(matches.values())[:MAX_MATCHES]
    if sender:
        log_serving(actor, sender, sender.name, best, route=Route.RECALL)
    return Answer([memory.public_id for memory in best], is_certain=bool(exact))


def readable_memories(inbox: Inbox, memory_ids: Iterable[str]) -> dict[str, Memory]:
    """Map each ID to its current memory, following replacements. Hidden memories are omitted."""
    reader = inbox.mailbox.agent_id
    stored = (
        visible(inbox.actor)
        .select_related("agent")
        .in_bulk(set(memory_ids), field_name="public_id")
    )
    current = {
        memory_id: resolve_memory(inbox.actor, memory_id) if memory.successor_id else memory
        for memory_id, memory in stored.items()
    }
    return {
        memory_id: memory
        for memory_id, memory in current.items()
        if reader in (None, memory.agent_id) or is_shared(memory)
    }
