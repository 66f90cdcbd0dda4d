"""The jobs that trash old episodes and expired memories, and empty the trash.

Only expiry, which the writer asked for, goes on while a project is on Free.
"""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memories.access import visible
from memories.journal import BATCH_SIZE, Event, record_job
from memories.models import Action, Memory, MemoryType, Revision, UpkeepPolicy
from memories.pointers import pointed_at
from memories.upkeep.policy import policy_of
from memories.writes.copies import update_copies, with_predecessors
from memories.writes.purge import erase, purge_scope
from memories.writes.remove import KEPT_BY_PRUNING, TRASH_DAYS
from projects.access import Actor, across_end_users
from projects.audit import record_event
from projects.models import Project
from projects.plans.entitlements import Plan, plan_of

SECONDS_PER_RUN = 20


def _round_robin(jobs: list[Iterator[None]]) -> bool:
    """Run one batch per project, round-robin. Returns True if time ran out with work left."""
    deadline = time.monotonic() + SECONDS_PER_RUN
    while jobs and time.monotonic() < deadline:
        jobs = [batches for batches in jobs if next(batches, False) is None]
    return bool(jobs)


def prune_old_episodes() -> bool:
    episodes = Memory.objects.filter(
        project=OuterRef("pk"), type=MemoryType.EPISODIC, deleted_at=None
    )
    oldest = Subquery(episodes.order_by("reinforced_at").values("reinforced_at")[:1])
    projects = Project.with_personal.annotate(oldest=oldest).select_related("upkeep")
    jobs = []
    for project in projects.filter(oldest__isnull=False):
        days = getattr(project, "upkeep", UpkeepPolicy()).retention_days
        if days is not None and timezone.now() - project.oldest > timedelta(days=days):
            jobs.append(_prune_batches(project))
    return _round_robin(jobs)


def count_due(actor: Actor, retention_days: int | None) -> int:
    """How many episodes the next pruning would trash, of those that the caller may read."""
    return (_aged_out(actor.project, retention_days) & visible(across_end_users(actor))).count()


def _aged_out(project: Project, retention_days: int | None) -> QuerySet[Memory]:
    if retention_days is None:
        return Memory.objects.none()
    cutoff = timezone.now() - timedelta(days=retention_days)
    # An undo restores an episode with its old age, and the next run must not prune it again.
    undone = Revision.objects.filter(
        memory=OuterRef("pk"), event=Event.UNDONE, change__created_at__gt=cutoff
    )
    episodes = project.memories.filter(
        ~Exists(undone), type=MemoryType.EPISODIC, deleted_at=None, reinforced_at__lt=cutoff
    )
    kept = Q(*KEPT_BY_PRUNING.values(), _connector=Q.OR)
    return episodes.exclude(kept).exclude(pk__in=pointed_at(project))


def _prune_batches(project: Project) -> Iterator[None]:
    def due() -> QuerySet[Memory]:
        return _aged_out(project, policy_of(project).retention_days).order_by("reinforced_at")

    while plan_of(project) is Plan.PRO and due().exists():
        # One change per batch, so that other writers are blocked only briefly.
        with record_job(project, Action.PRUNE) as journal:
            journal.trash(list(due()[:BATCH_SIZE]))
        yield


def trash_expired_memories() -> bool:
    projects = Project.with_personal.filter(pk__in=_past_expiry().values("project"))
    return _round_robin([_trash_expired(project) for project in projects])


def _past_expiry() -> QuerySet[Memory]:
    return Memory.objects.filter(deleted_at=None, expires_at__lte=timezone.now())


def _trash_expired(project: Project) -> Iterator[None]:
    while (due := _past_expiry().filter(project=project)).exists():
        with record_job(project, Action.EXPIRE) as journal:
            journal.trash(list(due.order_by("expires_at")[:BATCH_SIZE]))
            update_copies(journal)
        yield


def empty_the_trash() -> bool:
    now = timezone.now()
    trash = Memory.objects.filter(project=OuterRef("pk"), deleted_at__isnull=False, successor=None)
    oldest = Subquery(trash.order_by("deleted_at").values("deleted_at")[:1])
    projects = Project.with_personal.annotate(oldest=oldest).prefetch_related("licences")
    jobs = []
    for project in projects.filter(oldest__isnull=False):
        if plan_of(project) is not Plan.PRO:
            paused = {"last_seen_free_at": now}
            UpkeepPolicy.objects.update_or_create(project=project, defaults=paused)
        elif now - project.oldest > timedelta(days=TRASH_DAYS):
            # Without the prefetched licences, so that each batch sees a downgrade.
            jobs.append(_expiry_batches(Project.with_personal.get(pk=project.pk)))
    return _round_robin(jobs)


def _expired(project: Project) -> QuerySet[Memory]:
    cutoff = timezone.now() - timedelta(days=TRASH_DAYS)
    # Expiry pauses on Free, so after an upgrade the trash gets the full period again.
    if (free_at := policy_of(project).last_seen_free_at) and free_at > cutoff:
        return Memory.objects.none()
    return project.memories.filter(deleted_at__lt=cutoff, successor=None)


def _expiry_batches(project: Project) -> Iterator[None]:
    in_use = Memory.objects.filter(original=OuterRef("pk"), follows_original=True, deleted_at=None)
    after = 0
    while plan_of(project) is Plan.PRO:
        due = _expired(project).filter(~Exists(in_use), pk__gt=after).order_by("pk")
        if not due.exists():
            return
        with record_job(project, Action.PURGE) as journal:
            batch = list(due.values_list("pk", flat=True)[:BATCH_SIZE])
            if erasable := _erasable(project, batch):
                erase(journal, purge_scope(erasable))
                count = len(erasable)
                record_event(None, project, "trash.expire", str(journal.change_id), count=count)
        after = max(batch, default=after)
        yield


def _erasable(project: Project, memory_ids: list[int]) -> set[int]:
    """Erasing also erases copies, so skip a memory while any of them is still needed."""
    needed = pointed_at(project)

    def is_safe(roots: set[int]) -> bool:
        erased_ids = purge_scope(roots).erased_ids
        due = _expired(project).filter(pk__in=erased_ids).values_list("pk", flat=True)
        return not erased_ids & needed and erased_ids <= with_predecessors(due)

    def safe_subset(roots: list[int]) -> set[int]:
        if is_safe(set(roots)):
            return set(roots)
        half = len(roots) // 2
        return safe_subset(roots[:half]) | safe_subset(roots[half:]) if half else set()

    return safe_subset([pk for pk in memory_ids if pk not in needed])
