"""Editing TOML as `jsonc` edits JSON.

tomlkit finds and renders the table that changes, and only that table's text is replaced. Writing
the whole document back would regroup arrays of tables and take a removed table's trailing comments.
"""

import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable, Table

from thyma.install.jsonc import Keys


def parse(text: str) -> Any:
    # As strict as the coding tools are, and its errors name the line.
    return tomllib.loads(text)


def add(text: str, keys: Keys, name: str | None, value: Any) -> str:
    newline = _newline(text)
    if _lacks_last_newline(text):
        return add(text + newline, keys, name, value).removesuffix(newline)
    table = _find(tomlkit.parse(text), keys)
    if isinstance(value, dict) and not isinstance(table, InlineTable):
        nested = {str(name): value}
        for key in reversed(keys):
            nested = {str(key): nested}
        gap = newline if text else ""
        return text + gap + tomlkit.dumps(nested).replace("\n", newline)
    if (source := _source(table, text)) and not _has_subtables(table):
        line = tomlkit.dumps({str(name): value}).replace("\n", newline)
        return text.replace(source, source + line, 1)
    return _rewritten(text, keys, lambda table: table.update({name: value}))


def remove(text: str, keys: Keys) -> str:
    newline = _newline(text)
    if _lacks_last_newline(text):
        return remove(text + newline, keys).removesuffix(newline)
    if source := _source(_find(tomlkit.parse(text), keys), text):
        before, _, after = text.partition(source)
        # The blank line that `add` put before it.
        has_gap = (newline + before).endswith(newline * 2)
        return (before.removesuffix(newline) if has_gap else before) + after
    return _rewritten(text, keys[:-1], lambda table: table.pop(keys[-1]))


def _rewritten(text: str, keys: Keys, change: Callable[[Any], object]) -> str:
    document = tomlkit.parse(text)
    table = _find(document, keys)
    source = _source(table, text)
    change(table)
    return text.replace(source, _rendered(table), 1) if source else tomlkit.dumps(document)


def _find(item: Any, keys: Keys) -> Any:
    for key in keys:
        item = item[key]
    return item


def _source(item: Any, text: str) -> str | None:
    """The source text of a table, if it has its own header and occurs exactly once."""
    if not isinstance(item, Table) or item.is_super_table():
        return None
    source = _rendered(item)
    return source if text.count(source) == 1 else None


def _rendered(table: Table) -> str:
    trivia = table.trivia
    header = f"{trivia.indent}[{table.display_name}]{trivia.comment_ws}{trivia.comment}"
    return header + trivia.trail + table.as_string().removesuffix(_trailing_comments(table))


def _trailing_comments(table: Table) -> str:
    """The comments and blank lines after a table's last value, which belong to what follows."""
    trailing = ""
    for key, item in reversed(table.value.body):
        if key is not None:
            return (_trailing_comments(item) if isinstance(item, Table) else "") + trailing
        trailing = item.as_string() + trailing
    return trailing


def _has_subtables(table: Table) -> bool:
    return any(isinstance(item, Table | AoT) for _, item in table.value.body)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _lacks_last_newline(text: str) -> bool:
    return bool(text) and not text.endswith("\n")
