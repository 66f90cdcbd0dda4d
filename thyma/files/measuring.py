"""Measure a memory file: how full it is, what is never loaded, and what it points at."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from thyma.files.document import Document, parse
from thyma.files.limits import Gauge, OtherFile, gauge, limits_of
from thyma.files.pointers import Pointer
from thyma.files.textfile import TextFile, read_file
from thyma.shared.errors import ThymaError
from thyma.shared.text.limits import FILE_NEARLY_FULL
from thyma.shared.text.redaction import redact

_EXCERPT_LENGTH = 100


@dataclass(frozen=True)
class UnloadedEntry:
    """An entry that is wholly or partly beyond what a tool loads."""

    path: Path
    line: int
    text: str
    tool: str

    def as_json(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "line": self.line,
            "excerpt": excerpt(self.text),
            "tool": self.tool,
        }


@dataclass(frozen=True)
class Measurement:
    document: Document
    gauges: list[Gauge]
    unloaded: list[UnloadedEntry]
    pointers: list[Pointer]

    @property
    def file(self) -> TextFile:
        return self.document.file

    @property
    def is_nearly_full(self) -> bool:
        return any(each.fullness > FILE_NEARLY_FULL for each in self.gauges)

    def sizes(self) -> dict[str, Any]:
        return {
            "bytes": len(self.file.data),
            "lines": len(self.document.lines),
            "limits": [
                {
                    "tool": each.limit.tool,
                    "unit": each.limit.unit,
                    "used": each.used,
                    "maximum": each.limit.maximum,
                    "shared": each.limit.shared,
                }
                for each in self.gauges
            ],
        }


def measure(file: TextFile, tool: str | None = None) -> Measurement:
    """Needs no server. Without `tool`, the file's name decides whose limits apply."""
    document = parse(file)
    gauges = [gauge(document, limit) for limit in limits_of(file.path, tool)]
    unloaded = list(_unloaded_entries(document, gauges))
    for each in gauges:
        unloaded += _unloaded_in_nested_files(each)
    return Measurement(document, gauges, unloaded, document.pointers())


def excerpt(text: str) -> str:
    """The start of an entry, on one line.

    It is redacted first, as half a secret goes undetected.
    """
    start = redact(text[: _EXCERPT_LENGTH * 20]).text.encode("utf-8", "replace").decode()
    line = " ".join(start.split())
    return line if len(line) <= _EXCERPT_LENGTH else line[: _EXCERPT_LENGTH - 1] + "…"


def _unloaded_entries(document: Document, gauges: list[Gauge]) -> Iterator[UnloadedEntry]:
    cuts = [(each.cut, each.limit.tool) for each in gauges if each.cut is not None]
    if not cuts:
        return
    cut, tool = min(cuts)
    markup = document.markup_lines()
    for block in document.blocks:
        is_rule = block.kind not in ("heading", "rule") and block.start not in markup
        if block.end > cut and is_rule:
            # If the cut falls inside an entry, report the part that is lost.
            start = max(block.start, cut)
            yield UnloadedEntry(
                document.file.path, start + 1, document.source(start, block.end), tool
            )


def _unloaded_in_nested_files(own: Gauge) -> Iterator[UnloadedEntry]:
    """The entries that this file pushes out of the nested files loaded after it."""
    limit = own.limit
    if own.used <= limit.maximum:
        return
    before = (*limit.before, OtherFile(Path(), own.own))
    for nested in limit.after:
        try:
            document = parse(read_file(nested.path))
        except ThymaError:  # It still counts towards the limit. Its own check reports the error.
            pass
        else:
            yield from _unloaded_entries(document, [gauge(document, replace(limit, before=before))])
        before += (nested,)
