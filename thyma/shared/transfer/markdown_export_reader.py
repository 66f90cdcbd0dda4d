"""Reading a Markdown export back, with its types, dates, tags and privacy."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from thyma.shared.json_type import Json
from thyma.shared.text.limits import NOTE_BYTES
from thyma.shared.transfer.fields import text_fields, type_named
from thyma.shared.transfer.markdown_export import JSON_DETAILS
from thyma.shared.transfer.records import Items, Problem, Record

_DETAILS = re.compile(
    r"^ *<!-- thyma-mem-\w+ (?P<date>\d{4}-\d\d-\d\d)(?P<pinned> pinned)?(?P<private> private)?"
    r"(?P<json> \{[^#\n]*\})?(?P<tags> #.*)? -->[ \t]*$",
    re.MULTILINE,
)
# Any title matches: if a user has edited it, private items must still be read as private.
_LIST_TITLE = re.compile(r"#\s(?:(Facts|Rules|Episodes)\sof\s(\S+)\s*|.*)")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
# Leaves room for a note's title and details. The server enforces the exact limit.
_MAX_CHARACTERS = 2 * NOTE_BYTES


def is_exported(head: str) -> bool:
    return bool(_DETAILS.search(head)) and (_is_note(head) or bool(_list_title(head)))


def read_exported(lines: Iterator[str], head: str) -> Items:
    if _is_note(head):
        for line, entry in _entries(lines, first=1, marker=None):
            yield _record(line, entry, _note)
    elif title := _list_title(head):
        first = head.count("\n", 0, head.index(title[0])) + 2
        agent = {"agent": title[2]} if title[2] else {}
        for line, entry in _entries(islice(lines, first - 1, None), first=first, marker="- "):
            yield _record(line, entry, lambda text: _item(text, type_named(title[1] or "")) | agent)


def _list_title(head: str) -> re.Match[str] | None:
    return _LIST_TITLE.fullmatch(head.lstrip("\ufeff\n").partition("\n")[0])


def _is_note(head: str) -> bool:
    title, rest, *_ = (*_BLANK_LINE.split(head.lstrip("\ufeff\n"), 1), "")
    return title.startswith("# ") and "\n" not in title and bool(_DETAILS.match(rest))


def _entries(
    lines: Iterator[str], *, first: int, marker: str | None
) -> Iterator[tuple[int, str | None]]:
    """Yield each entry's line number and text. The text is None if it is too long."""
    start, buffer, size = 0, list[str](), 0
    for number, line in enumerate(lines, first):
        if start and marker and line.startswith(marker):
            yield start, "".join(buffer) if size <= _MAX_CHARACTERS else None
            start, buffer, size = 0, [], 0
        if start or line.strip():
            start, size = start or number, size + len(line)
            buffer += [line] if size <= _MAX_CHARACTERS else []
    if start:
        yield start, "".join(buffer) if size <= _MAX_CHARACTERS else None


def _record(line: int, entry: str | None, read: Callable[[str], Json]) -> Record | Problem:
    if entry is None:
        return Problem(line, "It is too long for a memory.")
    try:
        return Record(line, read(entry))
    except (json.JSONDecodeError, RecursionError):
        return Problem(line, "The JSON in its comment is not valid.")


def _note(page: str) -> Json:
    title, details, text = (*_BLANK_LINE.split(page, 2), "", "")[:3]
    words = text_fields("note", text.strip(), title.removeprefix("# ").strip())
    return words | _metadata(_DETAILS.match(details))


def _item(entry: str, memory_type: str | None) -> Json:
    # Take the last details comment, since a memory may quote one. A hand-added item has none.
    details = [None, *_DETAILS.finditer(entry)][-1]
    text = entry[: details.start()] + entry[details.end() :] if details else entry
    text = text.removeprefix("- ").replace("\n  ", "\n").strip()
    return text_fields(memory_type, text) | _metadata(details)


def _metadata(details: re.Match[str] | None) -> Json:
    if details is None:
        return {}
    more = json.loads(details["json"] or "{}")
    return {name: more[name] for name in JSON_DETAILS if name in more} | {
        "created_at": f"{details['date']}T00:00:00+00:00",
        "pinned": bool(details["pinned"]),
        "private": bool(details["private"]),
        "tags": (details["tags"] or "").split(" #")[1:],
    }
