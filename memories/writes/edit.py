"""Editing, pinning and tagging memories in place."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from memories.access import access_changeable_memory, audience_of
from memories.journal import Event, State, record
from memories.models import Action, Memory, MemoryType
from memories.writes.checkouts import after_edit, clean_checkout
from memories.writes.copies import live_duplicate, update_copies
from memories.writes.drafts import (
    Words,
    clean_content,
    clean_cues,
    clean_paths,
    clean_tags,
    merge_tags,
    words_of,
)
from memories.writes.expiry import clean_expiry, require_may_expire
from projects.access import Actor
from projects.errors import Conflict, Forbidden
from projects.validation import Redactor
from thyma.shared.checkout import Checkout
from thyma.shared.json_type import Json


@dataclass(frozen=True, kw_only=True)
class Edit:
    """None leaves a field as it is."""

    words: Words = field(default_factory=Words)
    tags: list[str] | None = None
    cues: list[str] | None = None
    paths: list[str] | None = None
    # Where the edit was made. What the memory cited before, and still names, is added to it.
    checkout: Checkout | None = None
    # Takes the place of the memory's checkout first, for a decision in Review.
    settled: Json | None = None
    private: bool | None = None
    pinned: bool | None = None
    expires_at: datetime | None = None
    never_expires: bool = False


@dataclass(frozen=True)
class Edited:
    change: str | None
    id: str
    redacted: list[str]


@dataclass(frozen=True)
class Marked:
    change: str | None
    ids: list[str]


def edit_memory(actor: Actor, memory_id: str, edit: Edit, *, version: int | None) -> Edited:
    """Refuses if the memory is no longer at `version`. Pass None to skip that check."""
    redactor = Redactor()
    with record(actor, Action.EDIT) as journal:
        memory = access_changeable_memory(actor, memory_id)
        require_live(memory)
        if version not in (None, memory.version):
            raise Conflict(
                f"{memory} changed meanwhile: it is at version {memory.version}, not {version}. "
                f"Read it with `thyma open {memory}`, then edit again.",
                code="version_conflict",
                version=memory.version,
            )
        before = State.of(memory)
        _apply(edit, memory, redactor)
        _apply_checkout(edit, memory, before, redactor)
        if State.of(memory) != before or memory.checkout != before.checkout:
            if memory.private and not before.private:
                _require_may_make_private(actor, memory)
            require_no_duplicate(memory)
            only_metadata = replace(before, tags=memory.tags, pinned=memory.pinned)
            if State.of(memory) == only_metadata and not edit.settled:
                pinned = None if memory.pinned == before.pinned else memory.pinned
                journal.action = _metadata_action(pinned, retagged=memory.tags != before.tags)
            journal.save([memory], Event.EDITED)
            update_copies(journal)
    return Edited(journal.change_id, memory.public_id, redactor.kinds)


def _require_may_make_private(actor: Actor, memory: Memory) -> None:
    rule = audience_of(actor, None).may_read_if_private()
    if not Memory.objects.filter(rule, pk=memory.pk).exists():
        raise Forbidden(f"Only an owner, or the person who wrote {memory}, can make it private.")


def mark_memories(
    actor: Actor, memory_ids: Sequence[str], *, pinned: bool | None = None, tags: Sequence[str] = ()
) -> Marked:
    """Pin, unpin or tag several memories as one change."""
    tags = clean_tags(tags, Redactor())
    with record(actor, _metadata_action(pinned, retagged=bool(tags))) as journal:
        changed = []
        for memory in dict.fromkeys(access_changeable_memory(actor, each) for each in memory_ids):
            require_live(memory)
            before = State.of(memory)
            memory.pinned = memory.pinned if pinned is None else pinned
            memory.tags = merge_tags(memory.tags, tags)
            if State.of(memory) != before:
                changed.append(memory)
        journal.save(changed, Event.EDITED)
    return Marked(journal.change_id, [memory.public_id for memory in changed])


def _metadata_action(pinned: bool | None, *, retagged: bool) -> Action:
    """The action to record for an edit that changes only the pin or the tags."""
    if pinned is None:
        return Action.TAG
    if retagged:
        return Action.EDIT
    return Action.PIN if pinned else Action.UNPIN


def _apply(edit: Edit, memory: Memory, redactor: Redactor) -> None:
    if given := edit.words.given():
        memory_type = MemoryType(memory.type)
        words = replace(words_of(memory_type, memory.content), **given)
        content = clean_content(memory_type, words, redactor)
        memory.follows_original &= content == memory.content
        memory.set_content(content)
    if edit.tags is not None:
        memory.tags = clean_tags(edit.tags, redactor)
    if edit.cues is not None:
        memory.cues = clean_cues(edit.cues, redactor)
    if edit.paths is not None:
        memory.paths = clean_paths(edit.paths, redactor)
    if edit.private is not None:
        memory.private = edit.private
    if edit.pinned is not None:
        memory.pinned = edit.pinned
    if (edit.expires_at or edit.never_expires) and edit.expires_at != memory.expires_at:
        if edit.expires_at:
            require_may_expire(memory)
        memory.expires_at, memory.follows_original = clean_expiry(edit.expires_at), False


def _apply_checkout(edit: Edit, memory: Memory, before: State, redactor: Redactor) -> None:
    latest = clean_checkout(edit.checkout, redactor)
    memory.checkout = edit.settled or memory.checkout
    if (memory.content_hash, memory.paths) != (before.content_hash, before.paths):
        memory.checkout = after_edit(memory, latest)


def require_not_replaced(memory: Memory) -> None:
    if memory.successor:
        raise Conflict(
            f"{memory} was replaced by {memory.successor}.",
            advice="Use that ID, or undo the replacement: "
            f"`thyma history {memory}` names the change.",
            on_page="Change that one, or undo the replacement under Changes.",
            code="already_replaced",
        )


def require_live(memory: Memory) -> None:
    require_not_replaced(memory)
    if not memory.is_live or memory.is_expired:
        raise Conflict(
            f"{memory} is in the trash.",
            advice=f"Bring it back with `thyma restore {memory}`.",
            on_page="Restore it first, from its agent's Trash tab.",
            code="in_trash",
        )


def require_no_duplicate(memory: Memory) -> None:
    if duplicate := live_duplicate(memory):
        raise Conflict(
            f"{memory.agent} already has exactly this memory, as {duplicate}.", code="duplicate"
        )
