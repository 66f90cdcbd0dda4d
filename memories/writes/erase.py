"""Erasing everything that a project holds about one end user."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef

from memories.journal import BATCH_SIZE, record
from memories.models import Action, Change, Memory, Revision
from memories.writes.late import end_user_identifier, record_purged
from projects.access import Actor
from projects.audit import record_event
from projects.cascade import delete_cascading
from projects.errors import Forbidden


@dataclass(frozen=True)
class Erased:
    # Trashed and replaced memories count too.
    count: int
    dry_run: bool


def erase_end_user(actor: Actor, *, dry_run: bool = False) -> Erased:
    """Erase the memories of the end user whom the actor acts for, whoever wrote them."""
    assert actor.end_user, "Without an end user, this would erase the project's own memories."
    with record(actor, Action.PURGE) as journal:
        if not (actor.is_person or (actor.token and actor.token.may_erase)):
            raise Forbidden(
                "This token may not erase. Use a person's own, or one from "
                "`thyma token create --may-erase`."
            )
        # Not through the visibility rule: what the caller cannot read must go too.
        stored = actor.project.memories.filter(end_user=actor.end_user)
        keys = list(stored.values_list("pk", flat=True))
        if not dry_run:
            # Even if nothing is stored yet, since a write may wait in some machine's queue.
            record_purged(actor.project, [end_user_identifier(actor.end_user)])
            for start in range(0, len(keys), BATCH_SIZE):
                _erase(keys[start : start + BATCH_SIZE])
            # The audit log outlasts this, so it does not name the end user.
            record_event(actor, actor.project, "end_user.erase", "", count=len(keys))
            if keys:
                journal.change()
                journal.count(keys)
    return Erased(len(keys), dry_run)


def _erase(memory_ids: list[int]) -> None:
    """Delete the memories, and take them out of the changes that touched them."""
    touched = Revision.objects.filter(memory__in=memory_ids)
    rows = set(touched.values_list("change", "change__part_of", "memory"))
    counts = Counter(whole for whole, _ in {(whole or pk, memory) for pk, whole, memory in rows})
    delete_cascading(Memory, memory_ids)
    emptied = Change.objects.filter(
        ~Exists(Revision.objects.filter(change=OuterRef("pk"))),
        ~Exists(Revision.objects.filter(change__part_of=OuterRef("pk"))),
        pk__in={pk for pk, _, _ in rows} | counts.keys(),
    )
    emptied.delete()
    for pk in Change.objects.filter(pk__in=counts).values_list("pk", flat=True):
        Change.objects.filter(pk=pk).update(memory_count=F("memory_count") - counts[pk])
