"""Parsing a memory file into blocks, each of which moves whole or not at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from thyma.client.project_file import repository_root
from thyma.files.pointers import HINT_START, MARKER, Pointer, is_hint, pointers_in
from thyma.files.privacy import is_personal
from thyma.files.textfile import NEWLINE, TextFile, split_lines

Kind = Literal["heading", "item", "paragraph", "quote", "code", "table", "html", "rule"]
_KINDS: dict[str, Kind] = {
    "heading_open": "heading",
    "list_item_open": "item",
    "paragraph_open": "paragraph",
    "blockquote_open": "quote",
    "fence": "code",
    "code_block": "code",
    "table_open": "table",
    "html_block": "html",
    "hr": "rule",
}
_COMMENT = re.compile(r"<!--(?:(?!-->).)*+-->", re.DOTALL)
CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(?:[^`\n]++|(?!\1(?!`))`++)*+\1(?!`)")
# A paragraph this long, in which nearly every line starts a sentence, is a list without bullets.
_UNMARKED_LINES, _UNMARKED_SHARE = 8, 0.8
_WRAPPED_LINES = 4


@dataclass
class Block:
    """Lines `start` to `end`, the end excluded, without blank lines after them."""

    kind: Kind
    start: int
    end: int
    # Only for a heading.
    level: int = 0
    title: str = ""
    # The titles of the headings above it, outermost first.
    headings: tuple[str, ...] = ()


@dataclass
class Document:
    file: TextFile
    lines: list[str]
    front_matter_lines: int
    blocks: list[Block]
    # The lines again, with front matter and code blocks emptied.
    prose: list[str] = field(repr=False)

    @cached_property
    def is_personal(self) -> bool:
        return is_personal(self.file.path)

    @cached_property
    def repository(self) -> Path | None:
        """The repository that gets copies of this file's moved rules. None for a personal file."""
        return None if self.is_personal else repository_root(self.file.path.resolve().parent)

    def source(self, start: int, end: int) -> str:
        """These lines exactly as in the file, without the final line end."""
        return "".join(self.lines[start:end]).rstrip("\r\n")

    def text(self, block: Block) -> str:
        return as_note(self.source(block.start, block.end))

    def pointers(self) -> list[Pointer]:
        found = (each for n, line in enumerate(self.prose) for each in pointers_in(line, n))
        return [self._unwrapped(each) for each in found]

    def _unwrapped(self, pointer: Pointer) -> Pointer:
        """A formatter may have broken a pointer into several lines."""
        for first in range(pointer.line, max(pointer.line - _WRAPPED_LINES, -1), -1):
            line = self.prose[first]
            if marker := MARKER.match(line):
                if first == pointer.line or not line.startswith("🔴", marker.end()):
                    break
                joined = pointers_in(self.joined(first, pointer.line), pointer.line)[-1]
                return (
                    replace(joined, wraps=pointer.line - first) if joined.is_whole_line else pointer
                )
            if not line.startswith(" ") or not line.strip():
                break
        return pointer

    def joined(self, first: int, last: int) -> str:
        return " ".join(line.strip() for line in self.prose[first : last + 1])

    def markup_lines(self) -> set[int]:
        """Front matter, and comments that stand on lines of their own."""
        comments = (
            block
            for block in self.blocks
            if block.kind == "html" and _COMMENT.fullmatch(self.text(block))
        )
        inside = {line for block in comments for line in range(block.start, block.end)}
        return inside | set(range(self.front_matter_lines))

    def hint(self) -> range | None:
        """The lines of the hint that explains pointers. A formatter may have wrapped it."""
        for n, line in enumerate(self.prose):
            if line.lstrip().startswith(HINT_START):
                for last in range(n, n + _WRAPPED_LINES)[::-1]:
                    if is_hint(self.joined(n, last).replace(" > ", " ")):
                        return range(n, min(last + 1, len(self.prose)))
        return None


def as_note(source: str) -> str:
    """The text to store for these lines, with line ends normalised."""
    return NEWLINE.sub("\n", source).strip()


def parse(file: TextFile) -> Document:
    lines = split_lines(file.text)
    body = front_matter_length(lines)
    # Text pasted from a web page has no-break spaces, even after its bullets.
    prose = [""] * body + [line.rstrip("\r\n").replace("\xa0", " ") for line in lines[body:]]
    tokens = _parser().parse("\n".join(prose) + "\n")
    joined = _join_dependents(list(_top_level(tokens, prose)), prose)
    blocks = [part for block in joined for part in _split_unmarked_list(block, prose)]
    _name_headings(blocks)
    for token in tokens:
        if token.map and _KINDS.get(token.type) == "code":
            start, end = token.map[0], min(token.map[1], len(prose))
            prose[start:end] = [""] * (end - start)
    return Document(file, lines, body, blocks, prose)


