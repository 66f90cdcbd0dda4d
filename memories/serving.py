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

_LOG_SERVING = f"""
    INSERT INTO {Serving._meta.db_table}
        (memory_id, version, agent_id, agent_name, session_id, route, served_at)
    SELECT id, version, %s, %s, %s, %s, now() FROM {Memory._meta.db_table}
    WHERE id = ANY(%s::bigint[]) FOR KEY SHARE SKIP LOCKED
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
            reader = (agent.pk, agent.name) if agent else (None, agent_name.strip())
            session_id = session.pk if session else None
            rows(sql, [*reader, session_id, route, array(memory_ids)])
