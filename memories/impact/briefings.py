"""How often agents were briefed, and what that cost in tokens."""

from dataclasses import dataclass
from datetime import date

from django.db.models import Count, Q, Sum
from django.db.models.functions import TruncDate

from memories.impact.period import Period
from memories.models import BriefingLog
from memories.models.serving import Route

# Measured on prompt blocks; see docs/benchmarks.md. Each model has a tokeniser of its own.
BYTES_PER_TOKEN = 3.5
# A hook also calls without a prompt, for pins and mail. That counts only if it added something.
WORTH_COUNTING = ~Q(route=Route.START, size=0)


def estimate_tokens(size: int) -> int:
    return round(size / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Briefings:
    """Those of one agent, on one day, by one route."""

    day: date
    agent: str
    route: str
    count: int
    empty: int
    tokens: int


def briefings_in(period: Period) -> list[Briefings]:
    logged = BriefingLog.objects.filter(
        WORTH_COUNTING, project=period.actor.project, created_at__range=(period.since, period.until)
    )
    groups = period.of_reader(logged).values_list(TruncDate("created_at"), "reader", "route")
    counted = groups.annotate(
        count=Count("*"), empty=Count("size", filter=Q(size=0)), bytes=Sum("size")
    )
    return [
        # A warning costs tokens, but has a count of its own.
        Briefings(day, reader, route, 0, 0, estimate_tokens(size))
        if route == Route.WARNING
        else Briefings(day, reader, route, count, empty, estimate_tokens(size))
        for day, reader, route, count, empty, size in counted
    ]
