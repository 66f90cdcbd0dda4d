"""What was seen to follow: changed commands, solved failures, feedback and smaller files."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count

from agents.files import recent_files
from agents.models import MemoryFile
from memories.access import hidden, managed_by
from memories.experience.failures import failures_of
from memories.impact.briefings import estimate_tokens
from memories.impact.period import Period
from memories.models import Revision, WarningLog
from thyma.shared.text.feedback import Verdict


class Warnings(NamedTuple):
    """Those of one rule, term or memory, to one agent, that went the same way."""

    # A rule's ID, a memory's ID, or a vocabulary's preferred term.
    name: str
    memory_id: int | None
    agent: str | None
    denied: bool
    changed_command: bool
    times: int


def warnings_in(period: Period) -> list[Warnings]:
    given = WarningLog.objects.filter(
        period.of_agent(), warning__project=period.actor.project, created_at__gte=period.since
    ).exclude(warning__memory__in=hidden(period.actor))
    groups = given.values_list(
        "warning__name", "warning__memory", "agent__name", "denied", "changed_command"
    )
    return [Warnings(*row) for row in groups.annotate(times=Count("*"))]


@dataclass(frozen=True)
class SolvedFailures:
    """The primary keys of their episodes, the most recently solved first."""

    not_recurred: list[int]
    recurred: list[int]

    @property
    def count(self) -> int:
        return len(self.not_recurred) + len(self.recurred)


def failures_solved_in(period: Period) -> SolvedFailures:
    solved = failures_of(period.actor).filter(
        period.of_agent("memory__agent"), solved_at__gte=period.since
    )
    found = list(solved.order_by("-solved_at").values_list("memory", "solved_at", "last_failed_at"))
    return SolvedFailures(
        not_recurred=[key for key, at, failed_at in found if at and failed_at <= at],
        recurred=[key for key, at, failed_at in found if at and failed_at > at],
    )


def feedback_in(period: Period) -> dict[Verdict, Counter[int]]:
    """How often each memory got each verdict, without what was undone or only said again."""
    actor = period.actor
    changes = actor.project.changes.filter(
        period.of_agent(),
        action__in=[verdict.value for verdict in Verdict],
        created_at__gte=period.since,
        undone_by=None,
    )
    # A change's later revisions are of memories with the same text.
    rated = Revision.objects.filter(change__in=changes).order_by("change", "id").distinct("change")
    readable = rated.filter(managed_by(actor, "memory__")).exclude(memory__in=hidden(actor))
    said_by = ("change__user", "change__agent", "change__session", "change__created_at__date")
    votes = set(readable.values_list("change__action", "memory", *said_by))
    return {
        verdict: Counter(key for action, key, *_ in votes if action == verdict)
        for verdict in Verdict
    }


@dataclass(frozen=True)
class TidiedFile:
    file: MemoryFile
    agents: list[str]
    tokens_saved: int


def tidied_files(period: Period) -> list[TidiedFile]:
    """The largest saving first. A tracked file counts once, however many worktrees have it."""
    files = (
        recent_files(period.actor)
        .filter(period.of_agent("agents"), bytes_saved__gt=0)
        .exclude(agents=None)
    )
    distinct: dict[object, TidiedFile] = {}
    for file in files.prefetch_related("agents").order_by("-bytes_saved", "id"):
        key = file.path.removeprefix(file.worktree) if file.tracked else file.pk
        tidied = distinct.setdefault(key, TidiedFile(file, [], estimate_tokens(file.bytes_saved)))
        tidied.agents.extend(sorted({*map(str, file.agents.all())} - {*tidied.agents}))
    return list(distinct.values())
