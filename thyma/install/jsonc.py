"""Editing JSON, with or without comments, while keeping every byte outside the edit."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Keys = tuple[str | int, ...]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[^\s\[\]{{}}:,/\"]++|\S", re.DOTALL)
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|{_COMMENT}", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING})|(?<![\[{{,\s])\s*+,(?=\s*+[\]}}])")


@dataclass
class _Node:
    # For an object's member, the start of its key.
    start: int
    end: int = 0
    key: str | None = None
    comma: int | None = None
    children: list["_Node"] = field(default_factory=list)


def parse(text: str) -> Any:
    """Raises ValueError, with the line and the column."""

    def blank(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"[^\n]", " ", found[0])

    bare = _STRING_OR_TRAILING_COMMA.sub(blank, _STRING_OR_COMMENT.sub(blank, text))
    return json.loads(bare) if bare.strip() else {}


def _read(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    node = _Node(token.start(), token.end())
    if (opening := token[0]) not in ("{", "["):
        return node
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            node.children[-1].comma = token.start()
        elif opening == "[":
            node.children.append(_read(token, tokens))
        else:
            next(tokens)
            member = _read(next(tokens), tokens)
            member.start, member.key = token.start(), json.loads(token[0])
            node.children.append(member)
    node.end = token.end()
    return node


def _child(node: _Node, key: str | int) -> _Node:
    # With duplicate keys, the last one wins.
    if isinstance(key, int):
        return node.children[key]
    return next(child for child in reversed(node.children) if child.key == key)


def _find(text: str, keys: Keys) -> _Node | None:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("/"))
    if (first := next(tokens, None)) is None:
        return None
    node = _read(first, tokens)
    for key in keys:
        node = _child(node, key)
    return node


def _indentation(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _space_before(text: str, position: int) -> int:
    while text[position - 1].isspace():
        position -= 1
    return position


def add(text: str, keys: Keys, name: str | None, value: Any) -> str:
    """Append a member to the object at `keys` or, without a name, an item to the list."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if (parent := _find(text, keys)) is None:
        gap = newline if text and not text.endswith("\n") else ""
        return add(f"{text}{gap}{{}}{newline}", keys, name, value)
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step = found[1] if found else "  "
    label = "" if name is None else f"{json.dumps(name)}: "
    closing = parent.end - 1
    at = _space_before(text, closing)
    last = parent.children[-1] if parent.children else None
    outer = _indentation(text, parent.start)

    if last and "\n" not in text[parent.start : closing]:
        added = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        starts_line = last and "\n" in text[_space_before(text, last.start) : last.start]
        inner = _indentation(text, last.start) if last and starts_line else outer + step
        body = json.dumps(value, indent=step, ensure_ascii=False)
        added = f"\n{label}{body}".replace("\n", newline + inner)
    if last is None:
        closer = "" if "\n" in text[at:closing] else newline + outer
        return text[:at] + added + closer + text[at:]
    if last.comma is not None:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    """The reverse of `add`."""
    parent = _find(text, keys[:-1])
    assert parent is not None
    node = _child(parent, keys[-1])
    start = _space_before(text, node.start)
    after = text[node.end :]
    if node.comma is not None:
        after = text[node.end : node.comma] + text[node.comma + 1 :]
    before = text[:start]
    if _TOKEN.findall(before)[-1].startswith("//") and not re.match(r"[ \t]*[\r\n]", after):
        before = text[: node.start]  # Keep the line break, or what follows would join the comment.
    if len(parent.children) == 1:
        if before.endswith(("{", "[")) and after.lstrip()[0] in "]}":
            after = after.lstrip()
    elif node.comma is None:
        comma = parent.children[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    return before + after
