"""Erasing a memory permanently, with every copy of its content that Thyma made."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from agents.files import erase_excerpts
from memories.access import access_memory, trashed, visible, visible_revisions
from memories.experience.models import CORRECTION
from memories.journal import Journal, record
from memories.models import Action, Failure, Memory, Revision
from memories.pointers import files_pointing_at, files_pointing_at_any
from memories.upkeep.change_notices import queue_change_notices
from memories.writes.copies import with_predecessors
from memories.writes.late import content_identifier, record_purged
from projects.access import Actor
from projects.audit import record_event
from projects.cascade import delete_cascading
from projects.prepared import among
from thyma.shared.guard.corrections import Correction

# Other memories are searched for the last few versions of the text. Short texts would match by
# chance.
_VERSIONS_SEARCHED = 5
_MIN_SEARCHED_LENGTH = 12


@dataclass(frozen=True)
class Purged:
    ids: list[str]
    # Other memories that contain the text, now or in their history. They are reported, not erased.
    same_text: list[str]
    # The names of the memory files whose pointers this leaves dangling.
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PurgeScope:
    """Everything affected by erasing some memories."""

    # The memories themselves, and all that they replaced.
    lineage: set[int]
    # Every content hash that those have had.
    content_hashes: set[str]
    copies: set[int]
    erased_ids: set[int]


def purge_memory(actor: Actor, memory_id: str, *, dry_run: bool = False) -> Purged:
    actor.require_person("purge")
    with record(actor, Action.PURGE) as journal:
        memory = access_memory(actor, memory_id)
        actor.require_may_change(memory.end_user)
        scope = purge_scope({memory.pk})
        erased = visible(actor).filter(pk__in=scope.erased_ids)
        others = _others_containing(actor, scope)
        purged = Purged(
            ids=list(erased.order_by("id").values_list("public_id", flat=True)),
            same_text=list(others.order_by("id").values_list("public_id", flat=True)),
            files=files_pointing_at(memory),
        )
        if not dry_run:
            record_purged(actor.project, _identifiers(scope, memory.end_user))
            erase(journal, scope)
            record_event(actor, actor.project, "memory.purge", memory.public_id, ids=purged.ids)
    return purged


def purge_trashed(actor: Actor, chosen: QuerySet[Memory], *, dry_run: bool = False) -> Purged:
    """Purge those of the memories that are still in the trash, as one change."""
    actor.require_person("purge")
    with record(actor, Action.PURGE) as journal:
        keys_by_end_user = defaultdict(set)
        found = trashed(actor).filter(pk__in=chosen.values("pk"))
        for key, end_user in found.values_list("pk", "end_user"):
            actor.require_may_change(end_user)
            keys_by_end_user[end_user].add(key)
        scope = purge_scope(set().union(*keys_by_end_user.values()))
        erased = visible(actor).filter(among("pk", scope.erased_ids)).order_by("id")
        purged = Purged(
            ids=list(erased.values_list("public_id", flat=True)),
            same_text=[],
            files=files_pointing_at_any(actor.project, scope.lineage),
        )
        if purged.ids and not dry_run:
            for end_user, keys in keys_by_end_user.items():
                own = purge_scope(keys) if len(keys_by_end_user) > 1 else scope
                record_purged(actor.project, _identifiers(own, end_user))
            erase(journal, scope)
            record_event(actor, actor.project, "memory.purge", "from the trash", ids=purged.ids)
    return purged


def _identifiers(scope: PurgeScope, end_user: str) -> Iterator[str]:
    """The values that identify this content in a write still queued on another machine."""
    yield from (content_identifier(end_user, each) for each in scope.content_hashes)
    failures = Failure.objects.filter(among("memory", scope.erased_ids))
    yield from failures.values_list("key", flat=True)
    for rule in Memory.objects.filter(among("pk", scope.erased_ids), source=CORRECTION):
        if correction := Correction.from_rule(rule.body, rule.tags):
            yield correction.summary.casefold()


def _others_containing(actor: Actor, scope: PurgeScope) -> QuerySet[Memory]:
    latest = (
        _content_revisions(scope.lineage).order_by("-id").values_list("content__body", flat=True)
    )
    in_history, in_use = (
        Q(state__content_hash__in=scope.content_hashes),
        Q(content_hash__in=scope.content_hashes),
    )
    for body in latest[:_VERSIONS_SEARCHED]:
        if isinstance(body, str) and len(body) >= _MIN_SEARCHED_LENGTH:
            in_history |= Q(body__contains=body)
            in_use |= Q(body__contains=body)
    revisions = (
        visible_revisions(actor)
        .alias(body=Cast(KT("content__body"), TextField()))
        .filter(in_history, memory__project=actor.project, content__has_key="body")
        .exclude(memory__in=scope.copies, state__content_hash__in=scope.content_hashes)
    )
    containing = in_use | Q(pk__in=revisions.values("memory"))
    return visible(actor).filter(containing).exclude(pk__in=scope.erased_ids)


def _content_revisions(memory_ids: set[int]) -> QuerySet[Revision]:
    return Revision.objects.filter(among("memory", memory_ids), content__isnull=False)


def purge_scope(memory_ids: set[int]) -> PurgeScope:
    lineage = with_predecessors(memory_ids)
    content_hashes = set(
        _content_revisions(lineage).values_list(KT("state__content_hash"), flat=True)
    )
    copies = _copies_of(lineage)
    hashes = Memory.objects.filter(among("pk", copies)).values_list("pk", "content_hash")
    erased_ids = lineage | with_predecessors(pk for pk, each in hashes if each in content_hashes)
    return PurgeScope(lineage, content_hashes, copies, erased_ids)


def erase(journal: Journal, scope: PurgeScope) -> None:
    erased = Memory.objects.filter(among("pk", scope.erased_ids))
    in_use = erased.filter(deleted_at=None).only("content_hash", "deleted_at")
    queue_change_notices(journal.change(), ((memory, None) for memory in in_use))
    # An edited copy survives. Only the revisions that hold the original's content are blanked.
    if scope.copies:
        revisions = _content_revisions(scope.copies)
        revisions.filter(state__content_hash__in=scope.content_hashes).update(content={})
    erase_excerpts(
        journal.project, _content_revisions(scope.lineage).values_list("content__body", flat=True)
    )
    _repoint_copies(scope)
    delete_cascading(Memory, scope.erased_ids)
    journal.count(list(scope.erased_ids))


def _repoint_copies(scope: PurgeScope) -> None:
    """Point the copies of an erased original at its successor, so that they keep following."""
    replaced = Memory.objects.filter(among("pk", scope.erased_ids), successor__isnull=False)
    for key, successor in replaced.values_list("pk", "successor"):
        if successor and successor not in scope.erased_ids:
            copies = Memory.objects.filter(original__in=with_predecessors([key]))
            copies.exclude(pk=successor).update(original=successor)


def _copies_of(memory_ids: set[int]) -> set[int]:
    found: set[int] = set()
    while memory_ids:
        copies = Memory.objects.filter(among("original", memory_ids))
        memory_ids = set(copies.values_list("pk", flat=True)) - found
        found |= memory_ids
    return found
