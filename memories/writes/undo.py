"""Taking back a change, or all that one work session or token did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import BigIntegerField, Count, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from agents.access import access_agent, name_key
from agents.sessions import access_session
from memories.access import hidden
from memories.journal import Event, Journal, State, client_hash, in_batches, record
from memories.models import Action, Change, Memory, Revision
from memories.models.memory import WITHDRAWN, Content, TrashReason
from memories.pointers import pointed_at
from memories.writes.copies import update_copies
from memories.writes.write import repeat_key, with_same_content
from projects.access import Actor
from projects.errors import Conflict, Invalid, NotFound
from projects.validation import quoted
from thyma.shared.text import ids

_POINTED_AT = "a memory file points at it; `thyma untidy FILE` puts its text back"


@dataclass(frozen=True, kw_only=True)
class Target:
    """At most one of the first three. With none, the caller's latest change, as `agent`."""

    change: str | None = None
    session: str | None = None
    token: str | None = None
    agent: str | None = None


@dataclass(frozen=True)
class Undone:
    change: str | None
    undone: list[str]
    ids: list[str]
    # Memory ID to the reason why it was left as it is.
    skipped: dict[str, str]


@dataclass
class _Progress:
    reverted: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def undoable_changes(actor: Actor) -> QuerySet[Change]:
    """People may take back any change to what they can see; a narrowed token, only its own."""
    changes = actor.project.changes.filter(part_of=None).order_by("-id")
    if not actor.is_person:
        return changes.filter(token=actor.token)
    is_hidden = Q(memory__in=hidden(actor))
    doubtful = Revision.objects.filter(is_hidden).values("change").distinct()
    by_change = Revision.objects.filter(change__in=doubtful).values("change")
    unseen = by_change.annotate(seen=Count("pk", filter=~is_hidden)).filter(seen=0)
    return changes.exclude(pk__in=unseen.values("change"))


def find_change(actor: Actor, public_id: str) -> QuerySet[Change]:
    """A part's ID, which a memory's history may show, leads to the whole change."""
    named = Change.objects.filter(public_id=public_id)
    return undoable_changes(actor).filter(
        pk__in=named.values(key=Coalesce("part_of", "id", output_field=BigIntegerField()))
    )


def undo(actor: Actor, target: Target, *, dry_run: bool = False) -> Undone:
    with transaction.atomic():
        with record(actor, Action.UNDO) as journal:
            progress = _Progress()
            undone = [
                change for change in _changes(actor, target) if _revert(journal, change, progress)
            ]
            update_copies(journal)
        transaction.set_rollback(dry_run)
    return Undone(
        change=None if dry_run else journal.change_id,
        undone=[change.public_id for change in undone],
        ids=list(progress.reverted),
        skipped=progress.skipped,
    )


def _changes(actor: Actor, target: Target) -> list[Change]:
    """The changes to take back, newest first."""
    if sum(each is not None for each in (target.change, target.session, target.token)) > 1:
        raise Invalid("Name one of a change, a session or a token, not several.")
    if target.change is not None:
        return [_checked(_named_change(actor, target.change))]
    standing = undoable_changes(actor).filter(undone_by=None).exclude(action=Action.UNDO)
    reversible = standing.exclude(action=Action.PURGE)
    if target.session is not None:
        changes = list(reversible.filter(session=access_session(actor, target.session)))
    elif target.token is not None:
        changes = list(
            reversible.filter(token__public_id=ids.normalise_id(ids.TOKEN, target.token))
        )
    else:
        own = standing.filter(_made_by(actor, target.agent), user=actor.user, token=actor.token)
        changes = [_checked(change) for change in own[:1]]
    if not changes:
        raise NotFound(
            "There is nothing to undo. `thyma changes` lists recent changes.",
            code="nothing_to_undo",
        )
    return changes


def _made_by(actor: Actor, agent_name: str | None) -> Q:
    """A machine's coding tools share one token, so the token alone does not say whose it is."""
    if agent_name:
        return Q(agent=access_agent(actor, agent_name))
    same_client = Q(client=client_hash(actor))
    if actor.agent_name:
        return same_client | Q(client="", agent__key=name_key(actor.agent_name))
    return same_client


def _named_change(actor: Actor, change_id: str) -> Change:
    public_id = ids.normalise_id(ids.CHANGE, change_id)
    if change := find_change(actor, public_id).first():
        return change
    raise NotFound(
        f"No change {quoted(change_id)}.", advice="`thyma changes` lists those you can undo."
    )


def _checked(change: Change) -> Change:
    if change.action == Action.PURGE:
        raise Conflict(
            f"{change} was a purge, which cannot be undone.",
            advice="To undo an earlier change, name it: `thyma changes` lists them.",
            code="not_undoable",
        )
    if change.undone_by:
        raise Conflict(
            f"{change} was already undone.",
            advice=f"`thyma undo {change.undone_by}` would redo it.",
            on_page="To redo it, undo that undo under Changes.",
            code="already_undone",
        )
    return change


