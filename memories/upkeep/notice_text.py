"""The change and compaction notices that an agent gets before a task."""

from agents.models import Agent, WorkSession
from memories.access import hidden, hides_memories_of
from memories.models import ChangeNotice, Notice, NoticeKind
from memories.models.serving import Route
from memories.serving import log_serving
from memories.upkeep import change_notices, compaction_notices
from projects.access import Actor
from projects.plans.entitlements import Plan, plan_of
from projects.sql import rows

_CHANGED = "changed"
# Raw SQL, because every briefing runs it. `change_notice_lines` then filters by session.
_PENDING = f"""
    SELECT kind, count, cleared_by_id IS NOT NULL FROM {Notice._meta.db_table}
    WHERE agent_id = %s AND (is_due OR cleared_by_id IS NOT NULL)
    UNION ALL SELECT '{_CHANGED}', 0, false WHERE EXISTS (
        SELECT FROM {ChangeNotice._meta.db_table}
        LEFT JOIN {WorkSession._meta.db_table} session ON session.id = session_id
        WHERE project_id = %s AND (reader = %s OR session.agent_id = %s)
    )
"""


def notice_lines(
    actor: Actor, agent: Agent | None, agent_name: str, *, deliver: bool = True, advise: bool = True
) -> list[str]:
    """The notices for an agent. It takes one query if there are none.

    Without `deliver`, they stay pending. Without `advise`, only change notices are returned, for a
    caller that has already shown the compaction notices.
    """
    pending = _pending(actor, agent, agent_name)
    lines: list[str] = []
    if any(kind == _CHANGED for kind, _, _ in pending):
        lines, quoted = change_notices.change_notice_lines(
            actor, agent, agent_name, deliver=deliver
        )
        if deliver and quoted:
            # Log it as served, so that a further change also causes a notice.
            size = len("\n".join(lines).encode())
            log_serving(actor, agent, agent_name, quoted, route=Route.NOTICE, size=size)
    # Every notice below advises a write.
    if agent is None or not (advise and actor.can_write):
        return lines
    if deliver and any(is_rewriting for _, _, is_rewriting in pending):
        lines += compaction_notices.end_rewriting(actor.project, agent)
        pending = _pending(actor, agent, agent_name)
    due = {kind: count for kind, count, is_rewriting in pending if count and not is_rewriting}
    is_pro = bool(due) and plan_of(actor.project) is Plan.PRO
    if due and hides_memories_of(actor, agent):
        for kind in due:
            due[kind] -= compaction_notices.hidden_count(hidden(actor, agent), agent, kind)
    for kind in NoticeKind.values:
        if due.get(kind, 0) > 0:
            lines += compaction_notices.describe(agent, kind, due[kind], is_pro=is_pro)
    return lines


def _pending(actor: Actor, agent: Agent | None, agent_name: str) -> list[tuple[str, int, bool]]:
    reader, agent_id = change_notices.reader_key(agent, agent_name), agent.pk if agent else 0
    return rows(_PENDING, [agent_id, actor.project.pk, reader, agent_id])
