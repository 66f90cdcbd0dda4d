"""Line-based edits to a file. Their diff takes linear time, unlike difflib's."""

from collections.abc import Sequence
from typing import NamedTuple

from thyma.files.textfile import split_lines


class Edit(NamedTuple):
    """Lines `start` to `end`, the end excluded, become `text`."""

    start: int
    end: int
    text: str


def apply_edits(lines: Sequence[str], edits: Sequence[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(edits):
        parts += [*lines[position : edit.start], edit.text]
        position = edit.end
    return "".join([*parts, *lines[position:]])


def unified_diff(name: str, lines: Sequence[str], edits: Sequence[Edit]) -> str:
    shown = [f"--- {name}", f"+++ {name}"] if edits else []
    growth = 0
    for edit in sorted(edits):
        old, new = lines[edit.start : edit.end], split_lines(edit.text)
        shown.append(
            f"@@ -{_span(edit.start, len(old))} +{_span(edit.start + growth, len(new))} @@"
        )
        shown += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        growth += len(new) - len(old)
    return "\n".join(line.rstrip("\r\n") for line in shown)


def _span(start: int, count: int) -> str:
    return f"{start + 1 if count else start},{count}"
