"""Splitting an instruction file into passages that each make sense alone."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from textwrap import dedent

from thyma.files.document import Block, Document, as_note, is_lead_in, parse
from thyma.files.managed import TAG_LINE
from thyma.files.pointers import MARKER
from thyma.shared.text.redaction import redact
from thyma.shared.transfer.markdown_and_text import is_statement
from thyma.shared.transfer.private_tags import PrivateLines, has_tag

# Blocks that belong together stay together up to this many characters.
MAX_JOINED = 2000
# Paragraphs of this length in a row develop one thought. Shorter ones tend to be separate rules.
_DISCURSIVE = 200
_SHORT_LIST = 600
_MAX_LEAD_IN = 300
_OPENING_MARKUP = r"[\s>(*_]*+"
_REFERS_BACK = re.compile(
    rf"{_OPENING_MARKUP}(?:th(?:is|ese)(?! (?:repo\w*|project|file|folder|directory|package)\b)|"
    r"that|those|it|its|they|both|either|each one|such|so|then|but|and|or|also|thus|hence|"
    r"therefore|however|instead|otherwise|conversely|similarly|likewise|the same|as such|"
    r"the (?:former|latter)|of course|(?:in|for) (?:this|that|these|those|other words|both|either)|"
    r"for (?:example|instance)|e\.g|not to be confused|\w+ (?:it|them)|"
    r"(?:(?:\w+ )?examples?|why|reason|exceptions?)\W*[:\u2014])",
    re.IGNORECASE,
)
_ADDS_TO_IT = re.compile(r"\b(?:either|too|as well|above)\W*$", re.IGNORECASE)
# A lead-in that counts its items needs them all.
_COUNTS = re.compile(r"\b(?:two|three|four|five|both|one of|in (?:this )?order)\b", re.IGNORECASE)
_REFERS_FORWARD = re.compile(r"\b(?:the following|as follows|these|below)\b", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z*])")
_ENDS_SENTENCE = re.compile(r"[.!?\u3002\uff01\uff1f][*_`\"')\]]*$")
# What is left without these is what a passage says: images, links, imports and HTML tags.
_NOT_WORDS = re.compile(r"!\[[^\]\n]*+\]|\]\([^)\n]*+\)|(?<!\S)@\S+|</?[a-z][^<>\n]*+>|\[#?\]")
_CONTENTS = re.compile(r"(?:table of )?contents|toc", re.IGNORECASE)


@dataclass(frozen=True)
class Passage:
    headings: tuple[str, ...]
    text: str
    # The index of the line after its last.
    end: int

    @cached_property
    def redacted(self) -> str:
        return redact(self.text).text

    @property
    def key(self) -> str:
        """The same for the same words, however they are wrapped or bulleted."""
        text = unicodedata.normalize("NFC", self.redacted)
        words = (word for word in text.split() if word not in ("-", "*", "+"))
        return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]


def front_matter_of(document: Document) -> str:
    return as_note(document.source(0, document.front_matter_lines))


def passages(document: Document) -> Iterator[Passage]:
    document = without_markup(document)
    for heading, blocks, has_subsections in _sections(document):
        headings = (*heading.headings, heading.title) if heading else ()
        if heading and _CONTENTS.fullmatch(heading.title):
            continue
        if blocks:
            found = _Section(document, headings).split(blocks)
            yield from (each for each in found if _says_something(each.text))
        elif heading and not has_subsections and _is_rule(heading.title):
            yield Passage(heading.headings, heading.title, heading.end)


def without_markup(document: Document) -> Document:
    """Blank the lines of front matter, comments, private text, and what `tidy` wrote."""
    private = PrivateLines()
    tagged = [n for n, line in enumerate(private.watch(iter(document.prose))) if has_tag(line)]
    blank = document.markup_lines() | {*tagged, *(n - 1 for n in private.numbers)}
    blank |= {n for n, line in enumerate(document.prose) if TAG_LINE.match(line)}
    blank.update(document.hint() or ())
    for pointer in document.pointers():
        if pointer.is_whole_line:
            blank.update(range(pointer.first_line, pointer.line + 1))
    lines = (
        "" if n in blank else line.rstrip().replace("\xa0", " ")
        for n, line in enumerate(document.lines)
    )
    cleaned = parse(document.file.with_text("\n".join(lines)))
    # Cursor's editor puts empty front matter above any that was pasted in.
    return without_markup(cleaned) if cleaned.front_matter_lines else cleaned


def _sections(document: Document) -> Iterator[tuple[Block | None, list[Block], bool]]:
    """Each heading, the blocks right under it, and whether a deeper heading follows them."""
    heading, blocks = None, list[Block]()
    for block in document.blocks:
        if block.kind == "heading":
            yield heading, blocks, bool(heading and block.level > heading.level)
            heading, blocks = block, []
        elif block.kind != "rule":
            blocks.append(block)
    yield heading, blocks, False


def _is_rule(heading: str) -> bool:
    """Some files state a rule as a heading, with nothing under it."""
    return is_statement(heading, min_words=6)


def _says_something(text: str) -> bool:
    words = _NOT_WORDS.sub(" ", text)
    return len(re.findall(r"[\u3040-\u9fff]|[^\s\-*+>]\S*", words)) > 1 and not is_lead_in(text)


class _Section:
    """The blocks under one heading."""

    def __init__(self, document: Document, headings: tuple[str, ...]) -> None:
        self._document, self._headings = document, headings
        self._found: list[Passage] = []
        # Whether the last passage ends in a paragraph, which may introduce the next block.
        self._ends_in_prose = False
        self._is_one_text = False

    def split(self, blocks: list[Block]) -> list[Passage]:
        # In a subsection of running text, even a short paragraph leans on the others.
        lengths = [len(self._text(block)) for block in blocks if block.kind == "paragraph"]
        self._is_one_text = (
            len(self._headings) > 1
            and max(lengths, default=0) >= _DISCURSIVE
            and all(block.kind != "item" for block in blocks)
        )
        for kind, group in groupby(blocks, key=self._kind):
            if kind in ("bullets", "steps"):
                self._add_list(list(group), is_ordered=kind == "steps")
                continue
            for block in group:
                self._add_block(block)
        return self._found

    def _kind(self, block: Block) -> str:
        if block.kind != "item":
            return block.kind
        return "steps" if self._text(block)[0].isdigit() else "bullets"

    def _text(self, block: Block) -> str:
        return self._document.text(block)

    def _add(self, text: str, end: int, *, joins: bool) -> None:
        if joins and self._found and self._has_room(text):
            text = f"{self._found.pop().text}\n\n{text}"
        self._found.append(Passage(self._headings, text, end))

    def _has_room(self, text: str) -> bool:
        """A lead-in always has room: it is useless alone."""
        last = self._found[-1].text
        return len(last) + len(text) <= MAX_JOINED or is_lead_in(last)

    def _add_block(self, block: Block) -> None:
        text = self._text(block)
        if len(text) > MAX_JOINED and (rows := self._table_rows(block)):
            self._add_each(rows)
        else:
            depends = block.kind in ("code", "table") or _refers_back(text) or self._goes_on(text)
            self._add(text, block.end, joins=depends or bool(self._lead_in(before_list=False)))
        self._ends_in_prose = block.kind == "paragraph" and not text.endswith(("```", "|"))

    def _goes_on(self, text: str) -> bool:
        """Whether this paragraph continues the last. A bold opening starts a point of its own."""
        if text.startswith(("**", "__")) or not self._found:
            return False
        is_long = min(len(text), len(self._found[-1].text)) >= _DISCURSIVE
        return self._is_one_text or (self._ends_in_prose and is_long)

    def _table_rows(self, block: Block) -> list[tuple[str, int]]:
        """Each row of a table, under what precedes the first row."""
        lines = self._document.prose[block.start : block.end]
        rulers = (n for n, line in enumerate(lines) if "|" in line and not line.strip("|-: "))
        if not (first := next(rulers, -1) + 1) or not all("|" in row for row in lines[first:]):
            return []
        header = "\n".join(lines[:first])[-MAX_JOINED:]
        rows = enumerate(lines[first:], block.start + first + 1)
        return [(f"{header}\n{row}", end) for end, row in rows]

    def _add_list(self, items: list[Block], *, is_ordered: bool) -> None:
        whole = "\n".join(map(self._text, items))
        texts = [_without_marker(self._text(item)) for item in items]
        lead_in = self._lead_in(before_list=True)
        fragments = sum(_is_fragment(text, after_lead_in=bool(lead_in)) for text in texts)
        is_one_thought = is_ordered or fragments > len(items) / 2 or bool(_COUNTS.search(lead_in))
        if lead_in and len(whole) <= _SHORT_LIST:
            is_one_thought |= not any(_ENDS_SENTENCE.search(text) for text in texts)
        if len(whole) <= MAX_JOINED and is_one_thought:
            self._add(whole, items[-1].end, joins=bool(lead_in))
        elif is_ordered or lead_in:
            self._add_each([(self._text(item), item.end) for item in items])
        else:
            self._add_each([(text, item.end) for text, item in zip(texts, items, strict=True)])
        self._ends_in_prose = False

    def _add_each(self, parts: list[tuple[str, int]]) -> None:
        """Each part repeats the lead-in, without which "Never:" would be lost."""
        if lead_in := self._lead_in(before_list=True):
            above = self._found.pop()
            self._add(above.text.removesuffix(lead_in).rstrip(), above.end, joins=False)
        for position, (text, end) in enumerate(parts):
            if position and _refers_back(text) and not lead_in and self._has_room(text):
                self._add(text, end, joins=True)
            else:
                self._add(f"{lead_in}\n{text}".lstrip(), end, joins=False)

    def _lead_in(self, *, before_list: bool) -> str:
        """The end of the last paragraph, if that introduces what follows."""
        if not self._ends_in_prose:
            return ""
        paragraph = self._found[-1].text.rpartition("\n\n")[2]
        *_, sentence = sentences = _SENTENCE_BREAK.split(paragraph)
        is_label = not _ENDS_SENTENCE.search(sentence[-20:]) and (
            before_list or (paragraph.startswith("**") and paragraph.endswith("**"))
        )
        refers_forward = before_list and _REFERS_FORWARD.search(sentence)
        if not (is_lead_in(paragraph) or is_label or refers_forward):
            return ""
        if len(paragraph) <= _MAX_LEAD_IN:
            return paragraph
        if len(sentences) > 1 and _refers_back(sentence):
            return paragraph[paragraph.rindex(sentences[-2]) :]
        return sentence


def _refers_back(text: str) -> bool:
    found = _REFERS_BACK.match(text)
    if found and (found[0].endswith((":", "\u2014")) or not text[found.end() :][:1].isalnum()):
        return True
    opening = re.split(r"[:.!?][*_]*\s", text, maxsplit=1)[0]
    return bool(_ADDS_TO_IT.search(opening[-20:]))


def _without_marker(item: str) -> str:
    first, _, rest = MARKER.sub("", item, count=1).partition("\n")
    return f"{first}\n{dedent(rest)}".strip()


def _is_fragment(text: str, *, after_lead_in: bool) -> bool:
    if after_lead_in and not text.lstrip("*_")[:1].isupper():
        return True
    return not (is_statement(text, min_words=4) or _ENDS_SENTENCE.search(text[-20:]))
