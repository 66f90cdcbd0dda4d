"""How often agents were briefed, and what that cost in tokens."""

from dataclasses import dataclass
from datetime import date

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from memories.impact.period import Period
from memories.models import BriefingLog
from memories.models.serving import Route

# The usual rule of thumb. Each model has a tokeniser of its own, so every figure is an estimate.
BYTES_PER_TOKEN = 4
# A hook also calls without a prompt, for pins and mail. That counts only if it added something.
WORTH_COUNTING = ~Q(route=Route.START, size=0)


def estimate_tokens(size: int) -> int:
    return round(size / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Briefings:
    """Those of one agent, on one day, by one route."""

    day: date
    agent: str
    route: Route
    count: int
    empty: int
    tokens: int


def logged_in(period: Period) -> QuerySet[BriefingLog]:
    return BriefingLog.objects.filter(
        project=period.actor.project, created_at__range=(period.since, period.until)
    )


def briefings_in(period: Period) -> list[Briefings]:
    groups = (
        logged_in(period)
        .filter(WORTH_COUNTING)
        .values_list(TruncDate("created_at"), "agent", "agent_name", "route")
        .annotate(count=Count("*"), empty=Count("size", filter=Q(size=0)), bytes=Sum("size"))
    )
    return [
        Briefings(day, reader, Route(route), count, empty, estimate_tokens(size))
        for day, agent_id, name, route, count, empty, size in groups
        if period.covers(reader := period.reader_name(agent_id, name))
    ]
