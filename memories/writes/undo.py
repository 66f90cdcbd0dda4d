"""Undoing one change, or everything that a work session or a token did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from django.db import transaction
from django.db.models import BigIntegerField, Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from agents.access import access_agent, name_key
from agents.sessions import access_session
from memories.access import audience_of, hidden
from memories.end_users import has_end_users
from memories.journal import Event, Journal, State, client_hash, in_batches, record
from memories.lists import apply_difference
from memories.models import Action, Change, Memory, Revision
from memories.models.memory import WITHDRAWN, Content, TrashReason
from memories.pointers import pointed_at
from memories.writes.copies import update_copies
from memories.writes.write import repeat_key, with_same_content
from projects.access import Actor, across_end_users
from projects.errors import Conflict, Invalid, NotFound
from projects.validation import quoted
from thyma.shared.text import ids

_POINTED_AT = "a memory file points at it; `thyma untidy FILE` puts its text back"
# Any reader's feedback adds to these, which must not stand in the way of undoing other changes.
_FEEDBACK_LISTS = ("cues", "irrelevant_for", "disputes")


@dataclass(frozen=True, kw_only=True)
class Target:
    """At most one of `change`, `session` and `token`. The default is the caller's last change."""

    change: str | None = None
    session: str | None = None
    token: str | None = None
    agent: str | None = None


@dataclass(frozen=True)
class Undone:
    change: str | None
    undone: list[str]
    ids: list[str]
    # Why each skipped memory was left unchanged, by ID.
    skipped: dict[str, str]


@dataclass
class _Progress:
    reverted: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def undoable_changes(actor: Actor) -> QuerySet[Change]:
    """A person can undo any change to memories they can see; a narrowed token, only its own."""
    changes = actor.project.changes.filter(part_of=None).order_by("-id")
    touched = Revision.objects.filter(change=OuterRef("pk"))
    of_end_user = Exists(
        touched.filter(memory__project=actor.project, memory__end_user=actor.end_user)
    )
    if actor.end_user:
        changes = changes.filter(of_end_user)
    elif not actor.sees_all_end_users and has_end_users(actor.project):
        changes = changes.filter(of_end_user | ~Exists(touched))
    if not actor.is_person:
        return changes.filter(token=actor.token)
    if audience_of(actor, None).sees_everything:
        return changes
    is_hidden = Q(memory__in=hidden(actor))
    touching_hidden = Revision.objects.filter(is_hidden).values("change").distinct()
    by_change = Revision.objects.filter(change__in=touching_hidden).values("change")
    unseen = by_change.annotate(seen=Count("pk", filter=~is_hidden)).filter(seen=0)
    return changes.exclude(pk__in=unseen.values("change"))


def find_change(actor: Actor, public_id: str) -> QuerySet[Change]:
    """Find a change by ID. The ID of one part of an import resolves to the whole import."""
    named = Change.objects.filter(public_id=public_id)
    return undoable_changes(actor).filter(
        pk__in=named.values(key=Coalesce("part_of", "id", output_field=BigIntegerField()))
    )


def undo(actor: Actor, target: Target, *, dry_run: bool = False) -> Undone:
    # Or a plain `undo` after a write for an end user would take back some earlier change.
    actor = across_end_users(actor)
    with transaction.atomic():
        with record(actor, Action.UNDO) as journal:
            progress = _Progress()
            undone = [
                change
                for change in changes_to_undo(actor, target)
                if _revert(journal, _require_undoable(change), progress)
            ]
            update_copies(journal)
        transaction.set_rollback(dry_run)
    return Undone(
        change=None if dry_run else journal.change_id,
        undone=[change.public_id for change in undone],
        ids=list(progress.reverted),
        skipped=progress.skipped,
    )


def changes_to_undo(actor: Actor, target: Target) -> list[Change]:
    """The changes to undo, newest first."""
    if sum(each is not None for each in (target.change, target.session, target.token)) > 1:
        raise Invalid("Name one of a change, a session or a token, not several.")
    if target.change is not None:
        return [_named_change(actor, target.change)]
    not_undone = undoable_changes(actor).filter(undone_by=None).exclude(action=Action.UNDO)
    reversible = not_undone.exclude(action__in=(Action.PURGE, Action.MERGE, Action.EXPIRE))
    if target.session is not None:
        changes = list(reversible.filter(session=access_session(actor, target.session)))
    elif target.token is not None:
        changes = list(
            reversible.filter(token__public_id=ids.normalise_id(ids.TOKEN, target.token))
        )
    else:
        own = not_undone.filter(_made_by(actor, target.agent), user=actor.user, token=actor.token)
        # The daemon verifies with the caller's token, at moments that the caller does not know.
        changes = list(own.exclude(action=Action.VERIFY)[:1])
    if not changes:
        raise NotFound(
            "There is nothing to undo. `thyma changes` lists recent changes.",
            code="nothing_to_undo",
        )
    return changes


def _made_by(actor: Actor, agent_name: str | None) -> Q:
    """Match on the agent or client too, since a machine's coding tools share one token."""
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


