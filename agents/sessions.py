"""Work sessions, and each agent's last read and write times."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.access import require_acting_as
from agents.models import HANDOFF_PARTS, Agent, WorkSession
from agents.writes import ensure_agent
from projects.access import Actor
from projects.errors import NotFound
from projects.prepared import Param, prepared
from projects.validation import Redactor, check_not_blank, quoted
from thyma.shared.text import ids

TITLE_LENGTH = 200
HANDOFF_LENGTH = 1000
ACTIVITY_PRECISION = timedelta(seconds=10)


@dataclass(frozen=True)
class ClosedSession:
    session_id: str
    redacted: list[str]


def _is_stale(timestamp: datetime | None) -> bool:
    return timestamp is None or timezone.now() - timestamp > ACTIVITY_PRECISION


@transaction.atomic(savepoint=False)
def _update_unless_locked(row: QuerySet[Any], **values: Any) -> None:
    # A read must not wait for a long write just to update a timestamp.
    unlocked = row.select_for_update(skip_locked=True, no_key=True)
    row.filter(pk__in=unlocked.values("pk")).update(**values)


@prepared
def _open_session() -> QuerySet[WorkSession]:
    return WorkSession.objects.filter(agent=Param("agent"), key=Param("key"), closed_at=None)


def current_session(actor: Actor, agent: Agent) -> WorkSession:
    """The agent's open session. One is started if there is none, or if it has timed out."""
    session = _open_session().first(agent=agent.pk, key=actor.session_key)
    if session is None:
        session, _ = agent.sessions.get_or_create(key=actor.session_key, closed_at=None)
    session.agent = agent
    if session.ended_at:
        agent.sessions.filter(pk=session.pk, closed_at=None).update(closed_at=session.ended_at)
        return current_session(actor, agent)
    if _is_stale(session.last_active_at):
        _update_unless_locked(agent.sessions.filter(pk=session.pk), last_active_at=timezone.now())
    return session


def record_read(actor: Actor, agent: Agent) -> WorkSession | None:
    if _is_stale(agent.last_read_at):
        _update_unless_locked(Agent.objects.filter(pk=agent.pk), last_read_at=timezone.now())
    return current_session(actor, agent) if actor.token and actor.can_write else None


def ended_session_at(actor: Actor, agent: Agent, at: datetime) -> WorkSession | None:
    """The session that was closed after `at`, so that a late report does not start another."""
    return agent.sessions.filter(key=actor.session_key, closed_at__gte=at).order_by("id").first()


def record_write(actor: Actor, agent: Agent) -> WorkSession | None:
    """Update the agent's activity. A person's edit in the dashboard (no token) does not count."""
    if actor.token is None:
        return None
    if agent.archived_at or _is_stale(agent.last_write_at):
        Agent.objects.filter(pk=agent.pk).update(last_write_at=timezone.now(), archived_at=None)
    return current_session(actor, agent)


def _session_to_close(actor: Actor, agent: Agent, title: str) -> WorkSession:
    """Reuse the last session even if it timed out or is closed twice: the title describes it."""
    last = agent.sessions.filter(key=actor.session_key).order_by("id").last()
    if last and (last.closed_at is None or last.title in ("", title)):
        return last
    return current_session(actor, agent)


def clean_handoff(handoff: Mapping[str, str], redactor: Redactor) -> dict[str, str]:
    given = [part for part in HANDOFF_PARTS if handoff.get(part, "").strip()]
    return {part: redactor.clean_line(handoff[part], part, HANDOFF_LENGTH) for part in given}


@transaction.atomic
def close_session(
    actor: Actor, agent_name: str, title: str, handoff: Mapping[str, str] | None = None
) -> ClosedSession:
    agent = ensure_agent(actor, agent_name)
    redactor = Redactor()
    check_not_blank(title, "title")
    title = redactor.clean_line(title, "title", TITLE_LENGTH)
    session = _session_to_close(actor, agent, title)
    session.title, session.closed_by = title, actor.user
    session.handoff = clean_handoff(handoff or {}, redactor) or session.handoff
    if session.ended_at is None:
        session.last_active_at = timezone.now()
    session.closed_at = session.ended_at or session.last_active_at
    session.save(update_fields=["title", "handoff", "closed_by", "closed_at", "last_active_at"])
    return ClosedSession(session.public_id, redactor.kinds)


def sessions_of(actor: Actor, agent: Agent) -> QuerySet[WorkSession]:
    # Like episodes, sessions are hidden from tokens bound to another agent.
    require_acting_as(actor, agent)
    return agent.sessions.order_by("-last_active_at", "-id")


def access_session(actor: Actor, session_id: str) -> WorkSession:
    sessions = WorkSession.objects.filter(agent__project=actor.project).select_related("agent")
    if actor.bound_agent_id:
        sessions = sessions.filter(agent=actor.bound_agent_id)
    if session := sessions.filter(public_id=ids.normalise_id(ids.SESSION, session_id)).first():
        return session
    raise NotFound(
        f"No session {quoted(session_id)}.", advice="Run `thyma sessions AGENT` to list them."
    )
