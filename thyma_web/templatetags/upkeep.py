"""Template tags for upkeep: an agent's compaction notices, and decisions in Review."""

from typing import Any

from django import template

from agents.models import Agent
from inbox.models import RequestKind
from inbox.requests import pending_request
from memories.models import NoticeKind
from memories.upkeep.compaction_notices import headline, notices_for
from thyma_web.views.shown import fingerprint

register = template.Library()
register.filter(fingerprint)


@register.inclusion_tag("upkeep/notices.html", takes_context=True)
def agent_notices(context: template.Context, agent: Agent) -> dict[str, Any]:
    due = notices_for(context["actor"], agent)
    return {
        **{name: context[name] for name in ("actor", "project", "frame")},
        "agent": agent,
        "headlines": [headline(notice.kind, notice.count) for notice in due],
        "has_many_episodes": any(notice.kind == NoticeKind.EPISODES for notice in due),
        "asked": pending_request(agent, RequestKind.COMPACT),
    }
