"""Handoffs: the notes that a closed session leaves for the agent that continues its work."""

import re

from django.db.models import Q

from agents.models import Agent, WorkSession
from projects.access import Actor
from thyma.shared.text.display import age, one_line, shorten

_MIN_PART_WIDTH = 40
_MAX_LATER = 3
_ASKS_TO_CONTINUE = re.compile(
    r"(?i)\bwhere (?:did |have |had )?(?!it |they )(?:\w+ ){1,3}(?:left|leave) off\b"
    r"|\bwhere (?:were we|was i|did (?:we|i) stop|(?:we|i|you) stopped)\b"
    r"|\b(?:continue|resume|carry on|pick (?:it )?up|finish)\b[^.?!\n]{0,40}"
    r"\b(?:yesterday|last (?:time|night|week)|(?:last|previous|earlier) (?:session|agent|work))"
    r"|\bwhat (?:were we|was i) (?:doing|working on)\b|\b(?:the|last|latest) hand-?off\b"
)


def handoff_for(actor: Actor, agent: Agent | None, task: str, budget: int) -> str:
    """The latest handoff by this user or agent, if the task asks to continue earlier work."""
    if not _ASKS_TO_CONTINUE.search(task):
        return ""
    own = Q(agent=agent) if actor.bound_agent_id else Q(agent=agent) | Q(closed_by=actor.user)
    titled = WorkSession.objects.filter(own, agent__project=actor.project).exclude(title="")
    sessions = titled.select_related("agent").order_by("-closed_at", "-id")
    if not (session := sessions.exclude(handoff={}).first()):
        return ""
    # Each part is one line after our own label, so stored text cannot start a heading.
    lines = ["## The latest handoff", f"- {_session_line(session)}"]
    # The three parts together take at most half of the budget.
    width = max(_MIN_PART_WIDTH, budget // 6)
    lines += [f"- {part.title()}: {shorten(text, width)}" for part, text in session.handoff_parts]
    # A later session may have finished that work.
    later = sessions.filter(closed_at__gt=session.closed_at)[:_MAX_LATER]
    lines += [f"- Since then: {_session_line(each)}" for each in later]
    block = "\n".join(lines)
    return block if len(block) <= budget else ""


def _session_line(session: WorkSession) -> str:
    return (
        f"[{session}, {age(session.last_active_at)}, by {session.agent}] {one_line(session.title)}"
    )
