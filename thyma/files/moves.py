"""A move replaces some lines of a file with one pointer. This module renders the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from thyma.files.document import Document, as_note
from thyma.files.edits import Edit, apply_edits
from thyma.files.managed import managed_lines
from thyma.files.phrases import shorten
from thyma.files.pointers import (
    HINT,
    HINT_WITH_COPIES,
    MARKER,
    RULES_FOLDER,
    TRIGGER_LENGTH,
    pointer_line,
)
from thyma.files.textfile import line_end, usual_newline
from thyma.files.topics import Topic
from thyma.shared.text.limits import NOTE_BYTES


@dataclass(frozen=True)
class Move:
    """Lines `start` to `end`, the end excluded."""

    start: int
    end: int
    trigger: str
    title: str
    # A linked topic file, whose text is stored in the memory too.
    topic: Topic | None = None
    cues: tuple[str, ...] = ()

    def original(self, document: Document) -> str:
        return document.source(self.start, self.end)

    def note(self, document: Document) -> str:
        entry = as_note(self.original(document))
        return self.topic.appended_to(entry) if self.topic else entry

    def pointer(self, document: Document, memory_id: str) -> str:
        """The pointer's line. It keeps the item's list marker, so that the list stays one list."""
        item = MARKER.match(document.prose[self.start])
        marker = item[1] + item[2] if item and len(item[1] + item[2]) <= 5 else "-"
        line = pointer_line(marker, self.trigger, memory_id, document.file.encoding)
        return line + line_end(document.lines[self.end - 1])


@dataclass(frozen=True)
class Rendering:
    text: str
    edits: list[Edit]
    # The line number of each move's pointer.
    lines: list[int]


def note_size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def split_to_fit(move: Move, document: Document) -> list[Move]:
    """Split a move that is too large for one note. Empty if a single line is too large."""
    if note_size(move.original(document)) <= NOTE_BYTES:
        return [move]
    spans, start, size = [], move.start, 0
    for number in range(move.start, move.end):
        line_size = note_size(document.lines[number])
        if line_size > NOTE_BYTES:
            return []
        if size + line_size > NOTE_BYTES:
            spans.append((start, number))
            start, size = number, 0
        size += line_size
    parts = []
    for count, (first, end) in enumerate([*spans, (start, move.end)], 1):
        while end > first + 1 and not document.lines[end - 1].strip():
            end -= 1
        label = f" (part {count} of {len(spans) + 1})"
        trigger = shorten(move.trigger, TRIGGER_LENGTH - len(label)) + label
        parts.append(replace(move, start=first, end=end, trigger=trigger, title=move.title + label))
    return parts


def _hint(document: Document) -> str:
    return (HINT_WITH_COPIES if document.repository else HINT) + document.file.encoding.note


def hint_lines(document: Document) -> list[str]:
    """The hint to add with a file's first pointer. Empty if the file already has it."""
    if document.hint() is not None:
        return []
    newline = usual_newline(document.file.text)
    return [_hint(document) + newline, newline]


def hint_update(document: Document) -> list[Edit]:
    """The edit that makes an existing hint name `.thyma/rules` and the encoding, if it should."""
    at = document.hint()
    needed = document.file.encoding.note.split() + ([RULES_FOLDER] if document.repository else [])
    if not at or all(each in document.source(at.start, at.stop) for each in needed):
        return []
    return [Edit(at.start, at.stop, _hint(document) + line_end(document.lines[at.stop - 1]))]


def render(document: Document, moves: Sequence[Move], ids: Sequence[str]) -> Rendering:
    """Apply the moves, which must be in file order and must not overlap."""
    hint = hint_lines(document) if moves else []
    edits, numbers, growth = [], [], len(hint)
    if hint:
        position = min(_hint_position(document), moves[0].start)
        edits.append(Edit(position, position, "".join(hint)))
    for move, memory_id in zip(moves, ids, strict=True):
        edits.append(Edit(move.start, move.end, move.pointer(document, memory_id)))
        numbers.append(move.start + growth)
        growth += 1 - (move.end - move.start)
    return Rendering(apply_edits(document.lines, edits), edits, numbers)


def _hint_position(document: Document) -> int:
    """The line for the hint: near the top, where no tool cuts it, and outside managed blocks."""
    blocks, managed = document.blocks, managed_lines(document)
    for block, following in pairwise(blocks):
        if managed[block.start] or block.kind not in ("html", "heading"):
            break
        if block.kind == "heading":
            return following.start if block.level == 1 else block.start
    return blocks[0].start
