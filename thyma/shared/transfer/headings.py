"""Tracking the headings above the current line of a Markdown file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from thyma.shared.text.display import shorten

_FILE_NAME = re.compile(r"`?[\w./-]+\.(?:mdc?|txt)`?", re.IGNORECASE)
_TAG_WIDTH = 64
# Headings are shortened to this, since every memory under one repeats it.
_WIDTH = 300


@dataclass
class Heading:
    line: int
    level: int
    text: str
    has_content: bool = False


class Outline:
    def __init__(self, title: str) -> None:
        """`title` comes from the front matter. A level 1 heading overrides it."""
        self._title = title
        self._open: list[Heading] = []

    def open(self, heading: Heading) -> None:
        self._open.append(heading)

    def close(self, level: int) -> Iterator[Heading]:
        """End the sections of this level and deeper, and yield those that were empty."""
        while self._open and self._open[-1].level >= level:
            heading = self._open.pop()
            if not heading.has_content:
                yield heading

    def mark_used(self) -> None:
        for heading in self._open:
            heading.has_content = True

    @property
    def lines(self) -> list[int]:
        return [heading.line for heading in self._open]

    @property
    def tags(self) -> list[str]:
        return [shorten(heading.text, _TAG_WIDTH) for heading in self._open[-1:] if heading.text]

    @property
    def prefix(self) -> str:
        """The heading path, such as `Git > Never: `.

        A title that is only a file name is omitted.
        """
        names = [shorten(heading.text, _WIDTH).rstrip(":") for heading in self._open]
        if names and self._open[0].level == 1 and _FILE_NAME.fullmatch(names[0]):
            del names[0]
        if not (self._open and self._open[0].level == 1):
            names.insert(0, shorten(self._title, _WIDTH))
        path = " > ".join(filter(None, names))
        return f"{path}: " if path else ""


def heading_from_tag(tag: str) -> str:
    """The prefix for a memory whose heading was stored only as a tag."""
    if _FILE_NAME.fullmatch(tag):
        return ""
    return f"{tag[:1].upper()}{tag[1:].rstrip(':')}: "
