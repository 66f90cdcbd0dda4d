"""Which memories were served to whom, and which never were."""

from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet

from agents.access import name_key
from memories.access import listed
from memories.impact.briefings import logged_in
from memories.impact.period import Period, readable
from memories.models import Memory, Serving, WarningCount
from memories.seeding import seeding
from memories.writes import tidy

# These came from a file that the team already shared, so no agent or person learned them.
_FROM_FILES = (seeding.SOURCE, tidy.SOURCE)


class Use(NamedTuple):
    """One memory, served to one agent of one person."""

    memory_id: int
    reader: str
    times: int
    # Whether another agent wrote it, and whether another person did.
    from_other_agent: bool
    from_other_person: bool

    @property
    def has_crossed(self) -> bool:
        return self.from_other_agent or self.from_other_person


def uses_in(period: Period) -> list[Use]:
    groups = (
        Serving.objects.filter(briefing__in=logged_in(period))
        .values_list("memory", "briefing__agent", "briefing__agent_name", "briefing__user")
        .annotate(times=Count("*"))
    )
    served = [
        (memory_id, reader, user_id, times)
        for memory_id, agent_id, name, user_id, times in groups
        if period.covers(reader := period.reader_name(agent_id, name))
    ]
    memories = readable(period.actor, list({row[0] for row in served}))
    writers = {
        row[0]: row[1:]
        for row in memories.values_list("pk", "agent__key", "author", "source", "follows_original")
    }
    uses = []
    for memory_id, reader, user_id, times in served:
        if memory_id in writers:
            writer, author_id, source, is_copy = writers[memory_id]
            is_lesson = source not in _FROM_FILES
            from_other_agent = is_lesson and (is_copy or writer != name_key(reader))
            from_other_person = is_lesson and author_id not in (None, user_id)
            uses.append(Use(memory_id, reader, times, from_other_agent, from_other_person))
    return uses


def never_used(period: Period) -> QuerySet[Memory]:
    """Live memories that the log has no serving of, and that never made a warning. Oldest first."""
    served = Exists(Serving.objects.filter(memory=OuterRef("pk")))
    warned = Exists(WarningCount.objects.filter(memory=OuterRef("pk")))
    own = listed(period.actor).filter(period.of_agent())
    return own.filter(~served, ~warned).order_by("created_at", "id")
