"""Naming who did an agent's work, in the outcome of a request."""

from agents.access import acting_agent
from agents.models import Agent
from projects.access import Actor


def doer(actor: Actor, agent: Agent) -> str:
    """The subject of a sentence: the agent, or whoever acted in its place."""
    acting = acting_agent(actor)
    return agent.name if acting == agent else f"{acting or actor.user}, for {agent},"
