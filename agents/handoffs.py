"""What a closed session leaves for whichever agent continues its work."""

import re

from django.db.models import Q

from agents.models import Agent, WorkSession
from projects.access import Actor
from thyma.text.display import age, one_line, shorten

_SHORTEST_PART = 40
_ASKS_TO_CONTINUE = re.compile(
    r"(?i)\bwhere (?:did |have |had )?(?:\w+ ){1,3}(?:left|leave) off\b"
    r"|\bwhere (?:were we|was i|did (?:we|i) stop|(?:we|i|you) stopped)\b"
    r"|\b(?:continue|resume|carry on|pick (?:it )?up|finish)\b[^.?!\n]{0,40}"
    r"\b(?:yesterday|last (?:time|night|week)|(?:last|previous|earlier) (?:session|agent|work))"
    r"|\bwhat (?:were we|was i) (?:doing|working on)\b|\b(?:the|last|latest) hand-?off\b"
)


def handoff_for(actor: Actor, agent: Agent | None, task: str) -> WorkSession | None:
    """If the task asks for it: the latest that this person, or this agent, left."""
    if not _ASKS_TO_CONTINUE.search(task):
        return None
    own = Q(agent=agent) if actor.bound_agent_id else Q(agent=agent) | Q(closed_by=actor.user)
    sessions = WorkSession.objects.filter(own, agent__project=actor.project).exclude(handoff={})
    return sessions.select_related("agent").order_by("-closed_at", "-id").first()


def render_handoff(session: WorkSession, budget: int) -> str:
    """Each part is one line behind our label, so stored text cannot start a heading."""
    label = f"{session}, {age(session.last_active_at)}, by {session.agent}"
    lines = ["## Handoff from the last session", f"- [{label}] {one_line(session.title)}"]
    # The three parts together take at most half of the budget.
    width = max(_SHORTEST_PART, budget // 6)
    lines += [f"- {part.title()}: {shorten(text, width)}" for part, text in session.handoff_parts]
    block = "\n".join(lines)
    return block if len(block) <= budget else ""
