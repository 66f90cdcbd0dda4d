"""Context for a task, found by keyword in the local copy."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, filterfalse, zip_longest

from thyma.client.connection import Target
from thyma.offline import spool
from thyma.offline.by_path import PathIndex, most_specific_first, path_index_of
from thyma.offline.copy import LocalCopy, is_expired, line_of
from thyma.repository.marks import COMMAND_SECONDS, with_marks
from thyma.shared.globs import files_first
from thyma.shared.json_type import Json
from thyma.shared.text.conflicts import conflict_marks
from thyma.shared.text.display import age, one_line
from thyma.shared.text.feedback import DISPUTED
from thyma.shared.text.prompt_block import DEFAULT_BUDGET, DEFAULT_LIMIT, Entry, fit, headline_of
from thyma.shared.text.similar_tasks import names_more_of, share_most_words
from thyma.shared.text.topics import has_topic, is_general

FLOOR = 0.22
_HOOK_FLOOR = 0.3


def from_copy(
    target: Target,
    agent: str,
    task: str = "",
    *,
    files: Sequence[str] = (),
    limit: int = DEFAULT_LIMIT,
    budget: int = DEFAULT_BUDGET,
    from_hook: bool = False,
    known: Collection[str] = (),
    loaded: Collection[str] = (),
    tag: str | None = None,
    git_seconds: float = COMMAND_SECONDS,
) -> Json | None:
    from thyma.offline.keywords import search

    copy = LocalCopy.find(target)
    if copy is None or (synced_at := copy.shared.synced_at) is None:
        return None
    agent = agent.strip()
    lines = lines_for(target, copy, agent)
    query = task if has_topic(task, unasked=from_hook) else ""
    floor = _HOOK_FLOOR if from_hook or is_general(task) else FLOOR
    found, pins = search((line for line in lines if _is_wanted(line, tag)), query, floor)
    if files:
        at_files = most_specific_first(path_indexes_for(target, copy, agent), files)
        found = files_first([each for each in at_files if _has_tag(each, tag)], found)
    matches = [
        memory
        for memory in servable(found, loaded)
        if not memory["pinned"] and not _was_called_irrelevant(memory, task)
    ]
    pins = servable(pins, loaded)
    pins.sort(key=lambda memory: (memory not in found, memory["updated_at"]))
    interleaved = chain.from_iterable(zip_longest(pins, matches[:limit]))
    wanted = [memory for memory in interleaved if memory and memory["id"] not in known]
    conflicts = copy.shared.conflicts + copy.own(agent).conflicts
    marked = with_marks(target.worktree, wanted, git_seconds)
    entries = [entry_of(each, agent, conflicts) for each in marked]
    block, count = fit(entries, budget=budget, left_out=len(matches[limit:]))
    return {
        "has_context": count > 0,
        "memory_count": count,
        "prompt_block": block,
        "memory_ids": [entry.id for entry in entries[:count]],
        "notice": "Offline: searched by keyword only, in a local copy that was last updated "
        f"{age(synced_at)}, so memories may be missing. New ones are queued.",
    }


def _was_called_irrelevant(memory: Json, task: str) -> bool:
    return any(
        share_most_words(task, other) and not names_more_of(_headline(memory), task, other)
        for other in memory.get("irrelevant_for", ())
    )


def _headline(memory: Json) -> str:
    return headline_of(memory["text"], title=memory["title"], when=memory["when"])


def _is_wanted(line: bytes, tag: str | None) -> bool:
    if tag is None and b'"expires_at"' not in line:
        return True  # Most lines need no parsing.
    try:
        memory = json.loads(line)
    except ValueError:
        return False
    return _has_tag(memory, tag) and not is_expired(memory)


def _has_tag(memory: Json, tag: str | None) -> bool:
    return tag is None or one_line(tag).lower() in (one_line(t).lower() for t in memory["tags"])


def lines_for(target: Target, copy: LocalCopy, agent: str) -> Iterator[bytes]:
    """The memories that the agent may read, with those that are still queued."""
    return chain(copy.shared.lines(), copy.own(agent).lines(), _queued(target, agent))


def path_indexes_for(target: Target, copy: LocalCopy, agent: str) -> list[PathIndex]:
    """Those of the same memories that have paths."""
    synced = map(path_index_of, (copy.shared, copy.own(agent)))
    return [*synced, PathIndex(_queued(target, agent))]


def servable(ranked: Iterable[Json], loaded: Collection[str]) -> list[Json]:
    """Without the expired, and what the tool has loaded. Of equal texts, the first is kept."""
    best: dict[str, Json] = {}
    files = set(loaded)
    for memory in filterfalse(is_expired, ranked):
        if files.isdisjoint(memory.get("loaded_with", ())):
            best.setdefault(memory["text"].casefold(), memory)
    return list(best.values())


def _queued(target: Target, agent: str) -> list[bytes]:
    """The spool's memories that this agent may read, as lines of a local copy."""
    lines = []
    for entry in spool.entries_for(target):
        if entry.kind != spool.MEMORY or entry.refusal or "user_id" in entry.body:
            continue
        memory: Json = {"title": None, "when": None, "tags": [], "pinned": False} | entry.body
        is_shared = memory["type"] != "episodic" and not memory.get("private")
        if (
            is_shared
            or memory.get("personal")
            or str(memory["agent"]).casefold() == agent.casefold()
        ):
            memory |= {"id": entry.id, "text": entry.text, "updated_at": entry.queued_at}
            lines.append(line_of(memory))
    return lines


def entry_of(memory: Json, reader: str, conflicts: Sequence[Sequence[str]] = ()) -> Entry:
    disputed = [DISPUTED] if memory.get("disputes") else []
    return Entry(
        id=memory["id"],
        type=memory["type"],
        headline=_headline(memory),
        updated_at=datetime.fromisoformat(memory["updated_at"]),
        author=None if memory["agent"].casefold() == reader.casefold() else memory["agent"],
        pinned=memory["pinned"],
        marks=[*disputed, *conflict_marks(memory["id"], conflicts), *memory.get("marks", ())],
        personal=memory.get("personal", False),
        origin=memory.get("origin"),
    )
