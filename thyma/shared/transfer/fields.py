"""Mapping a CSV row or JSON object to a memory, by the usual names for each field."""

import re
from collections.abc import Mapping
from contextlib import suppress
from json import loads
from unicodedata import normalize

from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten
from thyma.shared.transfer.cells import is_empty, keyword, normalise_name, read_flag
from thyma.shared.transfer.columns import SECONDARY_TEXT_NAMES, columns_among
from thyma.shared.transfer.dates import read_date
from thyma.shared.transfer.records import BadRecord

_TYPES = {
    "semantic": "semantic",
    "fact": "semantic",
    "episodic": "episodic",
    "episode": "episodic",
    "procedural": "procedural",
    "rule": "procedural",
    "note": "note",
}
_RULE = re.compile(r"When: (.+?) (?:→|->) Then: (.+)", re.DOTALL)
_TITLE_WIDTH = 80


def has_own_text(members: Json) -> bool:
    """Whether an object is itself a memory. A wrapper may have a description, but no text."""
    name = columns_among(members).get("text", "")
    return normalise_name(name) not in SECONDARY_TEXT_NAMES and isinstance(members.get(name), str)


def type_named(word: str) -> str | None:
    return _TYPES.get(keyword(word).removesuffix("s"))


def memory_from(row: Json, columns: Mapping[str, str], dates: str | None) -> Json:
    given = {field: row.get(name) for field, name in columns.items()}
    fields = {
        name: _text(given.pop(name, None), name) for name in ("text", "title", "when", "then")
    }
    given = {field: value for field, value in given.items() if not is_empty(value)}
    memory: Json = {"tags": tags_from(given.get("tags"))}
    kind = _text(given.get("type"), "type").lower()
    memory_type = type_named(kind)
    if kind and not memory_type:
        memory["tags"].append(kind)  # Another store's own kind, such as "preference".
    memory["tags"] = [normalize("NFC", tag) for tag in memory["tags"]]
    memory |= text_fields(memory_type, **fields)
    for name in given.keys() & {"cues", "paths"}:
        # Not split at commas, which a sentence or a glob may hold.
        memory[name] = _list_from(given[name], name, separators=r"[;|\n]")
    for name in given.keys() & {"private", "pinned"}:
        memory[name] = read_flag(given[name], name)
    for name in given.keys() & {"created_at", "updated_at"}:
        memory[name] = read_date(given[name], dates)
    for name in given.keys() & {"id", "agent", "user_id"}:
        memory[name] = _text(given[name], name)
    return memory


def user_id_in(row: Json) -> str:
    return _text(row.get(columns_among(row).get("user_id", "user_id")), "user_id")


def text_fields(
    memory_type: str | None, text: str, title: str = "", when: str = "", then: str = ""
) -> Json:
    """A memory's type and text fields. A missing type is inferred from the fields that are set."""
    could_be_rule = memory_type in (None, "procedural") and not title
    if could_be_rule and not then and (rule := _RULE.fullmatch(text)):
        text, when, then = "", rule[1], rule[2]
    memory_type = memory_type or ("procedural" if then else "note" if title else "semantic")
    if memory_type == "procedural" and not then:
        text, then = "", text
    if memory_type == "note":
        title = title or shorten(text.partition("\n")[0], _TITLE_WIDTH)
    elif memory_type != "procedural" and title and text:
        text, title = f"{title}: {text}", ""
    fields = {"text": text, "title": title, "when": when, "then": then}
    return {"type": memory_type} | {name: value for name, value in fields.items() if value}


def tags_from(value: object) -> list[str]:
    parts = _list_from(value, "tags", separators="[,;|]")
    return [tag for part in parts if (tag := part.strip("[]'\" "))]


def _list_from(value: object, name: str, *, separators: str) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = loads(value)
    parts = value if isinstance(value, list) else re.split(separators, _text(value, name))
    return [text for part in parts if (text := _text(part, f"A {name.removesuffix('s')}"))]


def _text(value: object, name: str) -> str:
    if isinstance(value, list | dict):
        raise BadRecord(f"{name} must be text, not a list or an object.")
    return "" if value is None else str(value).strip()
