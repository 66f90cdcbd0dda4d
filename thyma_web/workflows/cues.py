"""Filling in missing cues, which also closes the inbox request that asked for it."""

from agents.access import access_own_agent
from agents.models import Agent
from inbox.models import RequestKind
from inbox.requests import finish_request, pending_request
from memories.upkeep import cues
from projects.access import Actor


def next_batch(actor: Actor, agent_name: str) -> cues.CueBatch:
    agent = access_own_agent(actor, agent_name)
    if actor.can_write:
        finish_if_done(actor, agent)
    return cues.next_batch(actor, agent)


def apply(actor: Actor, agent_name: str, batch: cues.CueBatch) -> cues.CuesAdded:
    added = cues.add_cues(actor, agent_name, batch.memories)
    finish_if_done(actor, access_own_agent(actor, agent_name))
    return added


def finish_if_done(actor: Actor, agent: Agent) -> None:
    if pending_request(agent, RequestKind.CUES) and not cues.without_cues(actor, agent).exists():
        finish_request(agent, RequestKind.CUES, summary=f"Every memory of {agent} has cues.")
