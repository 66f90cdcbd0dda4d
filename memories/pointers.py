"""Which memories the project's memory files point at, and which pointers dangle."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from agents.files import files_about, files_of
from agents.models import Agent, FilePointer, MemoryFile
from memories.access import by_any_id, live, visible
from memories.models import Memory, MovedEntry
from memories.scopes import find_elsewhere, latest_versions, with_personal
from memories.writes.copies import with_predecessors
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Project
from projects.prepared import among


@dataclass(frozen=True)
class Dangling:
    id: str
    line: int
    # True if it can be restored. Otherwise it was erased, or is hidden from the caller.
    is_trashed: bool
    # The memory to restore. It differs from `id` if that memory was replaced.
    target: str | None = None


def pointed_at(project: Project, *, unreplacing: Collection[int] = ()) -> set[int]:
    """Primary keys of the memories that pointers lead to or through. Bulk removals skip them.

    The memories in `unreplacing` are about to have their replacement undone, so their successors
    are not followed.
    """
    reported = FilePointer.objects.filter(file__in=files_about(project)).values("memory_id")
    moved = MovedEntry.objects.filter(is_pointed_at=True, memory__project=project).values("memory")
    memories = Memory.objects.filter(project=project)
    rows = memories.filter(public_id__in=reported).values_list("pk", "successor")
    successors = dict(rows.union(memories.filter(pk__in=moved).values_list("pk", "successor")))
    found: set[int] = set()
    while successors:
        found |= successors.keys()
        next_ids = {after for pk, after in successors.items() if after and pk not in unreplacing}
        successors = dict(memories.filter(pk__in=next_ids - found).values_list("pk", "successor"))
    return found


def files_pointing_at(memory: Memory) -> list[str]:
    return files_pointing_at_any(memory.project, [memory.pk])


def files_pointing_at_any(project: Project, keys: Iterable[int]) -> list[str]:
    """File names only: a full path could reveal too much to other readers of the memory."""
    lineage = Memory.objects.filter(among("pk", with_predecessors(keys)))
    reported = files_about(project).filter(pointers__memory_id__in=lineage.values("public_id"))
    moved = MovedEntry.objects.filter(memory__in=lineage, is_pointed_at=True)
    paths = reported.values_list("path", flat=True).union(moved.values_list("path", flat=True))
    return sorted({path.rpartition("/")[2] for path in paths})


def require_no_pointer(memory: Memory) -> None:
    if files := files_pointing_at(memory):
        raise Conflict(
            f"A pointer in {' and '.join(files)} leads to {memory}, and would dangle. "
            "Put its text back with `thyma untidy FILE`, or go ahead with --force.",
            code="pointed_at",
            files=files,
        )


def resolve_ids(actor: Actor, memory_ids: Iterable[str]) -> dict[str, Memory]:
    """`open_memory` for many IDs. Unknown IDs are left out."""
    wanted = set(memory_ids)
    found = by_any_id(actor, wanted)
    while successor_ids := {
        memory.successor_id for memory in found.values() if memory.successor_id
    }:
        successors = visible(actor).in_bulk(successor_ids)
        found = {
            memory_id: successors[memory.successor_id] if memory.successor_id else memory
            for memory_id, memory in found.items()
            if memory.successor_id is None or memory.successor_id in successors
        }
    # What is missing may be personal, and what is trashed may have been moved.
    sought = {each: each for each in wanted - found.keys()}
    sought |= {each: memory.public_id for each, memory in found.items() if not memory.is_live}
    away = latest_versions(actor, find_elsewhere(actor, sought.values())) if sought else {}
    return found | {each: away[key] for each, key in sought.items() if key in away}


def originals_of(
    actor: Actor, memory_ids: Sequence[str], fingerprint: str
) -> dict[str, list[MovedEntry]]:
    """For each ID, newest first: its latest moved entry, and those with this file fingerprint."""
    asked = {
        memory.pk: memory_id
        for holder in with_personal(actor)
        for memory_id, memory in by_any_id(holder, memory_ids).items()
    }
    entries = MovedEntry.objects.filter(memory__in=asked).select_related("memory")
    latest = entries.order_by("memory", "-moved_at").distinct("memory").values("pk")
    originals = defaultdict(list)
    for entry in entries.filter(Q(pk__in=latest) | Q(fingerprint=fingerprint)).order_by(
        "-moved_at"
    ):
        originals[asked[entry.memory_id]].append(entry)
    return originals


def dangling_by_file(actor: Actor, files: Sequence[MemoryFile]) -> dict[int, list[Dangling]]:
    """Dangling pointers by file, checked against the current memories, not those at report time."""
    is_live = Exists(live(actor).filter(public_id=OuterRef("memory_id")))
    # Only its own person can tell where the pointers of a personal file lead.
    is_own = Q(file__user=actor.user) if actor.reaches_personal else Q(pk__in=[])
    pointers = FilePointer.objects.filter(Q(file__private=False) | is_own, file__in=files)
    not_live = list(pointers.filter(~is_live))
    targets = resolve_ids(actor, (pointer.memory_id for pointer in not_live))
    dangling = defaultdict(list)
    for pointer in sorted(not_live, key=lambda pointer: pointer.line):
        target = targets.get(pointer.memory_id)
        if target is None or not target.is_live:
            trashed = target.public_id if target else None
            dangling[pointer.file_id].append(
                Dangling(pointer.memory_id, pointer.line, is_trashed=bool(trashed), target=trashed)
            )
    return dangling


def pointed_at_by(actor: Actor, agent: Agent) -> list[int]:
    """Primary keys of the memories that the agent's files point at, if they may be another's.

    Agents that tidy the same entry share one memory, which belongs to the first.
    """
    is_own = Exists(live(actor).filter(agent=agent, public_id=OuterRef("memory_id")))
    pointers = FilePointer.objects.filter(~is_own, file__in=files_of(actor, agent))
    memory_ids = set(pointers.values_list("memory_id", flat=True))
    return [each.pk for each in resolve_ids(actor, memory_ids).values()] if memory_ids else []


def pointers_of(actor: Actor, file: MemoryFile, limit: int) -> list[tuple[int, Memory]]:
    """The line number and live target of each of the file's first pointers."""
    lines = dict(file.pointers.order_by("line").values_list("memory_id", "line")[:limit])
    targets = resolve_ids(actor, lines)
    return [
        (line, targets[memory_id])
        for memory_id, line in lines.items()
        if memory_id in targets and targets[memory_id].is_live
    ]
