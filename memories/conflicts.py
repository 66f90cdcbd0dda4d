"""Known conflicts, which briefings mark until one side changes or somebody keeps both."""

from collections.abc import Iterable, Sequence

from django.db.models import Exists, OuterRef, QuerySet

from memories.models import Memory, Problem
from memories.upkeep.checking import COMPARED_TYPES
from memories.upkeep.findings import add_findings, open_findings, written_at
from projects.models import Project

MAX_COPIED = 1000


def record_conflicts(memory: Memory, similar: Iterable[tuple[Memory, str]]) -> None:
    """Store those that a write found, so that no briefing waits for the background job."""
    add_findings(
        (Problem.CONFLICT, other, memory)
        for other, relation in similar
        if relation == Problem.CONFLICT and _is_reviewed(memory) and _is_reviewed(other)
    )


def _is_reviewed(memory: Memory) -> bool:
    return memory.type in COMPARED_TYPES and not memory.end_user


def conflicts_among(memories: Sequence[Memory]) -> list[tuple[str, str]]:
    """The IDs of each pair, older first. The memories must have been loaded by a search `Scope`."""
    # By text, since a briefing may serve another agent's copy in place of either side.
    by_hash = {memory.content_hash: memory for memory in reversed(memories)}
    hashes = {(each.content_hash, other) for each in memories for other in each.conflicting_hashes}
    return [
        _older_first(by_hash[one], by_hash[other])
        for one, other in sorted(hashes)
        if other in by_hash
    ]


def conflicts_within(project: Project, among: QuerySet[Memory]) -> list[tuple[str, str]]:
    """The same for a local copy: the newest pairs that it holds both sides of."""
    sides = [Exists(among.filter(pk=OuterRef(side))) for side in ("first", "second")]
    found = open_findings(project).filter(*sides, problem=Problem.CONFLICT).order_by("-id")
    loaded = found.select_related("first", "second").defer("first__body", "second__body")
    return [_older_first(each.first, each.second) for each in loaded[:MAX_COPIED]]


def _older_first(*pair: Memory) -> tuple[str, str]:
    older, newer = sorted(pair, key=written_at)
    return older.public_id, newer.public_id