def _require_undoable(change: Change) -> Change:
    if change.action in (Action.PURGE, Action.MERGE):
        raise Conflict(
            f"{change} was a {change.action}, which cannot be undone.",
            advice="To undo an earlier change, name it: `thyma changes` lists them.",
            code="not_undoable",
        )
    if change.action == Action.EXPIRE:
        raise Conflict(
            f"{change} trashed memories that had expired, and they would expire again.",
            advice="`thyma restore ID` brings one back, without its expiry.",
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
    """Returns False if every memory was skipped. Such a change can be undone again later."""
    revisions = change.all_revisions.order_by("memory")
    # Withdrawn copies are hidden, but must be reverted along with their originals.
    inaccessible = hidden(journal.actor).exclude(trash_reason__in=WITHDRAWN)
    of_others = ~Q(memory__end_user=journal.actor.end_user) if journal.actor.end_user else Q()
    is_partial = revisions.filter(Q(memory__in=inaccessible) | of_others).exists()
    accessible = revisions.exclude(Q(memory__in=inaccessible) | of_others)
    touched = list(accessible.values_list("memory", flat=True).distinct())
    any_reverted = not (touched or is_partial)
    pointer_targets = pointed_at(journal.actor.project, unreplacing=set(touched))
    # Removals first, since another memory may be about to get the same content back.
    others: list[int] = []
    for memories in in_batches(touched):
        transitions = _transitions(change, memories)
        others += [memory.pk for memory in memories if not transitions[memory.pk].is_removal]
        removals = [memory for memory in memories if transitions[memory.pk].is_removal]
        any_reverted |= _revert_batch(journal, removals, transitions, pointer_targets, progress)
    for memories in in_batches(others):
        any_reverted |= _revert_batch(
            journal, memories, _transitions(change, memories), pointer_targets, progress
        )
    # After a partial undo the change stays open, for somebody who can see the other memories.
    if any_reverted and not is_partial:
        Change.objects.filter(pk=change.pk).update(undone_by=journal.change())
        # Undoing an undo puts the changes that it reverted back in effect.
        change.undid.update(undone_by=None)
    return any_reverted


@dataclass(frozen=True)
class _Transition:
    """A memory's state before and after one change. `before` is None if the change created it."""

    before: State | None
    after: State

    @property
    def is_removal(self) -> bool:
        return self.before is None or self.before.deleted


def _transitions(change: Change, memories: Sequence[Memory]) -> dict[int, _Transition]:
    revisions = Revision.objects.filter(memory__in=memories).order_by("memory", "-id")

    def latest(among: QuerySet[Revision]) -> dict[int, State]:
        states = among.distinct("memory").values_list("memory", "state")
        return {memory_id: State(**state) for memory_id, state in states}

    before = latest(revisions.filter(change__lt=change.pk))
    after = latest(revisions.filter(Q(change=change) | Q(change__part_of=change)))
    return {pk: _Transition(before.get(pk), state) for pk, state in after.items()}


def _revert_batch(
    journal: Journal,
    memories: Sequence[Memory],
    transitions: dict[int, _Transition],
    pointer_targets: set[int],
    progress: _Progress,
) -> bool:
    ready = []
    successors = _successors_from(
        before.successor_id for memory in memories if (before := transitions[memory.pk].before)
    )
    for memory in memories:
        if reason := _roll_back(memory, transitions[memory.pk], successors):
            progress.skipped.setdefault(memory.public_id, reason)
        elif memory.pk in pointer_targets and not (memory.is_live or memory.successor_id):
            progress.skipped.setdefault(memory.public_id, _POINTED_AT)
        else:
            ready.append(memory)

    duplicates = with_same_content([memory for memory in ready if memory.is_live])
    holders = {repeat_key(each): each.public_id for each in duplicates if each.is_live}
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


def _roll_back(
    memory: Memory, transition: _Transition, successors: dict[int, int | None]
) -> str | None:
    """Revert the memory without saving it. Returns the reason if that is not possible."""
    now = State.of(memory)
    lists = {name: getattr(now, name) for name in _FEEDBACK_LISTS}
    if now != replace(transition.after, **lists):
        return "it has changed since"
    if transition.before is None:
        memory.deleted_at = memory.deleted_at or timezone.now()
        memory.trash_reason = TrashReason.DELETED
        return None
    successor_id = transition.before.successor_id
    if successor_id and successor_id not in successors:
        return "its successor was purged"
    if _leads_to(memory, successor_id, successors):
        return "it has since replaced the memory that would replace it"
    if transition.before.content_hash != memory.content_hash:
        with_body = memory.revisions.filter(
            state__content_hash=transition.before.content_hash, content__has_key="body"
        )
        content = with_body.values_list("content", flat=True).first()
        if not content:
            return "its earlier text was purged"
        memory.set_content(Content(**content))
    for name, current in lists.items():
        made, earlier = getattr(transition.after, name), getattr(transition.before, name)
        lists[name] = apply_difference(current, made, earlier)
    replace(transition.before, **lists).apply_to(memory)
    if successor_id:
        successors[memory.pk] = successor_id
    return None
