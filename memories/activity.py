"""Activity reports: changes, writes per day, what sessions learned, and who was served what."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Case, Count, Max, Q, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from agents.access import find_own_agent, name_key
from agents.models import WorkSession
from memories.access import hidden, live
from memories.models import Change, Memory
from memories.models.serving import ServedFrom
from memories.queries import LEARNING_EVENTS
from projects.access import Actor
from projects.sql import rows

# Counting stops here, since a session can be huge. Larger counts show as "more than".
MAX_LESSONS_COUNTED = 100

# One index range scan per day is much cheaper than computing each row's date.
_WRITTEN_BY_DAY = """
    SELECT start, counts.*
    FROM unnest(%s::timestamptz[], %s::timestamptz[]) span (start, stop), LATERAL (
        SELECT agent, type, count(*) FROM ({}) memory
        WHERE created_at >= coalesce(start, '-infinity') AND created_at < coalesce(stop, 'infinity')
        GROUP BY agent, type
    ) counts
"""
# Like `queries.learned_in`, but without the joins, which would read a whole session before LIMIT.
_LESSONS = """
    SELECT id, ARRAY(
        SELECT memory_id FROM memories_revision
        WHERE change_id = ANY(ARRAY(SELECT id FROM memories_change WHERE session_id = session.id))
        AND event = ANY(%s) AND memory_id <> ALL(%s::bigint[]) AND session.agent_id = (
            SELECT agent_id FROM memories_memory
            WHERE id = memory_id AND deleted_at IS NULL AND end_user = ''
        )
        LIMIT %s
    ) FROM agents_worksession session WHERE id = ANY(%s)
"""


@dataclass(frozen=True)
class Reader:
    agent: str
    times: int
    last: datetime


@dataclass(frozen=True)
class Written:
    """Counts of live memories by type: for each agent, and for each recent UTC day in order."""

    by_agent: dict[int, Counter[str]]
    by_day: dict[date, Counter[str]]


@dataclass(frozen=True)
class Lessons:
    session: WorkSession
    first: list[Memory]
    count: int


def readers_of(memory: Memory) -> list[Reader]:
    """A reader in another project goes by that project's name, which hides its agents."""
    by_name = memory.servings.values_list(
        Case(
            When(source=ServedFrom.OTHER_SCOPE, then="project__name"),
            default=Coalesce("agent__name", "agent_name"),
        )
    )
    counted = by_name.annotate(times=Count("*"), last=Max("served_at")).order_by("-times")
    return [Reader(*row) for row in counted]


def count_written(actor: Actor, days: int) -> Written:
    """One pass over the live memories, since a project may have very many."""
    today = datetime.combine(timezone.now().date(), time.min, UTC)
    starts = [today - timedelta(days=back) for back in reversed(range(days))]
    memories, values = live(actor).values("created_at", "agent", "type").query.sql_with_params()
    # The first span is all time before the first day.
    spans = [[None, *starts], [*starts, None]]
    written = Written(defaultdict(Counter), {start.date(): Counter() for start in starts})
    for start, agent_id, kind, count in rows(_WRITTEN_BY_DAY.format(memories), [*spans, *values]):
        written.by_agent[agent_id][kind] += count
        if start:
            written.by_day[start.date()][kind] += count
    return written


def lessons_of(actor: Actor, sessions: Sequence[WorkSession], shown: int) -> list[Lessons]:
    hidden_rows = hidden(actor).filter(agent__in={session.agent_id for session in sessions})
    found = rows(
        _LESSONS,
        [
            list(LEARNING_EVENTS),
            list(hidden_rows.values_list("pk", flat=True)),
            MAX_LESSONS_COUNTED + 1,
            [session.pk for session in sessions],
        ],
    )
    learned = {pk: sorted(set(keys)) for pk, keys in found}
    memories = live(actor).in_bulk([key for keys in learned.values() for key in keys[:shown]])
    return [
        Lessons(
            session,
            [memories[key] for key in learned[session.pk][:shown] if key in memories],
            len(learned[session.pk]),
        )
        for session in sessions
    ]


def last_write_in_session(actor: Actor, name: str) -> datetime | None:
    # MCP over HTTP sends no session key.
    agent = find_own_agent(actor, name)
    by_agent = Q(project=actor.project, agent=agent)
    if actor.personal_project:
        by_agent |= Q(project=actor.personal_project, agent__key=name_key(name.strip()))
    changes = Change.objects.filter(by_agent, session__key__in=(actor.session_key, ""))
    return changes.order_by("-id").values_list("created_at", flat=True).first()
