"""Text between `<private>` and `</private>`, which claude-mem and engram keep out of a store."""

import re
from collections.abc import Iterator

from thyma.shared.transfer.records import Item, Record

# A tag in backticks is only mentioned.
_TAG = re.compile(r"(?<!`)</?private>|</?private>(?!`)", re.IGNORECASE)


def is_tag(text: str) -> bool:
    return bool(_TAG.fullmatch(text))


def has_tag(text: str) -> bool:
    return bool(_TAG.search(text))


class PrivateLines:
    """The numbers of the lines that start between the tags. An unclosed tag runs to the end."""

    def __init__(self) -> None:
        self.numbers: set[int] = set()

    def watch(self, lines: Iterator[str]) -> Iterator[str]:
        depth = 0
        for number, line in enumerate(lines, 1):
            if depth:
                self.numbers.add(number)
            for tag in _TAG.finditer(line):
                depth = max(0, depth - 1) if "/" in tag[0] else depth + 1
            yield line


def private_if_tagged(item: Item) -> Item:
    if isinstance(item, Record):
        values = [*item.fields.values(), *(item.fields.get("tags") or [])]
        if any(isinstance(value, str) and has_tag(value) for value in values):
            return Record(item.line, item.fields | {"private": True})
    return item
