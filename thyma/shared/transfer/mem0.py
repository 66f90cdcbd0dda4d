"""mem0's listings and history, OpenMemory's export, and the Markdown of mem0's plugin."""

import re
from collections.abc import Iterator

from thyma.shared.json_type import Json
from thyma.shared.text.limits import NOTE_BYTES
from thyma.shared.transfer.cells import normalise_name
from thyma.shared.transfer.fields import memory_from, tags_from
from thyma.shared.transfer.records import BadRecord, Items, Problem, Record

SOURCE = "mem0"
# The SDK's default page, the hosted service's, and the most that the server lists.
PAGE_SIZES = (20, 100, 1000)
_COLUMNS = {name: name for name in ("text", "id", "tags", "created_at", "updated_at")}
_PYTHON_NAMES = {
    normalise_name(name): name
    for name in ("memory_id", "new_memory", "user_id", "created_at", "updated_at")
}
# Ignored fields: mem0's internal data, and earlier states of a memory.
_BOOKKEEPING = ("hash", "score", "state", "memory_id", "new_memory", "old_memory", "event")
_FIELD = re.compile(r"(id|created_at|updated_at|type|confidence|branch|files|categories)\s*:(.*)")
_PLUGIN_START = re.compile(r"^---[ \t]*\n\s*+id\s*:.*\n(?:.*\n){0,5}?\s*+created_at\s*:", re.M)


def is_record(row: Json) -> bool:
    return ("memory" in row and "id" in row) or {"content", "state", "id"} <= row.keys()


def is_history(row: Json) -> bool:
    return {"memory_id", "new_memory", "event"} <= row.keys()


def with_python_names(row: Json) -> Json:
    """mem0's TypeScript SDK writes `memoryId` where the Python one writes `memory_id`."""
    return {_PYTHON_NAMES.get(normalise_name(name), name): value for name, value in row.items()}


def is_plugin_export(head: str) -> bool:
    return bool(_PLUGIN_START.search(head[:5000]))


def as_plain_record(row: Json) -> Json:
    read = ("categories", *_BOOKKEEPING)
    plain = {name: value for name, value in row.items() if name not in read}
    tags = tags_from(row.get("categories")) + tags_from(row.get("tags"))
    is_deleted = row.get("state") in ("deleted", "archived") or row.get("event") == "DELETE"
    return plain | {"tags": tags} | ({"deleted": True} if is_deleted else {})


def read_plugin_export(lines: Iterator[str], dates: str | None) -> Items:
    for line, fields, text in _blocks(lines):
        tags = [*tags_from(fields.get("categories")), *tags_from(fields.get("type"))]
        try:
            memory = memory_from(fields | {"text": text, "tags": tags}, _COLUMNS, dates)
            yield Record(line, memory | {"source": SOURCE})
        except BadRecord as error:
            yield Problem(line, str(error))


def _blocks(lines: Iterator[str]) -> Iterator[tuple[int, Json, str]]:
    """Yield each block's line, fields and text.

    A model writes these files, so `---` opens a block only if a known field follows it.
    """
    start, fields, text, size = 0, Json(), list[str](), 0
    ruler, in_fields = 0, False

    def finished() -> Iterator[tuple[int, Json, str]]:
        if start:
            yield (
                start,
                fields,
                "".join(text).strip().rstrip("-").strip() if ruler else "".join(text),
            )

    for number, line in enumerate(lines, 1):
        stripped = line.strip()
        field = _FIELD.fullmatch(stripped)
        if field and ruler:
            yield from finished()
            start, fields, text, size, ruler, in_fields = ruler, {}, [], 0, 0, True
        if in_fields and stripped == "---":
            in_fields = False
        elif in_fields and field:
            fields[field[1]] = field[2].strip().strip("\"'")
        elif not (in_fields and re.match(r"\w+:|$", stripped)):
            in_fields = False
            ruler = number if stripped == "---" else 0 if stripped else ruler
            if size <= NOTE_BYTES:  # A larger record is refused anyway.
                text.append(line)
                size += len(line)
    yield from finished()