def front_matter_length(lines: list[str]) -> int:
    """The number of front matter lines. Many rule files hold invalid YAML, so it is not parsed."""
    first = next((n for n, line in enumerate(lines) if line.strip()), 0)
    fence = lines[first].rstrip() if lines else ""
    if fence not in ("---", "+++"):
        return 0
    for n in range(first + 1, len(lines)):
        if lines[n].rstrip() in (fence, "..."):
            has_keys = any(re.match(r"[\w\"'-]+ ?[:=]", line) for line in lines[first + 1 : n])
            return n + 1 if has_keys or n == first + 1 else 0
    return 0


@cache
def _parser() -> MarkdownIt:
    # Only the block structure is needed, and inline parsing is most of the cost.
    return MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])


def _top_level(tokens: list[Token], lines: list[str]) -> Iterator[Block]:
    for index, token in enumerate(tokens):
        kind = _KINDS.get(token.type)
        if kind is None or token.map is None or token.level != (1 if kind == "item" else 0):
            continue
        start, end = token.map[0], min(token.map[1], len(lines))
        while end > start + 1 and not lines[end - 1].strip(" \t"):
            end -= 1
        if kind == "heading":
            yield Block(kind, start, end, int(token.tag[1]), tokens[index + 1].content)
        else:
            yield Block(kind, start, end)


def _join_dependents(blocks: list[Block], lines: list[str]) -> list[Block]:
    joined: list[Block] = []
    for block in blocks:
        if joined and _depends_on(block, joined[-1], lines):
            joined[-1].end = block.end
        else:
            joined.append(block)
    return joined


def _depends_on(block: Block, previous: Block, lines: list[str]) -> bool:
    """Whether `block` illustrates `previous`, or would merge with a pointer that replaced it."""
    if {previous.kind, block.kind} & {"heading", "html", "rule"}:
        return False
    first, last = lines[block.start], lines[previous.end - 1]
    if is_hint(last.strip()) or pointers_in(last, 0):
        return False
    if block.kind == "item":
        return previous.kind != "item" and first.startswith(("  ", "\t"))
    if first.startswith(("  ", "\t")) or (block.start == previous.end and block.kind != "quote"):
        return True
    return block.kind == "code" or (block.kind != "paragraph" and is_lead_in(last))


def _split_unmarked_list(block: Block, lines: list[str]) -> list[Block]:
    """Split lines that Markdown joins into one block, but that read as separate entries."""
    follows_pointer = block.kind == "item" and bool(pointers_in(lines[block.start], 0))
    is_underlined = block.end < len(lines) and re.match(r" *(?:-+|=+) *$", lines[block.end])
    if is_underlined or (block.kind != "paragraph" and not follows_pointer):
        return [block]
    rest = range(block.start + 1, block.end)
    plain = list(takewhile(lambda n: not re.match(r"\s*(?:$|```|~~~|[|<>])", lines[n]), rest))
    starts = [n for n in plain if _starts_new_entry(lines[n], lines[n - 1])]
    if not follows_pointer and len(starts) < max(_UNMARKED_LINES - 1, _UNMARKED_SHARE * len(plain)):
        return [block]
    spans = pairwise([block.start, *starts, block.end])
    return [Block(block.kind if a == block.start else "paragraph", a, b) for a, b in spans]


def _starts_new_entry(line: str, previous: str) -> bool:
    if line[0].isspace() or MARKER.match(line):
        return False
    continues = line[0].islower() or previous.rstrip().endswith(",") or is_lead_in(previous)
    return not continues or bool(pointers_in(previous, 0))


def is_lead_in(line: str) -> bool:
    return line.rstrip(" \t*_").endswith((":", "\N{FULLWIDTH COLON}"))


def _name_headings(blocks: list[Block]) -> None:
    above: list[Block] = []
    titles: tuple[str, ...] = ()
    for block in blocks:
        if block.kind == "heading":
            above = [heading for heading in above if heading.level < block.level]
            block.headings = tuple(heading.title for heading in above)
            above.append(block)
            titles = (*block.headings, block.title)
        else:
            block.headings = titles
