"""Which memories were served to whom, and which never were."""

from collections import Counter

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from memories.access import from_other_scopes, hidden, listed
from memories.impact.period import Period
from memories.models import Memory, Serving
from memories.models.serving import ServedFrom
from memories.seeding import seeding

CROSSINGS = {
    "crossed": Q(from_other_agent=True) | Q(from_other_person=True),
    "crossed_people": Q(from_other_person=True),
}


def servings_in(period: Period) -> QuerySet[Serving]:
    """Of the memories that the caller may read, but not of end users'. Each has its `reader`."""
    actor = period.actor
    own = Q(source=ServedFrom.PROJECT) & ~Q(memory__in=hidden(actor))
    elsewhere = Q(source=ServedFrom.OTHER_SCOPE) & Q(
        Exists(from_other_scopes(actor).filter(pk=OuterRef("memory")))
    )
    servings = Serving.objects.filter(
        own | elsewhere, project=actor.project, served_at__range=(period.since, period.until)
    )
    return period.of_reader(servings)


def times_served(servings: QuerySet[Serving]) -> dict[str, Counter[int]]:
    """For "most_used" and each of CROSSINGS: the count for each memory. It reads the log once."""
    counts = {"most_used": Count("*")}
    counts |= {name: Count("memory", filter=crossing) for name, crossing in CROSSINGS.items()}
    rows = sorted(servings.values_list("memory").annotate(**counts))
    return {
        name: Counter({row[0]: row[column] for row in rows if row[column]})
        for column, name in enumerate(counts, 1)
    }


def never_used(period: Period) -> QuerySet[Memory]:
    """Live memories that the log has no serving of, oldest first.

    Seeded notes are left out, since a tool that loads their file is not served them on purpose.
    """
    served = Exists(Serving.objects.filter(memory=OuterRef("pk")))
    # A subquery, so that both sides are read from indexes alone.
    seeded = Exists(period.actor.project.memories.filter(pk=OuterRef("pk"), source=seeding.SOURCE))
    own = listed(period.actor).filter(period.of_agent())
    return own.filter(~served, ~seeded).order_by("created_at", "id")
