"""Duplicates, conflicts and other problems that were found, and decisions to keep them."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from memories.models import Finding, Memory, Problem
from projects.models import Project

ProblemPair = tuple[str, Memory, Memory]


def written_at(memory: Memory) -> tuple[datetime, int]:
    """A sort key for recency. A repeat counts as a write."""
    return max(memory.updated_at, memory.reinforced_at), memory.pk


def current_findings(project: Project) -> QuerySet[Finding]:
    """Findings whose memories are still live and unchanged, and have the same audience."""
    one_agent = Q(first__agent=F("second__agent"), first__private=F("second__private"))
    # One condition for both: after a wipe and an import, Postgres still takes live memories to be
    # rare, and with a condition for each it would begin by pairing all of them.
    deleted_at = Coalesce("first__deleted_at", "second__deleted_at")
    return project.findings.alias(either_deleted_at=deleted_at).filter(
        one_agent | Q(first__private=False, second__private=False),
        either_deleted_at=None,
        first__content_hash=F("first_hash"),
        second__content_hash=F("second_hash"),
    )


def open_findings(project: Project) -> QuerySet[Finding]:
    return current_findings(project).filter(kept_at=None)


def own_conflicts(project: Project) -> QuerySet[Finding]:
    """Conflicts within one agent's memories, which that agent can resolve by itself."""
    return open_findings(project).filter(problem=Problem.CONFLICT, first__agent=F("second__agent"))


def kept_pairs(project: Project) -> set[frozenset[int]]:
    """The primary keys of each pair, or single memory, that somebody chose to keep."""
    kept = current_findings(project).exclude(kept_at=None)
    return set(map(frozenset, kept.values_list("first", "second")))


def _rows(found: Iterable[ProblemPair], kept_at: datetime | None) -> list[Finding]:
    rows = []
    for problem, *memories in found:
        first, second = sorted(memories, key=lambda memory: memory.pk)
        rows.append(
            Finding(
                project_id=first.project_id,
                problem=problem,
                first=first,
                second=second,
                first_hash=first.content_hash,
                second_hash=second.content_hash,
                kept_at=kept_at,
            )
        )
    return rows


def add_findings(found: Iterable[ProblemPair]) -> None:
    Finding.objects.bulk_create(_rows(found, None), ignore_conflicts=True, batch_size=1000)


def mark_kept(found: Iterable[ProblemPair]) -> None:
    Finding.objects.bulk_create(
        _rows(found, timezone.now()),
        update_conflicts=True,
        unique_fields=["first", "second", "first_hash", "second_hash"],
        update_fields=["kept_at"],
        batch_size=1000,
    )
