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
    """The longest entry is cut to make room. If that is not enough, the block stays as it is."""
    entry = next((each for each in _ENTRY.finditer(block) if each["id"] == memory_id), None)
    if entry is None or old == new:
        return block
    marks = entry["marks"].replace(_joined(old), "") + _joined(new)
    marked = block[: entry.start("marks")] + marks + block[entry.end("marks") :]
    if len(marked) <= budget:
        return marked
    longest = max(_ENTRY.finditer(marked), key=lambda each: len(each["text"]))
    before, after = marked[: longest.start("text")], marked[longest.end() :]
    more = f" (more: `thyma open {longest['id']}`)"
    width = budget - len(before + more + after)
    if width < SHORTEST_LONE_EXCERPT:
        return block
    return before + shorten(longest["text"], width) + more + after


def _joined(marks: Sequence[str]) -> str:
    return "".join(f", {one_line(mark)}" for mark in marks)
