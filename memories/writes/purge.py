"""Erasing a memory for good, with every copy of its words that Thyma made."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from agents.files import erase_excerpts
from memories.access import access_memory, visible, visible_revisions
from memories.experience.models import CORRECTION
from memories.journal import Journal, record
from memories.models import Action, Failure, Memory, Revision
from memories.pointers import files_pointing_at
from memories.upkeep.change_notices import queue_change_notices
from memories.writes.copies import with_predecessors
from memories.writes.late import record_purged
from projects.access import Actor
from projects.audit import record_event
from thyma.shared.guard.corrections import Correction

# Other memories are searched for the latest few wordings. A short one turns up by chance.
_WORDINGS_SEARCHED = 5
_SHORTEST_SEARCHED = 12


@dataclass(frozen=True)
class Purged:
    ids: list[str]
    # Others that hold the text, now or in their history. They are not ours to erase unasked.
    same_text: list[str]
    # The names of the memory files whose pointers this leaves dangling.
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PurgeScope:
    """All that erasing some memories takes along."""

    # They, and what they replaced.
    lineage: set[int]
    # The hash of every wording that these have had.
    words: set[str]
    copies: set[int]
    doomed: set[int]


def purge_memory(actor: Actor, memory_id: str, *, dry_run: bool = False) -> Purged:
    actor.require_person("purge")
    with record(actor, Action.PURGE) as journal:
        memory = access_memory(actor, memory_id)
        reach = purge_scope({memory.pk})
        erased = visible(actor).filter(pk__in=reach.doomed)
        others = _others_holding(actor, reach)
        purged = Purged(
            ids=list(erased.order_by("id").values_list("public_id", flat=True)),
            same_text=list(others.order_by("id").values_list("public_id", flat=True)),
            files=files_pointing_at(memory),
        )
        if not dry_run:
            record_purged(actor.project, _identifiers(reach))
            erase(journal, reach)
            record_event(actor, actor.project, "memory.purge", memory.public_id, ids=purged.ids)
    return purged


def _identifiers(reach: PurgeScope) -> Iterator[str]:
    """What a write that still waits on another machine is recognised by."""
    yield from reach.words
    yield from Failure.objects.filter(memory__in=reach.doomed).values_list("key", flat=True)
    for rule in Memory.objects.filter(pk__in=reach.doomed, source=CORRECTION):
        if correction := Correction.read(rule.body, rule.tags):
            yield correction.summary.casefold()


def _others_holding(actor: Actor, reach: PurgeScope) -> QuerySet[Memory]:
    latest = _wordings(reach.lineage).order_by("-id").values_list("content__body", flat=True)
    in_history, in_use = Q(state__content_hash__in=reach.words), Q(content_hash__in=reach.words)
    for body in latest[:_WORDINGS_SEARCHED]:
        if isinstance(body, str) and len(body) >= _SHORTEST_SEARCHED:
            in_history |= Q(body__contains=body)
            in_use |= Q(body__contains=body)
    revisions = (
        visible_revisions(actor)
        .alias(body=Cast(KT("content__body"), TextField()))
        .filter(in_history, memory__project=actor.project, content__has_key="body")
        .exclude(memory__in=reach.copies, state__content_hash__in=reach.words)
    )
    holding = in_use | Q(pk__in=revisions.values("memory"))
    return visible(actor).filter(holding).exclude(pk__in=reach.doomed)


def _wordings(memory_ids: set[int]) -> QuerySet[Revision]:
    return Revision.objects.filter(memory__in=memory_ids, content__isnull=False)


def purge_scope(memory_ids: set[int]) -> PurgeScope:
    lineage = with_predecessors(memory_ids)
    words = {state["content_hash"] for state in _wordings(lineage).values_list("state", flat=True)}
    copies = _copies_of(lineage)
    unedited = Memory.objects.filter(pk__in=copies, content_hash__in=words)
    doomed = with_predecessors([*lineage, *unedited.values_list("pk", flat=True)])
    return PurgeScope(lineage, words, copies, doomed)


def erase(journal: Journal, reach: PurgeScope) -> None:
    erased = Memory.objects.filter(pk__in=reach.doomed)
    in_use = erased.filter(deleted_at=None).only("content_hash", "deleted_at")
    queue_change_notices(journal.change(), ((memory, None) for memory in in_use))
    # An edited copy is its agent's own work; only the words that it inherited go.
    _wordings(reach.copies).filter(state__content_hash__in=reach.words).update(content={})
    erase_excerpts(
        journal.project, _wordings(reach.lineage).values_list("content__body", flat=True)
    )
    _hand_copies_to_successors(reach)
    erased.delete()
    journal.count(list(reach.doomed))


def _hand_copies_to_successors(reach: PurgeScope) -> None:
    """A copy that took the words of its original's successor goes on following that."""
    replaced = Memory.objects.filter(pk__in=reach.doomed, successor__isnull=False)
    for key, successor in replaced.values_list("pk", "successor"):
        if successor and successor not in reach.doomed:
            copies = Memory.objects.filter(original__in=with_predecessors([key]))
            copies.exclude(pk=successor).update(original=successor)


def _copies_of(memory_ids: set[int]) -> set[int]:
    found: set[int] = set()
    while memory_ids:
        copies = Memory.objects.filter(original__in=memory_ids)
        memory_ids = set(copies.values_list("pk", flat=True)) - found
        found |= memory_ids
    return found
