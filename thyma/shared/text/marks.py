"""Changing the marks of an entry in a prompt block that the server has already fitted."""

import re
from collections.abc import Sequence

from thyma.shared.text.display import one_line, shorten
from thyma.shared.text.prompt_block import SHORTEST_LONE_EXCERPT

# See `prompt_block.Entry.line`. A path in a mark may have brackets, but is between backticks.
_ENTRY = re.compile(
    r"^- \[(?P<id>[\w-]+)(?P<marks>(?:`[^`\n]*`|[^\]\n])*+)\] "
    r"(?P<text>.*?)(?: \(more: `thyma open (?P=id)`\))?$",
    re.MULTILINE,
)


def replace_marks(
    block: str, memory_id: str, old: Sequence[str], new: Sequence[str], budget: int
) -> str:
    """The longest entries are cut to make room. If that is not enough, the block stays as it is."""
    entry = next((each for each in _ENTRY.finditer(block) if each["id"] == memory_id), None)
    if entry is None or old == new:
        return block
    marks = entry["marks"].replace(_joined(old), "") + _joined(new)
    marked = block[: entry.start("marks")] + marks + block[entry.end("marks") :]
    while len(marked) > budget:
        if len(shorter := _cut_longest(marked, budget)) >= len(marked):
            return block
        marked = shorter
    return marked


def _cut_longest(block: str, budget: int) -> str:
    longest = max(_ENTRY.finditer(block), key=lambda each: len(each["text"]))
    before, after = block[: longest.start("text")], block[longest.end() :]
    more = f" (more: `thyma open {longest['id']}`)"
    width = max(budget - len(before + more + after), SHORTEST_LONE_EXCERPT)
    return before + shorten(longest["text"], width) + more + after


def _joined(marks: Sequence[str]) -> str:
    return "".join(f", {one_line(mark)}" for mark in marks)
