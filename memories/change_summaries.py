"""What changes wrote: each memory's text as a change left it, whatever it says today."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import BigIntegerField, Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce

from memories.access import audience_of, hidden, managed_by, visible, visible_revisions
from memories.history import contents_of
from memories.journal import Event
from memories.models import Change, Memory, Revision
from memories.models.memory import Content
from projects.access import Actor

# A change to more memories than this is summarised by its count and one sample.
_MAX_READ_IN_FULL = 10


@dataclass(frozen=True)
class Version:
    """One memory, as a change left it."""

    revision: Revision
    # None if that text was purged.
    content: Content | None

    @property
    def memory(self) -> Memory:
        return self.revision.memory

    @property
    def is_current(self) -> bool:
        return self.content == self.memory.content

    @property
    def was_replaced(self) -> bool:
        return self.revision.event == Event.REPLACED


@dataclass(frozen=True)
class Summary:
    change: Change
    # Only the memories that the caller may read.
    count: int
    # One memory that it touched, or the one that it put in the place of `replaced`.
    sample: Version | None
    replaced: Sequence[Version] = ()
    # Whether every memory that it touched has been erased.
    is_erased: bool = False


def summarise(actor: Actor, changes: QuerySet[Change]) -> list[Summary]:
    touched = Revision.objects.filter(managed_by(actor, "memory__"), change=OuterRef("pk"))
    one = Subquery(touched.exclude(memory__in=hidden(actor)).values("pk")[:1])
    listed = list(changes.select_related("user", "agent").annotate(sample=one))
    small = [change.pk for change in listed if change.memory_count <= _MAX_READ_IN_FULL]
    samples = [change.sample for change in listed if change.sample]
    revisions = Revision.objects.filter(
        Q(change__in=small) | Q(pk__in=samples), managed_by(actor, "memory__")
    )
    keys = _latest_with_successors(revisions)
    versions = _versions(actor, {*keys, *filter(None, keys.values())})
    by_change: dict[int, list[Version]] = {change.pk: [] for change in listed}
    for key in keys.keys() & versions.keys():
        by_change[versions[key].revision.change_id].append(versions[key])

    hidden_counts = _hidden_counts(actor, listed)
    summaries = []
    for change in listed:
        own, count = by_change[change.pk], change.memory_count - hidden_counts.get(change.pk, 0)
        replaced = [each for each in own if each.was_replaced]
        successors = {keys[each.revision.pk] for each in replaced}
        survivor = versions.get(successors.pop() or 0) if len(successors) == 1 else None
        if survivor and count == len(replaced) + (survivor in own):
            summaries.append(Summary(change, count, survivor, replaced))
        else:
            sample = min(own, key=lambda each: each.revision.pk, default=None)
            is_erased = not change.sample and count == change.memory_count <= _MAX_READ_IN_FULL
            summaries.append(Summary(change, count, sample, is_erased=is_erased))
    return summaries


def touched_by(actor: Actor, change: Change) -> QuerySet[Memory]:
    return visible(actor).filter(pk__in=change.all_revisions.values("memory")).order_by("id")


def versions_left_by(actor: Actor, change: Change, memory_ids: Sequence[int]) -> dict[int, Version]:
    """By memory. One that was private then, and is shared now, may be missing."""
    revisions = change.all_revisions.filter(memory__in=memory_ids).order_by("memory", "-id")
    versions = _versions(actor, revisions.distinct("memory").values_list("pk", flat=True))
    return {each.memory.pk: each for each in versions.values()}


def _latest_with_successors(revisions: QuerySet[Revision]) -> dict[int, int | None]:
    """Each memory's last revision in each change, and the one that its successor then had."""
    of_successor = Revision.objects.filter(
        memory=OuterRef("successor"), change__lte=OuterRef("change")
    )
    latest = revisions.order_by("change", "memory", "-id").distinct("change", "memory")
    return dict(
        latest.alias(successor=Cast(KT("state__successor_id"), BigIntegerField())).values_list(
            "pk", Subquery(of_successor.order_by("-id").values("pk")[:1])
        )
    )


def _versions(actor: Actor, revision_ids: Iterable[int]) -> dict[int, Version]:
    readable = visible_revisions(actor).filter(pk__in=list(revision_ids))
    revisions = list(readable.select_related("memory__agent").defer("content"))
    contents = contents_of([(each.memory, each.state["content_hash"]) for each in revisions])
    return {
        each.pk: Version(each, content) for each, content in zip(revisions, contents, strict=True)
    }


def _hidden_counts(actor: Actor, changes: Sequence[Change]) -> dict[int, int]:
    if actor.sees_all_end_users and audience_of(actor, None).sees_everything:
        return {}
    rows = (
        Revision.objects.filter(Q(memory__in=hidden(actor)) | ~managed_by(actor, "memory__"))
        .annotate(whole=Coalesce("change__part_of", "change", output_field=BigIntegerField()))
        .filter(whole__in=[change.pk for change in changes])
    )
    return dict(rows.values_list("whole").annotate(Count("memory", distinct=True)))
