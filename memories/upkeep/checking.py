"""The background job that checks new writes for duplicates and conflicts, and updates notices."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from itertools import takewhile

from django.db import transaction
from django.db.models import F, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memories.journal import Event
from memories.models import Change, Memory, MemoryType, Revision, UpkeepPolicy
from memories.search import model_files
from memories.search.embedder import Embedder, release_freed_memory
from memories.search.model_files import ModelUnavailable
from memories.similarity.batch import find_pairs, lacks_embedding
from memories.upkeep.compaction_notices import recount
from memories.upkeep.findings import add_findings
from memories.upkeep.policy import policy_of
from projects.models import Project
from projects.sql import array, rows

COMPARED_TYPES = (MemoryType.SEMANTIC, MemoryType.PROCEDURAL)
BATCH = 500
# A small share of the job's interval, so that the machine stays usable after a bulk import.
_SECONDS_COMPARING = 2
_RECOUNT_EVERY = timedelta(hours=1)
# A memory that still has no embedding after this long is compared by its terms.
_WAIT_FOR_VECTORS = timedelta(minutes=10)
# It skips memories that are being erased: to wait for one while holding another could deadlock.
_LOCK_REMAINING = f"""
    SELECT id FROM {Memory._meta.db_table} WHERE id = ANY(%s::bigint[]) FOR KEY SHARE SKIP LOCKED
"""


def check_stores(seconds_comparing: float = _SECONDS_COMPARING) -> None:
    """Check each project that has unchecked changes, or has not been recounted for an hour."""
    latest = Change.objects.filter(project=OuterRef("pk")).order_by("-id").values("id")[:1]
    due = Project.objects.annotate(latest_change=Subquery(latest)).filter(
        Q(upkeep__checked_at=None)
        | Q(upkeep__checked_at__lt=timezone.now() - _RECOUNT_EVERY)
        | Q(upkeep__checked_change__lt=F("latest_change")),
        latest_change__isnull=False,
    )
    # Not the cached instance, so that the worker frees the RAM when the run ends.
    model = cache(_load_model)
    deadline = time.monotonic() + seconds_comparing
    failure = None
    # Whichever project has waited longest comes first, so that a large one starves no other.
    for project in due.order_by(F("upkeep__checked_at").asc(nulls_first=True), "-id"):
        try:
            check_store(project, model, deadline)
        except Exception as error:  # One project's error must not block the others.
            if Project.objects.filter(pk=project.pk).exists():  # It may have been deleted.
                failure = error
    if model.cache_info().currsize:
        model.cache_clear()
        release_freed_memory()
    if failure:
        raise failure


def check_store(project: Project, model: Callable[[], Embedder | None], deadline: float) -> None:
    """Comparing stops at the deadline and resumes in the next run. The recount always runs."""
    policy = policy_of(project)
    latest = project.changes.aggregate(latest=Max("id", default=0))["latest"]
    while time.monotonic() < deadline:
        policy.checked_at = timezone.now()
        revisions = _uncompared(policy)
        if not revisions:
            policy.checked_change = latest
        if not (ready := _ready(revisions)):
            break
        _compare(policy, ready, model())
    recount(project)
    policy.save(update_fields=["checked_change", "checked_at"])


def _load_model() -> Embedder | None:
    files = model_files.find_configured()
    try:
        return Embedder(files) if files else None
    except ModelUnavailable:
        return None


def _compared(project_id: int) -> QuerySet[Memory]:
    return Memory.objects.filter(
        project=project_id, end_user="", deleted_at=None, type__in=COMPARED_TYPES
    )


def _uncompared(policy: UpkeepPolicy) -> list[Revision]:
    revisions = Revision.objects.filter(
        change__project=policy.project_id,
        change__gt=policy.checked_change,
        pk__gt=policy.compared_revision,
        memory__type__in=COMPARED_TYPES,
        memory__end_user="",
        memory__deleted_at=None,
    )
    revisions = revisions.exclude(event=Event.REPEATED).select_related("memory", "change")
    return list(revisions.order_by("id")[:BATCH])


def _ready(revisions: list[Revision]) -> list[Revision]:
    """The revisions before the first one that is still waiting for its embedding."""
    if files := model_files.find_configured():
        lately = timezone.now() - _WAIT_FOR_VECTORS
        recent = [each.memory_id for each in revisions if each.change.created_at > lately]
        waiting = Memory.objects.filter(lacks_embedding(files.label), pk__in=recent)
        keys = set(waiting.values_list("pk", flat=True))
        return list(takewhile(lambda revision: revision.memory_id not in keys, revisions))
    return revisions


def _compare(policy: UpkeepPolicy, revisions: list[Revision], model: Embedder | None) -> None:
    subjects = list({revision.memory for revision in revisions})
    pairs = find_pairs(subjects, _compared(policy.project_id), model)
    policy.compared_revision = revisions[-1].pk
    keys = {memory.pk for pair in pairs for memory in (pair.older, pair.newer)}
    with transaction.atomic():
        remaining = {key for (key,) in rows(_LOCK_REMAINING, [array(keys)])}
        add_findings(
            (pair.relation, pair.older, pair.newer)
            for pair in pairs
            if {pair.older.pk, pair.newer.pk} <= remaining
        )
        policy.save(update_fields=["compared_revision"])
