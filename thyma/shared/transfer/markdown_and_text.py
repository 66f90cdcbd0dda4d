"""Reading plain text (one memory per line) and Markdown (one per item, paragraph or table row)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from textwrap import dedent

from thyma.shared.json_type import Json
from thyma.shared.text.display import listed, shorten
from thyma.shared.text.limits import NOTE_BYTES
from thyma.shared.transfer.fields import text_fields
from thyma.shared.transfer.front_matter import declared_globs
from thyma.shared.transfer.headings import Heading, Outline
from thyma.shared.transfer.private_tags import PrivateLines, is_tag
from thyma.shared.transfer.records import Items, Problem, Record, Remark

BULLET = re.compile(r"(?:[-*+•◦‣]|\d{1,6}[.)])(?:[ \t\xa0]++(?:\[[ xX]\][ \t]+)?|$)")
HEADING = re.compile(r"(#{1,6})[ \t\xa0]+(\S.*)")
_RULER = re.compile(r"([-*_=])(?:[ \t]*+\1){2,}")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(?:[\w-]+:.*\n(?:[ \t-].*\n)*?)+---[ \t]*\n")
_NAME = re.compile(r"^(?:title|name):[ \t]*+([^>|\n].*)", re.MULTILINE)
_ENDS_IN_COLON = re.compile(r"[:\uff1a][*_]*$")
_ENDS_SENTENCE = re.compile(r"[.!?\u3002\uff01\uff1f][*_`\"')\]]*$")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z*])|(?<=\u3002)")
# A line that is all bold, perhaps after an emoji or before a remark in brackets.
_BOLD_LINE = re.compile(r"[^\w*]{0,4}(\*\*|__)(?:(?!\1).){1,300}\1(?: \([^()]*+\))?\W{0,4}")
_REFERS_FORWARD = re.compile(r"\b(?:the following|these|below)\b", re.IGNORECASE)
_COMMAND = re.compile(r"\W*(?:always|never|no|use|avoid|prefer)\s+\S", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:<details[^<>]*+>)?<summary>([^<]{1,300}+)</summary>")
_LEAD_IN_WIDTH = 300
# An image, a link's definition, or a tag that only lays the page out.
_MARKUP = re.compile(
    r"\[?!\[[^\]]*+\]\([^)]*+\)(?:\]\([^)]*+\))?|^\[[^\]^]++\]: \S+$|<summary>[^<]*+</summary>"
    r"|^</[\w-]++>$|</?(?:details|div|p|br|img|center)\b[^<>]*+>",
    re.MULTILINE,
)
_MAX_MARKUP_LENGTH = 2000
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_COLUMN_WIDTH = 64


def read_text(lines: Iterator[str]) -> Items:
    """Read one memory per line.

    A label such as `Never:` prefixes each line up to the next blank.
    """
    label, label_line, private = "", 0, PrivateLines()
    texts = (
        (number, "" if _RULER.fullmatch(text) else text)
        for number, text in enumerate(map(str.strip, private.watch(lines)), 1)
        if not is_tag(text)
    )
    for (number, text), (_, following) in pairwise(chain(texts, [(0, "")])):
        if not text:
            label, label_line = "", 0
        elif _is_label(text) and following and not _is_label(following):
            label, label_line = text, number
        else:
            fields = text_fields(None, text)
            if label:
                fields = _with_lead_ins(fields, [label]) | {"former_words": [fields]}
            if private.numbers & {number, label_line}:
                fields["private"] = True
            yield Record(number, fields)


@dataclass
class _Block:
    """A paragraph or a table, or a list item with what is nested under it."""

    line: int
    indent: int
    marker: str
    # "Never do these:" above a list, without which its items would say the opposite.
    lead_ins: list[str]
    lines: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, line: str) -> None:
        self.size += len(line) + 1
        if self.size <= NOTE_BYTES:
            self.lines.append(line)

    @property
    def is_item(self) -> bool:
        return bool(self.marker)

    @property
    def text(self) -> str:
        return "\n".join([*self.lines[:1], dedent("\n".join(self.lines[1:]))]).strip()

    def nests(self, line: str, indent: int) -> bool:
        """People also nest by one space, or put bullets under a numbered item with none."""
        if not self.is_item or indent >= self.indent + 2:
            return self.is_item
        is_open = bool(self.lines and _ENDS_IN_COLON.search(self.lines[0][-20:]))
        is_under_number = (
            self.marker[0].isdigit() and indent == self.indent and not line[0].isdigit()
        )
        is_deeper = indent > self.indent or is_under_number
        return is_open and is_deeper and bool(BULLET.match(line)) and not _RULER.fullmatch(line)

    def continues_with(self, line: str) -> bool:
        """A sentence may continue after a code block."""
        last = next((each for each in reversed(self.lines) if each), "")
        return not self.is_item and line[0].islower() and bool(_FENCE.match(last.lstrip()))

    def lead_in(self, *, before_item: bool) -> str:
        """The words at the end of this paragraph that introduce the next block, if any."""
        text = " ".join(self.lines).strip()
        last = self.text.rpartition("\n")[2].strip()
        if summary := _SUMMARY.fullmatch(last):
            return summary[1].strip()
        if _FENCE.match(last) or _table_rows(self.lines) or not _has_words(text):
            return ""
        if _BOLD_LINE.fullmatch(last) and last != text and not _ENDS_IN_COLON.search(last):
            text = last
        elif len(text) > _LEAD_IN_WIDTH:
            text = _SENTENCE_BREAK.split(text[-4 * _LEAD_IN_WIDTH :])[-1]
        is_bold, is_sentence = _BOLD_LINE.fullmatch(text), _ENDS_SENTENCE.search(text[-20:])
        if before_item:
            return text if is_bold or not is_sentence or _REFERS_FORWARD.search(text) else ""
        return text if _ENDS_IN_COLON.search(text[-20:]) or (is_bold and not is_sentence) else ""


def _table_rows(lines: list[str]) -> list[str]:
    """Each row of a table, with the column names added so that it makes sense alone."""
    if len(lines) < 3 or "|" not in lines[1] or set(lines[1]) - set("|-: \t\xa0"):
        return []
    names, _, *rows = (
        [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(line.strip())]
        for line in lines
    )
    names = [shorten(name, _COLUMN_WIDTH) for name in names]  # Every row repeats them.
    return [
        "; ".join(
            f"{name}: {cell}" if name else cell
            for cell, name in zip(cells, chain(names, repeat("")), strict=False)
            if cell
        )
        for cells in rows
    ]


def _has_words(text: str) -> bool:
    return len(text) > _MAX_MARKUP_LENGTH or bool(_MARKUP.sub("", text).strip())


def is_statement(text: str, min_words: int) -> bool:
    """Whether this is a statement, not a label. Two Chinese or Japanese characters are a word."""
    words = re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\d]\S*", text)
    return len(words) >= min_words or bool(_COMMAND.match(text))


def _is_label(text: str) -> bool:
    return bool(_ENDS_IN_COLON.search(text[-20:])) and len(text) <= _LEAD_IN_WIDTH


def _with_lead_ins(words: Json, lead_ins: list[str]) -> Json:
    part = "when" if "when" in words else "text"
    joined = [
        each if _ENDS_IN_COLON.search(each) or _ENDS_SENTENCE.search(each) else f"{each}:"
        for each in lead_ins
    ]
    return words | {part: " ".join([*joined, words[part]])}


class _Page:
    """Turns blocks and headings into records, each of which makes sense without the others."""

    def __init__(self, title: str, paths: list[str]) -> None:
        self.block: _Block | None = None
        self._paths = {"paths": paths} if paths else {}
        self._outline = Outline(title)
        self._fragments: list[int] = []
        self.private = PrivateLines()
        self._private_lead_ins: set[str] = set()

    def start_block(self, line: int, indent: int, marker: str) -> Items:
        previous, lead_ins, is_item = self.block, [], bool(marker)
        if previous and previous.is_item:
            lead_ins = previous.lead_ins if is_item else []
        elif previous and (lead_in := previous.lead_in(before_item=is_item)):
            lead_ins = [*previous.lead_ins[-2:], lead_in]
            if previous.line in self.private.numbers:
                self._private_lead_ins.add(lead_in)
            if lead_in == " ".join(previous.lines).strip():
                self.block = None
        elif previous and is_item:
            lead_ins = previous.lead_ins  # A remark may stand between a label and its list.
        yield from self.end_block()
        self.block = _Block(line, indent, marker, lead_ins)

    def end_block(self) -> Items:
        block, self.block = self.block, None
        if block is None:
            return
        text = block.text
        if block.size > NOTE_BYTES:
            yield Problem(block.line, "It is too long for a memory. Is a code block left open?")
        elif rows := _table_rows(block.lines):
            for line, row in enumerate(rows, block.line + 2):
                if row:
                    yield self._record(line, row, block.lead_ins)
        elif _ENDS_IN_COLON.search(text[-20:]) and not is_statement(text, min_words=6):
            self._fragments.append(block.line)
        elif _has_words(text):
            yield self._record(block.line, text, block.lead_ins)

    def start_section(self, heading: Heading) -> Items:
        yield from self._end_sections(heading.level)
        self._outline.open(heading)

    def finish(self) -> Items:
        yield from self._end_sections(level=1)
        if self._fragments:
            lines = listed([f"{line:,}" for line in sorted(self._fragments)], most=10)
            yield Remark(f"Labels with nothing under them were left out. Their lines: {lines}.")

    def _end_sections(self, level: int) -> Items:
        yield from self.end_block()
        for empty in self._outline.close(level):
            if is_statement(empty.text, min_words=3) and _has_words(empty.text):
                yield self._record(empty.line, empty.text, [])
            else:
                self._fragments.append(empty.line)

    def _record(self, line: int, text: str, lead_ins: list[str]) -> Record:
        self._outline.mark_used()
        bare = text_fields(None, text)
        words = _with_lead_ins(bare, lead_ins)
        part = "then" if "then" in words else "text"
        words[part] = self._outline.prefix + words[part]
        # Lets the server recognise a memory that an earlier release imported without its headings.
        former = [_with_lead_ins(bare, lead_ins[-1:]), bare] if lead_ins else [bare]
        more = {} if words == bare else {"former_words": former}
        sources = {line, *self._outline.lines}
        if sources & self.private.numbers or self._private_lead_ins.intersection(lead_ins):
            words = words | {"private": True}
        return Record(line, words | {"tags": self._outline.tags} | self._paths | more)


def read_markdown(lines: Iterator[str], head: str) -> Items:
    """Each memory starts with the headings and the lead-in above it."""
    front_matter = _FRONT_MATTER.match(head)
    skipped = front_matter[0].count("\n") if front_matter else 0
    name = _NAME.search(front_matter[0]) if front_matter else None
    paths = declared_globs(front_matter[0]) if front_matter else []
    if skipped:
        read = " and ".join(part for part, found in (("name", name), ("globs", paths)) if found)
        yield Remark(f"Its front matter was not read{f', except for its {read}' if read else ''}.")
    page, closer, after_blank = _Page(name[1].strip("\"' ") if name else "", paths), "", True
    for number, raw in enumerate(page.private.watch(lines), 1):
        block, line = page.block, raw.rstrip()
        if is_tag(line) and not closer:
            line = ""
        text = line.lstrip()
        indent = len(line[: len(line) - len(text)].expandtabs(4))
        if number <= skipped:
            continue
        if closer == "-->" or (not closer and text.startswith("<!--") and _has_no_text_after(text)):
            closer = "" if "-->" in text else "-->"
        elif block and (closer or not text or block.nests(text, indent)):
            block.add(line)
            closer = _fence_after(text, closer)
        elif block and (fence := _FENCE.match(text)):
            block.add(line)
            closer = fence[0]
        elif block and _is_underline(text, block, after_blank):
            page.block = None
            level = 1 if text[0] == "=" else 2
            yield from page.start_section(Heading(block.line, level, block.lines[0]))
        elif title := HEADING.match(text):
            yield from page.start_section(Heading(number, len(title[1]), _title_words(title[2])))
        elif _RULER.fullmatch(text):
            yield from page.end_block()
        elif text:
            bullet = BULLET.match(text)
            if bullet or not block or _begins_paragraph(text, block, after_blank):
                yield from page.start_block(number, indent, bullet[0] if bullet else "")
                line = text[bullet.end() :] if bullet else text
                closer = _fence_after(line, "")
            assert page.block
            page.block.add(line)
        after_blank = not text
    yield from page.finish()


def _title_words(title: str) -> str:
    """Without the closing `##`, but with the # of C#."""
    words = title.rstrip("#")
    return words.rstrip() if words[-1:].isspace() or not words else title


def _begins_paragraph(line: str, above: _Block, after_blank: bool) -> bool:
    if after_blank:
        return not above.continues_with(line)
    # Right under a list item, a label begins another list and does not continue the item.
    ends_in_colon = _ENDS_IN_COLON.search(line[-20:]) and not line[0].islower()
    return above.is_item and bool(_BOLD_LINE.fullmatch(line) or ends_in_colon)


def _has_no_text_after(comment: str) -> bool:
    return not comment.partition("-->")[2]


def _fence_after(text: str, open_fence: str) -> str:
    if open_fence:
        return "" if text.startswith(open_fence) and not text.strip("`~") else open_fence
    return fence[0] if (fence := _FENCE.match(text)) else ""


def _is_underline(text: str, block: _Block, after_blank: bool) -> bool:
    is_one_line = not block.is_item and len(block.lines) == 1 and not after_blank
    return is_one_line and len(text) > 2 and set(text) in ({"="}, {"-"})
