"""What a hook tells an agent unasked: less than `context` would, and nothing twice."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from agents.access import find_agent, find_own_agent
from agents.models import Agent, WorkSession
from agents.roster import current_name, ensure_agent
from agents.sessions import sessions_of
from inbox.notices import notice_lines
from memories.recall import Context, choose_context, log_serving
from memories.upkeep import telling
from projects.access import Actor
from thyma.text.redaction import redact_id

RECENT_SESSIONS = 3


@dataclass(frozen=True)
class HookBriefing:
    agent: Agent | None
    context: Context
    sessions: list[WorkSession]
    mail: list[str]
    notices: list[str]


def arrive(actor: Actor, name: str, tool: str, *, follow_rename: bool) -> str:
    """An agent exists from its first hook. Returns its name, which a person may have changed."""
    if follow_rename and find_agent(actor, name) is None:
        name = current_name(actor, name)
    agent = find_own_agent(actor, name)
    tool = redact_id(tool)
    if actor.can_write and (agent is None or agent.tool != tool):
        agent = agent or ensure_agent(actor, name)
        Agent.objects.filter(pk=agent.pk).update(tool=tool)
    return agent.name if agent else name


def last_write_in_session(actor: Actor, name: str) -> datetime | None:
    # MCP over HTTP names no session.
    changes = actor.project.changes.filter(
        agent=find_own_agent(actor, name), session__key__in=(actor.session_key, "")
    )
    return changes.order_by("-id").values_list("created_at", flat=True).first()


def brief_unasked(
    actor: Actor,
    name: str,
    prompt: str,
    *,
    is_starting: bool,
    known: Collection[str],
    limit: int,
    budget_bytes: int,
) -> HookBriefing:
    choose = partial(choose_context, actor, name, prompt, limit=limit, unasked=True, known=known)
    budget = budget_bytes
    # Tools cap a hook's output in bytes or tokens, of which other scripts take more than English.
    while (size := len((context := choose(budget=budget)).prompt_block.encode())) > budget_bytes:
        budget = len(context.prompt_block) * budget_bytes // size
    agent = context.agent
    notices = telling.notice_lines(actor, agent, name, advise=is_starting)
    log_serving(actor, agent, name, context.served, route="hook")
    sessions = []
    if agent and is_starting:
        sessions = list(sessions_of(actor, agent).exclude(title="")[:RECENT_SESSIONS])
    return HookBriefing(
        agent=agent,
        context=context,
        sessions=sessions,
        mail=notice_lines(actor, agent),
        notices=notices,
    )
