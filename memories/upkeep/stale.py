"""What machines report of the code that memories cite, and decisions about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents.models import Agent
from memories.access import access_changeable_memory, live
from memories.journal import Event, record
from memories.models import Action, Memory
from memories.models.upkeep import StaleReport
from memories.writes.checkouts import (
    all_text,
    check_commit,
    check_file,
    follow_moves,
    with_former_paths,
)
from memories.writes.drafts import Words
from memories.writes.edit import Edit, Edited, Marked, edit_memory, require_live
from projects.access import Actor
from projects.validation import Redactor
from thyma.shared.checkout import CHECKED_FIELDS, Checkout, is_named_in
from thyma.shared.json_type import Json

# The clone that could tell that a branch was abandoned may be gone itself.
UNMERGED_FOR = timedelta(days=30)
PAGE_MEMORIES = 5000
_IS_CURRENT = Q(stale_report__checkout=F("checkout"))


@dataclass(frozen=True)
class Report:
    id: str
    # If both are None, what was reported of its citations stands.
    missing: list[str] | None = None
    moved: dict[str, str] | None = None
    branch: Literal["merged", "unmerged", "abandoned"] | None = None


@dataclass(frozen=True)
class Kept:
    """A memory that is still true, and the citations that it is to drop or follow."""

    id: str
    missing: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    # Whether it holds on every branch.
    without_branch: bool = False


def checkouts_page(actor: Actor, after: int) -> tuple[list[Json], int | None]:
    """The memories that cite code or come from a branch, and the next page's `after`."""
    citing = live(actor).filter(pk__gt=after, checkout__has_any_keys=sorted(CHECKED_FIELDS))
    rows = list(citing.order_by("id").values_list("pk", "public_id", "checkout")[:PAGE_MEMORIES])
    reports = StaleReport.objects.filter(
        memory__project=actor.project, memory__gt=after, checkout=F("memory__checkout")
    ).values("memory", "commit", "missing", "moved", "is_abandoned")
    reported = {report.pop("memory"): report for report in map(dict, reports)}
    memories = [
        {"id": public_id, "checkout": checkout, "reported": reported.get(pk)}
        for pk, public_id, checkout in rows
    ]
    return memories, rows[-1][0] if len(rows) == PAGE_MEMORIES else None


def apply_reports(actor: Actor, commit: str, reports: Sequence[Report]) -> Marked:
    """Paths follow renames, and a merged branch is forgotten. The rest goes to Review."""
    check_commit(commit)
    by_id = {report.id: report for report in reports}
    with record(actor, Action.VERIFY) as journal:
        memories = list(live(actor).filter(public_id__in=by_id, checkout__isnull=False))
        earlier = StaleReport.objects.in_bulk([memory.pk for memory in memories])
        changed, rows = [], []
        for memory in memories:
            before = memory.paths, memory.checkout
            may_change = actor.bound_agent_id in (None, memory.agent_id)
            report = by_id[memory.public_id]
            rows.append(_apply(memory, commit, report, earlier.get(memory.pk), may_change))
            if (memory.paths, memory.checkout) != before:
                changed.append(memory)
        journal.save(changed, Event.EDITED)
        StaleReport.objects.filter(pk__in=earlier).delete()
        StaleReport.objects.bulk_create(row for row in rows if not row.is_empty)
    return Marked(journal.change_id, [memory.public_id for memory in changed])


def _apply(
    memory: Memory, commit: str, report: Report, earlier: StaleReport | None, may_change: bool
) -> StaleReport:
    checkout = Checkout.from_json(memory.checkout or {})
    followed = earlier.moved if earlier else {}
    row = earlier if earlier and earlier.checkout == memory.checkout else StaleReport(memory=memory)
    if report.missing is not None or report.moved is not None:
        row.commit = commit
        row.missing = [cited for cited in checkout.citations if cited in (report.missing or ())]
        row.moved = _clean_moves(checkout, report.moved or {})
        if may_change:
            # The paths are where the last report left them, which a revert may have undone.
            back = {new: old for old, new in followed.items() if old not in row.missing}
            paths = follow_moves(follow_moves(memory.paths, back), row.moved)
            checkout, memory.paths = with_former_paths(checkout, memory.paths, paths), paths
            # What only the paths cited is up to date now.
            text = all_text(memory)
            settled = {old: new for old, new in row.moved.items() if not is_named_in(text, old)}
            checkout = checkout.with_moves(settled)
            row.moved = {old: new for old, new in row.moved.items() if old not in settled}
    if report.branch:
        row.is_abandoned = report.branch == "abandoned" and bool(checkout.branch)
    if report.branch == "merged" and may_change:
        checkout = checkout.without_branch()
    row.checkout = memory.checkout = checkout.to_json()
    return row


def _clean_moves(checkout: Checkout, moved: dict[str, str]) -> dict[str, str]:
    cited = {old: moved[old] for old in checkout.files if old in moved}
    for new in cited.values():
        check_file(new)
    return {old: new for old, new in cited.items() if Redactor().clean(new, "moved") == new}


def _overdue() -> Q:
    return Q(checkout__has_key="branch", reinforced_at__lt=timezone.now() - UNMERGED_FOR)


def to_review(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    memories = live(actor).filter(agent=agent) if agent else live(actor)
    # A union, because each half has an index of its own.
    found = (
        memories.filter(_IS_CURRENT).values("pk").union(memories.filter(_overdue()).values("pk"))
    )
    return memories.filter(pk__in=found).select_related("agent", "stale_report").order_by("-id")


def reported_of(memory: Memory) -> Kept:
    """What the memory's card in Review shows, and so what a decision on that card settles."""
    report = getattr(memory, "stale_report", None)
    if report is None or report.checkout != memory.checkout:
        report = StaleReport()
    is_overdue = memory.reinforced_at < timezone.now() - UNMERGED_FOR
    doubts_branch = "branch" in (memory.checkout or {}) and (report.is_abandoned or is_overdue)
    return Kept(memory.public_id, report.missing, report.moved, doubts_branch)


def keep_memories(actor: Actor, decisions: Sequence[Kept]) -> Marked:
    with record(actor, Action.KEEP) as journal:
        changed = []
        for kept in {each.id: each for each in decisions}.values():
            memory = access_changeable_memory(actor, kept.id)
            require_live(memory)
            if memory.checkout and (checkout := _settled(memory, kept)) != memory.checkout:
                moved = _clean_moves(Checkout.from_json(memory.checkout), kept.moved)
                paths = follow_moves(memory.paths, moved)
                followed = with_former_paths(Checkout.from_json(checkout), memory.paths, paths)
                memory.checkout, memory.paths = followed.to_json(), paths
                changed.append(memory)
        journal.save(changed, Event.EDITED)
    return Marked(journal.change_id, [memory.public_id for memory in changed])


def update_memory(actor: Actor, memory_id: str, words: Words, *, version: int) -> Edited:
    """Reword a memory from its card in Review, which settles the card."""
    memory = access_changeable_memory(actor, memory_id)
    checkout = _settled(memory, reported_of(memory)) if memory.checkout else None
    return edit_memory(actor, memory_id, Edit(words=words, settled=checkout), version=version)


def _settled(memory: Memory, kept: Kept) -> Json:
    checkout = Checkout.from_json(memory.checkout or {})
    moved = _clean_moves(checkout, kept.moved)
    checkout = checkout.citing_only(lambda cited: cited not in kept.missing).with_moves(moved)
    return (checkout.without_branch() if kept.without_branch else checkout).to_json()
