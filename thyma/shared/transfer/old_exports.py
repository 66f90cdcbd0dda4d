"""Restoring headings to the Markdown imports in an export from Thyma 0.1.

That release kept a heading only as a tag. The migration `restore_imported_headings` repairs a
database by the same heuristics.
"""

import re
from datetime import datetime, timedelta
from itertools import groupby

from thyma.shared.json_type import Json
from thyma.shared.transfer.headings import heading_from_tag
from thyma.shared.transfer.records import Item, Items, Record, Remark

_MAX_IMPORT_DELAY = timedelta(minutes=5)


def with_headings(items: Items, head: str) -> Items:
    first_line = head.lstrip().partition("\n")[0]
    if not re.search(r'"kind":\s*"project"', first_line) or '"keeps_headings"' in first_line:
        yield from items
        return
    # Headings by memory ID, kept so that bootstrapped copies get them too.
    headings: dict[str, str] = {}
    for imported_at, run in groupby(items, _imported_at):
        if imported_at:
            batch = [item for item in run if isinstance(item, Record)]
            run = iter(batch)
            if _came_from_markdown([record.fields for record in batch]):
                headings |= {str(each.fields["id"]): _heading(each.fields) for each in batch}
        for item in run:
            yield _restored(item, headings) if isinstance(item, Record) else item
    if any(headings.values()):
        yield Remark("Memories that an earlier release had imported got their headings back.")


def _imported_at(item: Item) -> str | None:
    """When the memory was imported, which is the same for its whole batch."""
    match item.fields if isinstance(item, Record) else None:
        case {
            "id": str(),
            "source": "import",
            "history": [{"action": "import", "at": str(at), "tags": list()}, *_],
        }:
            return at
    return None


def _came_from_markdown(memories: list[Json]) -> bool:
    counts = [len(memory["history"][0]["tags"]) for memory in memories]
    # Once a file has had a heading, all that follows has one.
    return counts == sorted(counts) and counts[-1] == 1 and all(map(_is_plain, memories))


def _is_plain(memory: Json) -> bool:
    first = memory["history"][0]
    try:
        age = datetime.fromisoformat(first["at"]) - datetime.fromisoformat(memory["created_at"])
    except (KeyError, TypeError, ValueError):
        return False
    is_marked = first.get("private") or first.get("pinned")
    # Markdown cannot name an agent, so its memories belong to the agent that imported them.
    names_its_agent = first.get("agent") != memory.get("agent")
    is_listed = memory.get("type") in ("semantic", "procedural")
    return is_listed and not (is_marked or names_its_agent) and abs(age) < _MAX_IMPORT_DELAY


def _heading(memory: Json) -> str:
    tags = memory["history"][0]["tags"]
    return heading_from_tag(str(tags[0])) if tags and tags[0] in (memory.get("tags") or []) else ""


def _restored(record: Record, headings: dict[str, str]) -> Record:
    memory = record.fields
    source = memory.get("copy_of") if memory.get("follows_original") else memory.get("id")
    heading = headings.pop(str(memory.get("id")), "") or headings.get(str(source), "")
    match memory.get("history"):
        case [{"words": {"body": str(body)} as words} as first, *later] if heading and not any(
            not isinstance(past, dict) or past.get("words") for past in later
        ):
            headings[str(memory.get("id"))] = heading
            part = "then" if memory.get("type") == "procedural" else "text"
            history = [first | {"words": words | {"body": heading + body}}, *later]
            return Record(
                record.line, memory | {"text": None, part: heading + body, "history": history}
            )
    return record
