"""What a report covers: one project or agent, from a moment until now."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Lower
from django.utils import timezone

from agents.access import access_own_agent
from agents.models import Agent
from memories.access import from_other_scopes, visible
from memories.models import BriefingLog, Memory, Serving
from memories.models.serving import LOG_RETENTION
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.text.durations import parse_duration

Logged = TypeVar("Logged", BriefingLog, Serving)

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

    def of_reader(self, log: QuerySet[Logged]) -> QuerySet[Logged]:
        """Add `reader`: the present name of an agent, which may have read before it existed."""
        later = Agent.objects.filter(project=self.actor.project, key=Lower(OuterRef("agent_name")))
        name = Coalesce("agent__name", Subquery(later.values("name")), "agent_name")
        named = log.annotate(reader=name)
        return named.filter(reader=self.agent.name) if self.agent else named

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


def readable(actor: Actor) -> QuerySet[Memory]:
    """The memories that the caller may read, in any scope and also in the trash."""
    return (visible(actor) | from_other_scopes(actor)).select_related("agent", "project")
