"""Merging memories into a survivor, to which their IDs then resolve."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from memories.access import access_changeable_memory, access_memory, is_shared
from memories.experience.models import CORRECTION
from memories.experience.protection import is_irreplaceable
from memories.journal import BATCH_SIZE, Event, Journal, State, record
from memories.models import Action, Memory, MemoryType
from memories.writes.copies import update_copies
from memories.writes.drafts import MAX_TAGS, merge_cues, merge_paths
from memories.writes.edit import require_live
from memories.writes.expiry import require_may_expire
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.guard.corrections import CorrectionType
from thyma.shared.text.display import one_line

Merge = tuple[Memory, Sequence[Memory]]

_MAX_QUOTED_LENGTH = 300
_TYPE_TAGS = set(CorrectionType)
_WRITING_COMMANDS: dict[str, str] = {
    MemoryType.SEMANTIC: "learn",
    MemoryType.PROCEDURAL: "practice",
    MemoryType.EPISODIC: "observe",
}


@dataclass(frozen=True)
class Replaced:
    change: str | None
    id: str


def why_not_replace(old: Memory, new: Memory) -> str:
    """Whoever could read the old memory must be able to follow its ID to the new one."""
    if old.end_user != new.end_user:
        return f"{old} and {new} do not have the same user_id."
    if is_shared(old) and not is_shared(new):
        return f"The team shares {old}, so an episode or private memory cannot replace it."
    if old.agent_id != new.agent_id and not is_shared(old):
        return f"{old} is not shared, so only a memory of {old.agent} can replace it."
    if old.private and new.private and old.author_id != new.author_id:
        return f"{old} and {new} are private to different people."
    if new.type == MemoryType.EPISODIC != old.type:
        return f"Episodes are pruned with age, so one cannot replace {old}."
    return ""


def merge(journal: Journal, merges: Sequence[Merge]) -> None:
    """Each survivor takes over the pins, tags, cues and paths of the memories that it replaces."""
    now, replaced, enriched = timezone.now(), list[Memory](), {}
    for survivor, olds in merges:
        before = State.of(survivor)
        for old in olds:
            if reason := why_not_replace(old, survivor):
                raise Invalid(reason)
            survivor.pinned |= old.pinned
            # A correction's type is one of its tags, and the survivor keeps its own.
            tags = [each for each in old.tags if old.source != CORRECTION or each not in _TYPE_TAGS]
            survivor.tags = sorted([*dict.fromkeys([*survivor.tags, *tags])][:MAX_TAGS])
            survivor.cues = merge_cues(survivor.cues, old.cues)
            survivor.paths = merge_paths(survivor.paths, old.paths)
            old.deleted_at, old.successor = now, survivor
        replaced += olds
        if State.of(survivor) != before:
            enriched[survivor.pk] = survivor
    journal.save(list(enriched.values()), Event.EDITED)
    for start in range(0, len(replaced), BATCH_SIZE):
        journal.save(replaced[start : start + BATCH_SIZE], Event.REPLACED)


def replace_memory(actor: Actor, old_id: str, new_id: str) -> Replaced:
    with record(actor, Action.REPLACE) as journal:
        old, new = access_memory(actor, old_id), access_changeable_memory(actor, new_id)
        if old == new:
            raise Invalid(f"{old} cannot replace itself. Name two memories.")
        if old.successor != new:
            require_live(old)
            require_live(new)
            if new.expires_at:
                require_may_expire(old)
            merge(journal, [(new, [old])])
            update_copies(journal)
    return Replaced(journal.change_id, new.public_id)


def replacing_command(old: Memory, new: Memory) -> str | None:
    """The command that replaces `old` with the stored `new`, or None if that is not allowed."""
    if why_not_replace(old, new) or is_irreplaceable(old):
        return None
    texts = [new.when, new.body] if new.type == MemoryType.PROCEDURAL else [new.body]
    # Repeating the write is clearest, but works only for a short single line.
    if (
        new.type in _WRITING_COMMANDS
        and new.private == old.private
        and not (new.end_user or new.expires_at)
        and all(len(text) <= _MAX_QUOTED_LENGTH for text in texts)
        and all(text == one_line(text) and not text.startswith("-") for text in texts)
    ):
        words = ["--when", new.when, "--then", new.body] if len(texts) == 2 else texts
        flags = [*(["--private"] if new.private else []), "--replaces", old.public_id]
        return shlex.join(["thyma", _WRITING_COMMANDS[new.type], new.agent.name, *words, *flags])
    whose = [f"--user-id={new.end_user}"] if new.end_user else []
    return shlex.join(["thyma", "replace", str(old), "--with", str(new), *whose])
