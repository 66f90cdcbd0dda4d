"""The log of which memory was served to which agent."""

from collections.abc import Iterable
from contextlib import nullcontext

from django.db import connection, transaction

from agents.models import Agent
from agents.sessions import record_read
from memories.models import Memory, Serving
from projects.access import Actor
from projects.outages import ignore_disk_full
from projects.sql import array, rows

# A memory of another scope is logged under this project's name alone, so that neither side's
# pages learn about the other's agents, sessions or memories.
_LOG_SERVING = f"""
    INSERT INTO {Serving._meta.db_table}
        (memory_id, version, agent_id, session_id, agent_name, route, served_at)
    SELECT id, version,
        CASE WHEN project_id = reader.project THEN reader.agent END,
        CASE WHEN project_id = reader.project THEN reader.session END,
        CASE WHEN project_id = reader.project THEN reader.name ELSE reader.project_name END,
        %s, now()
    FROM {Memory._meta.db_table} memory, (VALUES (%s::bigint, %s, %s::bigint, %s, %s::bigint))
        reader (project, project_name, agent, name, session)
    WHERE id = ANY(%s::bigint[]) FOR KEY SHARE OF memory SKIP LOCKED
"""
# Commit asynchronously, so that a read does not wait for the disk just to log itself.
_ASYNC_COMMIT = "RETURNING set_config('synchronous_commit', 'off', true)"


def log_serving(
    actor: Actor, agent: Agent | None, agent_name: str, memories: Iterable[Memory], *, route: str
) -> None:
    # Inside a write, such as an ask that Thyma answers, the commit must reach the disk.
    is_in_write = connection.in_atomic_block
    sql = _LOG_SERVING if is_in_write else _LOG_SERVING + _ASYNC_COMMIT
    with ignore_disk_full(), transaction.atomic() if is_in_write else nullcontext():
        session = record_read(actor, agent) if agent else None
        # INSERT ... SELECT skips a memory that was purged meanwhile, instead of failing.
        if memory_ids := [memory.pk for memory in memories]:
            project = (actor.project.pk, actor.project.name)
            reader = (agent.pk, agent.name) if agent else (None, agent_name.strip())
            session_id = session.pk if session else None
            rows(sql, [route, *project, *reader, session_id, array(memory_ids)])
