"""Keeping bootstrapped copies in step with their originals.

Until it is edited, a copy receives the original's edits, goes to the trash when the original is
deleted or made private, and is restored with it. Pruning or wiping the original's agent leaves the
copy live.
"""

from collections.abc import Collection, Iterable, Mapping

from django.utils import timezone

from memories.access import is_shared, live, visible
from memories.journal import Event, Journal, in_batches
from memories.models import Memory
from memories.models.memory import WITHDRAWN, TrashReason
from projects.access import Actor
from projects.prepared import among

_DELETED = (TrashReason.DELETED, TrashReason.DELETED_PRIVATE)


def with_predecessors(memory_ids: Iterable[int]) -> set[int]:
    """These primary keys, and those of every memory that they replaced, directly or not."""
    found: set[int] = set()
    generation = set(memory_ids)
    while generation := generation - found:
        found |= generation
        replaced = Memory.objects.filter(among("successor", generation))
        generation = set(replaced.values_list("pk", flat=True))
    return found


def live_duplicate(memory: Memory) -> Memory | None:
    """Another live memory of the same agent that this one would duplicate if saved."""
    twins = Memory.objects.exclude(pk=memory.pk).filter(
        agent=memory.agent_id,
        end_user=memory.end_user,
        type=memory.type,
        private=memory.private,
        content_hash=memory.content_hash,
        deleted_at=None,
    )
    return (twins.filter(author=memory.author_id) if memory.private else twins).first()


def copies_in_use(actor: Actor, memory_ids: list[str]) -> list[str]:
    """The IDs of the live, unedited copies of these memories."""
    originals = visible(actor).filter(public_id__in=memory_ids, follows_original=False, end_user="")
    copies = live(actor).filter(
        follows_original=True, content_hash__in=originals.values("content_hash")
    )
    removed = set(memory_ids)
    found = copies.order_by("id").values_list("public_id", flat=True)
    return [copy for copy in found if copy not in removed]


def update_copies(journal: Journal) -> list[Memory]:
    """Update the copies of every memory saved in this change. Returns the copies it trashed."""
    trashed: list[Memory] = []
    while altered := journal.take_altered():
        for copies in in_batches(_copies_affected_by(altered)):
            trashed += _update_batch(journal, copies, altered)
    return trashed


def copies_deleted_with(memory_ids: Collection[int]) -> list[Memory]:
    """The copies that `update_copies` would trash if these memories were deleted."""
    found = []
    for copies in in_batches(_copies_affected_by(memory_ids)):
        known = _with_ancestors(copies)
        found += [
            copy
            for copy in copies
            if copy.is_live
            and copy.pk not in memory_ids
            and any(source.pk in memory_ids for source in _sources_of(copy, known))
        ]
    return found


def _copies_affected_by(memory_ids: Iterable[int]) -> list[int]:
    found: set[int] = set()
    generation = set(memory_ids)
    while generation := with_predecessors(generation - found) - found:
        found |= generation
        copies = Memory.objects.filter(original__in=generation, follows_original=True)
        generation = set(copies.values_list("pk", flat=True))
    affected = Memory.objects.filter(pk__in=found, follows_original=True, successor=None)
    return list(affected.order_by("id").values_list("pk", flat=True))


def _update_batch(
    journal: Journal, copies: list[Memory], altered: Mapping[int, Event]
) -> list[Memory]:
    known = _with_ancestors(copies)
    withdrawn, edited, outdated = [], [], []
    for copy, sources in [(copy, _sources_of(copy, known)) for copy in copies]:
        if not sources:
            continue
        root = sources[-1]
        is_private = not is_shared(root)
        if not copy.is_live and copy.trash_reason != TrashReason.WITH_ORIGINAL:
            if copy.private != is_private:
                _set_private_in_trash(copy, is_private)
                edited.append(copy)
            continue
        is_gone = is_private or any(each.trash_reason in _DELETED for each in sources)
        is_current = (copy.content_hash, copy.expires_at) == (root.content_hash, root.expires_at)
        if copy.is_live and not is_gone and is_current:
            continue
        if altered.get(copy.pk) is Event.RESTORED:
            # It was restored explicitly, so it keeps its content and stops following.
            copy.follows_original = False
            edited.append(copy)
        elif not is_gone:
            outdated.append((copy, root))
        elif copy.is_live or copy.private != is_private:
            copy.deleted_at = copy.deleted_at or timezone.now()
            copy.trash_reason, copy.private = TrashReason.WITH_ORIGINAL, is_private
            withdrawn.append(copy)
    journal.save(edited, Event.EDITED)
    journal.save(withdrawn, Event.DELETED)
    for copy, root in outdated:
        _update_from_original(journal, copy, root)
    return withdrawn


def _set_private_in_trash(copy: Memory, is_private: bool) -> None:
    """Mirror the original's privacy on a copy that was trashed separately, keeping the reason."""
    if copy.trash_reason in _DELETED:
        copy.trash_reason = TrashReason.DELETED_PRIVATE if is_private else TrashReason.DELETED
    else:
        copy.trash_reason = TrashReason.CLEARED_PRIVATE if is_private else TrashReason.CLEARED_OUT
    copy.private = is_private


def _with_ancestors(copies: list[Memory]) -> dict[int, Memory]:
    """These copies and everything reachable through `original` and `successor`, by primary key."""
    known: dict[int, Memory] = {}
    wanted = {copy.pk for copy in copies}
    while wanted := wanted - known.keys():
        loaded = Memory.objects.in_bulk(wanted)
        known |= loaded
        wanted = {pk for m in loaded.values() for pk in (m.original_id, m.successor_id) if pk}
    return known


def _sources_of(copy: Memory, known: Mapping[int, Memory]) -> list[Memory]:
    """The chain of originals that the copy follows, each resolved to its latest successor."""
    sources: dict[int, Memory] = {}
    memory = copy
    while memory.original_id and _is_following(memory):
        memory = known[memory.original_id]
        while memory.successor_id:
            memory = known[memory.successor_id]
        if memory == copy:  # It has replaced its own original.
            return []
        if memory.pk in sources:
            break
        sources[memory.pk] = memory
    return list(sources.values())


def _is_following(copy: Memory) -> bool:
    # Making a copy private counts as editing it.
    was_made_private = copy.private and copy.trash_reason not in WITHDRAWN
    return copy.follows_original and not was_made_private


def _update_from_original(journal: Journal, copy: Memory, root: Memory) -> None:
    stale_content = copy.content
    copy.private = False
    copy.set_content(root.content)
    if successor := live_duplicate(copy) if copy.type == root.type else root:
        copy.set_content(stale_content)
        journal.replace(copy, successor)
    else:
        event = Event.EDITED if copy.is_live else Event.RETURNED
        copy.checkout = root.checkout
        copy.deleted_at, copy.expires_at = None, root.expires_at
        journal.save([copy], event)
