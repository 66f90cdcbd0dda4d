"""The change journal, and undo."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from memories.change_summaries import Summary, summarise, touched_by, versions_left_by
from memories.journal import Event
from memories.models import Action, Change
from memories.writes.across import undo_across
from memories.writes.undo import Target, find_change, undoable_changes
from projects.access import Actor
from projects.errors import Conflict, NotFound
from projects.validation import quoted
from thyma.shared.text.display import count_memories
from thyma_web.views.base import managing_page, page_of, render_page, success_response
from thyma_web.views.browse import rows_of
from thyma_web.views.toasts import name_memories

# An action that is missing here is shown by its own name.
VERBS: dict[str, str] = {
    Action.WRITE: "wrote",
    Action.CORRECT: "passed on a correction:",
    Action.SETTLE: "chose another correction over",
    Action.CAPTURE: "captured",
    Action.RECORD: "recorded",
    Action.EDIT: "edited",
    Action.PIN: "pinned",
    Action.UNPIN: "unpinned",
    Action.TAG: "changed the tags of",
    Action.REPLACE: "replaced",
    Action.COMPACT: "compacted",
    Action.BOOTSTRAP: "copied",
    Action.TIDY: "tidied a file into",
    Action.SEED: "seeded",
    Action.IMPORT: "imported",
    Action.MOVE: "moved",
    Action.MERGE: "merged the agent of",
    Action.DELETE: "deleted",
    Action.FORGET: "forgot",
    Action.PRUNE: "pruned",
    Action.EXPIRE: "trashed, on expiry,",
    Action.WIPE: "wiped",
    Action.WIPE_TYPE: "wiped",
    Action.RESTORE: "restored",
    Action.PURGE: "erased",
    Action.REPAIR: "repaired",
    Action.HELPED: "was helped by",
    Action.IRRELEVANT: "had no use for",
    Action.WRONG: "disputed",
    Action.CONFIRM: "confirmed",
    Action.VERIFY: "followed a rename or a merge in",
    Action.KEEP: "kept",
    Action.UNDO: "undid a change to",
}


@dataclass(frozen=True)
class Entry:
    summary: Summary

    @property
    def change(self) -> Change:
        return self.summary.change

    @property
    def verb(self) -> str:
        sample = self.summary.sample
        if sample and self.summary.replaced:
            revision = sample.revision
            is_new = (revision.change_id, revision.event) == (self.change.pk, Event.CREATED)
            return "wrote" if is_new else "kept"
        if sample and sample.was_replaced and self.summary.count == 1:
            return "replaced"
        return VERBS.get(self.change.action, self.change.action)

    @property
    def can_undo(self) -> bool:
        is_final = self.change.action in (Action.PURGE, Action.MERGE, Action.EXPIRE)
        return not (self.change.undone_by_id or is_final or self.summary.is_erased)


def entries(actor: Actor, changes: QuerySet[Change]) -> list[Entry]:
    return list(map(Entry, summarise(actor, changes)))


@require_safe
@managing_page
def changes(request: HttpRequest, actor: Actor) -> HttpResponse:
    journal = undoable_changes(actor)
    page = page_of(request, journal.values_list("pk", flat=True))
    listed = entries(actor, journal.filter(pk__in=list(page.object_list)))
    return render_page(request, actor, "memories/changes.html", page=page, entries=listed)


@require_safe
@managing_page
def change(request: HttpRequest, actor: Actor, change_id: str) -> HttpResponse:
    found = entries(actor, find_change(actor, change_id))
    if not found:
        raise NotFound(f"No change {quoted(change_id)} in {actor.project.name}.")
    touched = touched_by(actor, found[0].change)
    page = page_of(request, touched.values_list("pk", flat=True))
    keys = list(page.object_list)
    versions = versions_left_by(actor, found[0].change, keys)
    rows = [(row.memory, versions.get(row.memory.pk)) for row in rows_of(actor, keys)]
    return render_page(request, actor, "memories/change.html", entry=found[0], page=page, rows=rows)


@require_POST
@managing_page
@transaction.atomic
def undo_change(request: HttpRequest, actor: Actor, change_id: str) -> HttpResponse:
    undone = undo_across(actor, Target(change=change_id))
    skipped = [f"{memory_id}: {reason}" for memory_id, reason in undone.skipped.items()]
    left = f"Left {count_memories(len(skipped))} alone ({'; '.join(skipped[:3])})."
    if not undone.ids:
        raise Conflict(f"Nothing was undone. {left if skipped else 'Its memories are gone.'}")
    message = f"Undone for {name_memories(actor, undone.ids)}."
    return success_response(request, f"{message} {left}" if skipped else message)