def _revert(journal: Journal, change: Change, progress: _Progress) -> bool:
    """Whether the change now counts as undone: one that is wholly blocked can be tried again."""
    revisions = change.all_revisions.order_by("memory")
    # A withdrawn copy goes wherever its original does.
    out_of_reach = hidden(journal.actor).exclude(trash_reason__in=WITHDRAWN)
    is_partial = revisions.filter(memory__in=out_of_reach).exists()
    within_reach = revisions.exclude(memory__in=out_of_reach)
    touched = list(within_reach.values_list("memory", flat=True).distinct())
    anything = not (touched or is_partial)
    needed = pointed_at(journal.actor.project, unreplacing=set(touched))
    # Removals first: they may free the words that another memory is about to get back.
    others: list[int] = []
    for memories in in_batches(touched):
        spans = _spans(change, memories)
        others += [memory.pk for memory in memories if not spans[memory.pk].is_removal]
        removals = [memory for memory in memories if spans[memory.pk].is_removal]
        anything |= _revert_batch(journal, removals, spans, needed, progress)
    for memories in in_batches(others):
        anything |= _revert_batch(journal, memories, _spans(change, memories), needed, progress)
    # The rest is left for somebody who can see it.
    if anything and not is_partial:
        Change.objects.filter(pk=change.pk).update(undone_by=journal.change())
        # Undoing an undo makes the changes that it took back stand again.
        change.undid.update(undone_by=None)
    return anything


@dataclass(frozen=True)
class _Span:
    """A memory's state on either side of one change. It has no `before` if the change made it."""

    before: State | None
    after: State

    @property
    def is_removal(self) -> bool:
        return self.before is None or self.before.deleted


def _spans(change: Change, memories: Sequence[Memory]) -> dict[int, _Span]:
    revisions = Revision.objects.filter(memory__in=memories).order_by("memory", "-id")

    def latest(among: QuerySet[Revision]) -> dict[int, State]:
        states = among.distinct("memory").values_list("memory", "state")
        return {memory_id: State(**state) for memory_id, state in states}

    before = latest(revisions.filter(change__lt=change.pk))
    after = latest(revisions.filter(Q(change=change) | Q(change__part_of=change)))
    return {pk: _Span(before.get(pk), state) for pk, state in after.items()}


def _revert_batch(
    journal: Journal,
    memories: Sequence[Memory],
    spans: dict[int, _Span],
    needed: set[int],
    progress: _Progress,
) -> bool:
    ready = []
    successors = _successors_from(
        before.successor_id for memory in memories if (before := spans[memory.pk].before)
    )
    for memory in memories:
        if reason := _roll_back(memory, spans[memory.pk], successors):
            progress.skipped.setdefault(memory.public_id, reason)
        elif memory.pk in needed and not (memory.is_live or memory.successor_id):
            progress.skipped.setdefault(memory.public_id, _POINTED_AT)
        else:
            ready.append(memory)

    rivals = with_same_content([memory for memory in ready if memory.is_live])
    holders = {repeat_key(rival): rival.public_id for rival in rivals if rival.is_live}
    reverted = []
    for memory in ready:
        if memory.is_live:
            holder = holders.setdefault(repeat_key(memory), memory.public_id)
            if holder != memory.public_id:
                progress.skipped.setdefault(memory.public_id, f"{holder} now has the same text")
                continue
        reverted.append(memory)
        progress.reverted[memory.public_id] = None
    journal.save(reverted, Event.UNDONE)
    return bool(reverted)


def _successors_from(memory_ids: Iterable[int | None]) -> dict[int, int | None]:
    """The successor of each of these memories, and of each successor in turn."""
    successors: dict[int, int | None] = {}
    while wanted := {pk for pk in memory_ids if pk and pk not in successors}:
        found = dict(Memory.objects.filter(pk__in=wanted).values_list("pk", "successor"))
        successors |= found
        memory_ids = found.values()
    return successors


def _leads_to(memory: Memory, start: int | None, successors: dict[int, int | None]) -> bool:
    while start and start != memory.pk:
        start = successors[start]
    return start is not None


def _roll_back(memory: Memory, span: _Span, successors: dict[int, int | None]) -> str | None:
    """Put the unsaved memory back as it was, or say why that cannot be done."""
    if State.of(memory) != span.after:
        return "it has changed since"
    if span.before is None:
        memory.deleted_at = memory.deleted_at or timezone.now()
        memory.trash_reason = TrashReason.DELETED
        return None
    successor_id = span.before.successor_id
    if successor_id and successor_id not in successors:
        return "its successor was purged"
    if _leads_to(memory, successor_id, successors):
        return "it has since replaced the memory that would replace it"
    if span.before.content_hash != memory.content_hash:
        worded = memory.revisions.filter(
            state__content_hash=span.before.content_hash, content__has_key="body"
        )
        words = worded.values_list("content", flat=True).first()
        if not words:
            return "its earlier text was purged"
        memory.set_content(Content(**words))
    span.before.apply_to(memory)
    if successor_id:
        successors[memory.pk] = successor_id
    return None
