"""What a report covers: one project or agent, from a moment until now."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.access import access_own_agent, name_key
from agents.models import Agent
from memories.access import from_other_scopes, visible
from memories.models import Memory
from memories.models.serving import LOG_RETENTION
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.text.durations import parse_duration

DEFAULT_SINCE = "14d"


@dataclass(frozen=True)
class Period:
    actor: Actor
    since: datetime
    until: datetime
    agent: Agent | None = None

    @property
    def days(self) -> list[date]:
        """In UTC. The first is only partly covered."""
        first = self.since.date()
        return [first + timedelta(days=n) for n in range((self.until.date() - first).days + 1)]

    @cached_property
    def agents(self) -> dict[int, Agent]:
        return self.actor.project.agents.in_bulk()

    @cached_property
    def _names(self) -> dict[str, str]:
        return {agent.key: agent.name for agent in self.agents.values()}

    def reader_name(self, agent_id: int | None, logged_name: str) -> str:
        """The present name of a logged reader, which may have read before it was an agent."""
        if agent_id in self.agents:
            return self.agents[agent_id].name
        return self._names.get(name_key(logged_name), logged_name)

    def covers(self, reader: str) -> bool:
        return self.agent is None or reader == self.agent.name

    def of_agent(self, field: str = "agent") -> Q:
        return Q((field, self.agent)) if self.agent else Q()


def period_of(actor: Actor, since: str = DEFAULT_SINCE, agent_name: str | None = None) -> Period:
    """It is at most as long as the log. A token that is bound to an agent gets only that agent."""
    try:
        length = min(parse_duration(since), LOG_RETENTION)
    except ValueError as error:
        raise Invalid(f"since: {error}") from None
    if agent_name:
        agent: Agent | None = access_own_agent(actor, agent_name)
    else:
        agent = actor.token.agent if actor.token else None
    now = timezone.now()
    return Period(actor, now - length, now, agent)


def readable(actor: Actor, keys: list[int]) -> QuerySet[Memory]:
    """Of these memories, those that the caller may read, in any scope and also in the trash."""
    return (visible(actor) | from_other_scopes(actor)).filter(pk__in=keys)
