"""Finding an agent by name, and whether a caller may act as it."""

import difflib
import unicodedata
from collections.abc import Mapping

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Agent
from projects.access import Actor
from projects.errors import Forbidden, NotFound
from projects.prepared import Param, prepared
from projects.validation import clean_name


def name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()[:200]


@prepared
def _agent_by_key() -> QuerySet[Agent]:
    return Agent.objects.filter(project=Param("project"), key=Param("key"))


@prepared
def _active_agents() -> QuerySet[Agent]:
    return Agent.objects.filter(project=Param("project"), archived_at=None).order_by("key")


def active_agents(actor: Actor) -> list[Agent]:
    return _active_agents().all(project=actor.project.pk)


def find_agent(actor: Actor, name: str) -> Agent | None:
    key = name_key(clean_name(name, "agent"))
    return _agent_by_key().first(project=actor.project.pk, key=key)


def not_found_with_suggestions(
    names: Mapping[str, str], typed: str, message: str, *, code: str
) -> NotFound:
    """A NotFound that suggests the closest names. `names` maps each name's key to the name."""
    close = [names[key] for key in difflib.get_close_matches(name_key(typed), names)]
    guess = f"Did you mean {' or '.join(close)}?" if close else ""
    advice = guess or "Run `thyma agents` to list them."
    return NotFound(message, code=code, advice=advice, on_page=guess, suggestions=close)


def access_agent(actor: Actor, name: str) -> Agent:
    if agent := find_agent(actor, name):
        return agent
    names = dict(actor.project.agents.values_list("key", "name"))
    message = f"No agent named {name.strip()} in {actor.project.name}."
    raise not_found_with_suggestions(names, name, message, code="agent_not_found")


def require_acting_as(actor: Actor, agent: Agent | None) -> None:
    if actor.token and actor.bound_agent_id not in (None, agent.pk if agent else None):
        raise Forbidden(
            f"This token acts only as the agent {actor.token.agent}.", code="wrong_agent"
        )


def runs_agent(actor: Actor, agent: Agent) -> bool:
    """Whether the caller is responsible for the agent, and so may read its mail.

    That is the member who added it or was handed it. An active token bound to the agent also
    counts, if the caller is an owner or the agent belongs to no current member.
    """
    if agent.added_by_id == actor.user.pk:
        return True
    # Any member can bind a token to any agent, so that must not take over a teammate's agent.
    if not actor.is_owner and actor.project.memberships.filter(user=agent.added_by_id).exists():
        return False
    bound = agent.tokens.filter(user=actor.user, revoked_at=None)
    return bound.exclude(expires_at__lte=timezone.now()).exists()


def find_own_agent(actor: Actor, name: str) -> Agent | None:
    """Like `find_agent`, but refuses a token that is bound to another agent."""
    agent = find_agent(actor, name)
    require_acting_as(actor, agent)
    return agent


def access_own_agent(actor: Actor, name: str) -> Agent:
    return find_own_agent(actor, name) or access_agent(actor, name)


def acting_agent(actor: Actor) -> Agent | None:
    """The agent named by the token or the request headers, for commands that name none."""
    if actor.token and actor.token.agent_id:
        return actor.token.agent
    return find_agent(actor, actor.agent_name) if actor.agent_name else None
