"""Which memories were served to whom, and which never were."""

from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from memories.access import from_other_scopes, hidden, listed
from memories.impact.period import Period
from memories.models import Memory, Serving
from memories.models.serving import ServedFrom
from memories.seeding import seeding
from projects.sql import rows

# A memory's key, a reader, and how often it was served to that reader. A plain tuple, since a
# report reads tens of thousands.
Use = tuple[int, str, int]


class Uses(NamedTuple):
    all: list[Use]
    # Only the servings that came from another agent or person, and from another person.
    crossed: list[Use]
    crossed_people: list[Use]


def uses_in(period: Period) -> Uses:
    """Of the memories that the caller may read, but not of end users'."""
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
    # The ORM would take longer to convert the rows than Postgres takes to count them.
    found = rows(*counted.query.sql_with_params())
    return Uses(*([(row[0], row[1], row[n]) for row in found if row[n]] for n in (2, 3, 4)))


def never_used(period: Period) -> QuerySet[Memory]:
    """Live memories that the log has no serving of, oldest first.

    Seeded notes are left out, since a tool that loads their file is not served them on purpose.
    """
    served = Exists(Serving.objects.filter(memory=OuterRef("pk")))
    # A subquery, so that both sides are read from indexes alone.
    seeded = Exists(period.actor.project.memories.filter(pk=OuterRef("pk"), source=seeding.SOURCE))
    own = listed(period.actor).filter(period.of_agent())
    return own.filter(~served, ~seeded).order_by("created_at", "id")
