"""Which memories were served to whom, and which never were."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from memories.access import from_other_scopes, hidden, listed
from memories.impact.lists import MemoryList
from memories.impact.period import Period
from memories.models import Memory, Revision, Serving
from memories.models.serving import ServedFrom
from memories.seeding import seeding
from projects.sql import rows

# One read of the log gives every figure. It has tens of thousands of rows, which stay in Postgres.
_USES = """
    WITH uses (memory, reader, served, crossed, people) AS ({uses}),
    memories AS (
        SELECT memory, sum(served::int) served, sum(crossed::int) crossed, sum(people::int) people
        FROM uses GROUP BY memory
    )
    SELECT ARRAY(
        SELECT json_build_array(reader, sum(served), count(*) FILTER (WHERE crossed > 0))
        FROM uses GROUP BY reader
    ), {lists}
"""
# How many memories have servings in column `n`, and the first of them with their readers.
_LIST = """
    json_build_array((SELECT count(*) FROM memories WHERE {n} > 0), ARRAY(
        SELECT json_build_array(memory, sum({n}), array_agg(reader ORDER BY {n} DESC, reader))
        FROM uses WHERE {n} > 0 AND memory IN (
            SELECT memory FROM memories WHERE {n} > 0 ORDER BY {n} DESC, memory LIMIT %s
        )
        GROUP BY memory ORDER BY sum({n}) DESC, memory
    ))
"""


@dataclass(frozen=True)
class Uses:
    # For each reader: its servings, and how many memories crossed to it.
    served_to: dict[str, int]
    crossed_to: dict[str, int]
    most_used: MemoryList
    # From another agent or person, and from another person.
    crossed: MemoryList
    crossed_people: MemoryList


def uses_in(period: Period, limit: int) -> Uses:
    """Of the memories that the caller may read, but not of end users'. `limit` cuts the lists."""
    actor = period.actor
    own = Q(source=ServedFrom.PROJECT) & ~Q(memory__in=hidden(actor))
    elsewhere = Q(source=ServedFrom.OTHER_SCOPE) & Q(
        Exists(from_other_scopes(actor).filter(pk=OuterRef("memory")))
    )
    servings = Serving.objects.filter(
        own | elsewhere, project=actor.project, served_at__range=(period.since, period.until)
    )
    pairs = period.of_reader(servings).values_list("memory", F("reader"))
    counted = pairs.annotate(
        times=Count("*"),
        crossed=Count("memory", filter=Q(from_other_agent=True) | Q(from_other_person=True)),
        people=Count("memory", filter=Q(from_other_person=True)),
    )
    uses, params = counted.query.sql_with_params()
    lists = ", ".join(_LIST.format(n=column) for column in ("served", "crossed", "people"))
    ((readers, served, crossed, people),) = rows(
        _USES.format(uses=uses, lists=lists), [*params, limit, limit, limit]
    )
    return Uses(
        served_to={reader: times for reader, times, _ in readers},
        crossed_to={reader: count for reader, _, count in readers},
        most_used=_memory_list(*served, with_readers=False),
        crossed=_memory_list(*crossed, with_readers=True),
        crossed_people=_memory_list(*people, with_readers=True),
    )


def _memory_list(
    count: int, first: list[tuple[int, int, list[str]]], *, with_readers: bool
) -> MemoryList:
    times = {key: times for key, times, _ in first}
    readers = {key: readers for key, _, readers in first if with_readers}
    return MemoryList(list(times), times, readers, full_count=count)


def reworded_since_served(period: Period, memories: Iterable[Memory]) -> set[int]:
    """The keys of those that were served in the period with another text than they have now."""
    edited = {each.pk: each for each in memories if each.version > 1}
    servings = Serving.objects.filter(
        memory=OuterRef("memory"),
        version=OuterRef("version"),
        project=period.actor.project,
        served_at__gte=period.since,
    )
    served = Revision.objects.filter(
        Exists(period.of_reader(servings)),
        memory__in=list(edited),
        version__lt=F("memory__version"),
    )
    texts = served.values_list("memory", "state__content_hash")
    return {key for key, content_hash in texts if content_hash != edited[key].content_hash}


def never_used(period: Period) -> QuerySet[Memory]:
    """Live memories that the log has no serving of, oldest first.

    Seeded notes are left out, since a tool that loads their file is not served them on purpose.
    """
    served = Exists(Serving.objects.filter(memory=OuterRef("pk")))
    # A subquery, so that both sides are read from indexes alone.
    seeded = Exists(period.actor.project.memories.filter(pk=OuterRef("pk"), source=seeding.SOURCE))
    own = listed(period.actor).filter(period.of_agent())
    return own.filter(~served, ~seeded).order_by("created_at", "id")
