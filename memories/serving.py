"""Logging what an agent was told."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from datetime import datetime

from django.db import connection, transaction
from django.utils import timezone

from agents.access import name_key
from agents.models import Agent, WorkSession
from agents.sessions import ended_session_at, record_read
from memories.models import BriefingLog, Memory, Serving
from memories.models.serving import Reason, Route, ServedFrom
from projects.access import Actor
from projects.outages import ignore_disk_full
from projects.sql import array, rows

# One statement, since every briefing runs it. INSERT ... SELECT skips a memory that was purged
# meanwhile, instead of failing. What `seed` or `tidy` took from a file is nobody's lesson.
_LOG = f"""
    WITH briefing AS (
        INSERT INTO {BriefingLog._meta.db_table} (
            project_id, agent_id, agent_name, user_id, session_id, session_key,
            route, file, size, created_at
        )
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING *
    ), servings AS (
        INSERT INTO {Serving._meta.db_table} (
            memory_id, version, reason,
            briefing_id, project_id, agent_id, agent_name, session_id, route, served_at,
            source, from_other_agent, from_other_person
        )
        SELECT memory.id, version, reason,
            b.id, b.project_id, b.agent_id, b.agent_name, b.session_id, b.route, b.created_at,
            CASE WHEN memory.project_id <> b.project_id THEN '{ServedFrom.OTHER_SCOPE}'
                WHEN end_user <> '' THEN '{ServedFrom.END_USER}' ELSE '{ServedFrom.PROJECT}' END,
            source NOT IN ('seed', 'tidy') AND (follows_original OR writer.key <> %s),
            source NOT IN ('seed', 'tidy') AND coalesce(author_id <> b.user_id, false)
        FROM briefing b, unnest(%s::bigint[], %s::text[]) WITH ORDINALITY served (id, reason, place)
        JOIN {Memory._meta.db_table} memory ON memory.id = served.id
        JOIN {Agent._meta.db_table} writer ON writer.id = memory.agent_id
        ORDER BY place FOR KEY SHARE OF memory SKIP LOCKED
    )
    SELECT
"""
# Commit asynchronously, so that a read does not wait for the disk just to log itself.
_ASYNC_COMMIT = "set_config('synchronous_commit', 'off', true)"


def log_serving(
    actor: Actor,
    agent: Agent | None,
    agent_name: str,
    memories: Iterable[Memory],
    *,
    route: Route,
    size: int | None = None,
    reasons: Mapping[Memory, Reason] | None = None,
    file: str = "",
    at: datetime | None = None,
) -> WorkSession | None:
    """Returns the session that it was logged in.

    `size` is the bytes that the agent was given, if that was not the memories' whole text. `at`
    is for what a hook reports later.
    """
    session = None
    served = list(memories)
    if size is None:
        size = sum(len(memory.text.encode()) for memory in served)
    # Inside a write, such as an ask that Thyma answers, the commit must reach the disk.
    is_in_write = connection.in_atomic_block
    with ignore_disk_full(), transaction.atomic() if is_in_write else nullcontext():
        if agent:
            session = (at and ended_session_at(actor, agent, at)) or record_read(actor, agent)
        reader = (agent.pk, agent.name) if agent else (None, agent_name.strip())
        rows(
            _LOG if is_in_write else _LOG + _ASYNC_COMMIT,
            [
                *(actor.project.pk, *reader, actor.user.pk),
                *((session.pk, "") if session else (None, actor.session_key)),
                *(str(route), file, size, at or timezone.now(), name_key(reader[1])),
                array(memory.pk for memory in served),
                [str((reasons or {}).get(memory, "")) for memory in served],
            ],
        )
    return session


def attach_early_reads(agent: Agent) -> None:
    """Reads from before the agent existed have only its name. Call this before that changes."""
    for log in (BriefingLog, Serving):
        unattached = log.objects.filter(project=agent.project_id, agent=None)
        names = unattached.values_list("agent_name", flat=True).distinct()
        own = [name for name in names if name_key(name) == agent.key]
        unattached.filter(agent_name__in=own).update(agent=agent)
