"""Streaming the records of a JSON file: JSON Lines, a list, or lists inside a wrapper object."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from io import StringIO
from itertools import chain, repeat
from typing import IO, Any

import ijson

from thyma.shared.json_type import Json
from thyma.shared.text.limits import KIB, REQUEST_BYTES, describe_size
from thyma.shared.transfer.fields import has_own_text
from thyma.shared.transfer.lines import bounded_lines
from thyma.shared.transfer.records import BadFile, Problem, Remark

_LISTS = {"results", "memories", "entities", "relations", "data", "items", "facts"}
# An entity of the MCP memory server has `observations` too, but they are texts.
_LISTS_OF_OBJECTS = {"observations", "summaries", "sessions", "prompts"}
# A file that was copied from a chat may stand in a code block.
_FILLER = re.compile(r"(?:[\s,\ufeff]++|```(?:jsonl?|ndjson)?)*+")
# Python writes NaN for an empty cell of a data frame, although JSON has no such value.
_NAN = re.compile(r"(?<=\": )NaN(?=,?\s*$)")
_LAST_COMMA = re.compile(r",(?=\s*+[\]}]{1,2}\s*+$)")
_DECODER = json.JSONDecoder()
_CHUNK_SIZE = 64 * KIB
_MAX_DEPTH = 200


@dataclass(frozen=True)
class Value:
    line: int
    value: Any
    # The key of the wrapper's list that contained it.
    within: str = ""


@dataclass(frozen=True)
class Wrapper:
    """The members of a wrapper object, other than its lists of records."""

    members: Json


Values = Iterator[Value | Wrapper | Problem | Remark]


def values(stream: IO[str]) -> Values:
    number, first = 1, stream.readline(REQUEST_BYTES)
    while first and _FILLER.fullmatch(first):
        number, first = number + 1, stream.readline(REQUEST_BYTES)
    second = stream.readline(REQUEST_BYTES)
    if _is_json_lines(first, second):
        return _in_lines(bounded_lines(stream, chain(repeat("\n", number - 1), [first, second])))
    return _in_document(chain(_chunks(StringIO(first + second)), _chunks(stream)), number)


def _chunks(stream: IO[str]) -> Iterator[str]:
    return iter(lambda: stream.readline(_CHUNK_SIZE), "")


def _is_json_lines(first: str, second: str) -> bool:
    with suppress(ValueError, RecursionError):
        _DECODER.raw_decode(first.lstrip("\ufeff \t"))
        return len(first) < REQUEST_BYTES
    with suppress(ValueError, RecursionError):  # Only the first line may be damaged.
        return isinstance(json.loads(second), dict) and not first.rstrip().endswith(("[", ","))
    return False


def _in_lines(lines: Iterator[str]) -> Values:
    for number, line in enumerate(lines, 1):
        end = 0
        try:
            while (filler := _FILLER.match(line, end)) and filler.end() < len(line):
                value, end = _DECODER.raw_decode(line, filler.end())
                yield from _unwrapped(number, value)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
            yield Problem(number, f"It is not valid JSON: {cause.removesuffix(' at')}.")


def _unwrapped(line: int, value: Any) -> Values:
    if isinstance(value, list):
        yield from (Value(line, each) for each in value)
    elif isinstance(value, dict) and (names := [n for n in value if _holds_records(value, n)]):
        for name in names:
            yield from (Value(line, each, name) for each in value.pop(name))
        yield Wrapper(value)
    else:
        yield Value(line, value)


def _holds_records(members: Json, name: str) -> bool:
    """Whether `name` is a list of records, and not a memory's own list, such as its entities."""
    if name not in _LISTS | _LISTS_OF_OBJECTS or not isinstance(members.get(name), list):
        return False
    if name in _LISTS_OF_OBJECTS and not all(isinstance(each, dict) for each in members[name][:1]):
        return False
    return not has_own_text(members) and not members.keys() & {"entityType", "narrative"}


def _repaired(line: str) -> str:
    """Fix NaN and trailing commas. Only at the end of a line, which cannot be inside a string."""
    return _LAST_COMMA.sub("", _NAN.sub("null", line)) if len(line) < _CHUNK_SIZE else line


class _Document:
    """Builds values from ijson's events, and yields each record as soon as it is complete."""

    def __init__(self, opening: str = "") -> None:
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True)
        self._builder = ijson.ObjectBuilder()
        self._key, self._is_wrapper = "", False
        self.depth = 0
        # The line of the record that is being built, or 0 between records.
        self.record_line = 0
        list(self.feed(0, opening or " "))

    def feed(self, line: int, text: str) -> Values:
        """Yield the records that this text completes, then raise JSONError if it is invalid."""
        syntax_error = None
        try:
            self._parser.send(_repaired(text).encode(errors="surrogateescape"))
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            syntax_error = error
        for event, value in self._events:
            yield from self._take(line, event, float(value) if type(value) is Decimal else value)
        self._events.clear()
        if syntax_error or self.depth > _MAX_DEPTH:
            raise ijson.JSONError

    @property
    def opening(self) -> str:
        """The JSON prefix that puts a new parser inside the current list of records."""
        return ("", "[", f'{{"{self._key}": [')[self._list_depth()]

    def _list_depth(self) -> int:
        top = self._builder.value if self.depth else None
        if isinstance(top, dict):
            return 2 if self.depth > 1 and _holds_records(top, self._key) else 0
        return 1 if self.depth else 0

    def _is_between_records(self) -> bool:
        return self.depth <= 2 and self.depth == self._list_depth()

    def _take(self, line: int, event: str, value: Any) -> Values:
        if self._is_between_records() and not event.startswith("end_"):
            self.record_line = line
        if self.depth == 1 and event == "map_key":
            self._key = value
        self._builder.event(event, value)
        self.depth += event.startswith("start_") - event.startswith("end_")
        top = self._builder.value
        if self.depth == 0:
            yield from [Wrapper(top)] if self._is_wrapper else _unwrapped(self.record_line, top)
            self._builder, self._is_wrapper, self.record_line = ijson.ObjectBuilder(), False, 0
        elif self._is_between_records():
            within = self._key if isinstance(top, dict) else ""
            if records := top[within] if within else top:
                yield Value(self.record_line, records.pop(), within)
                self._is_wrapper, self.record_line = bool(within), 0


def _in_document(chunks: Iterator[str], line: int) -> Values:
    """Parse a JSON document. After a syntax error, resume at the next line that begins a record."""
    document: _Document | None = _Document()
    opening, indent, size, lost = "", _CHUNK_SIZE, 0, 0
    for text in chunks:
        margin = len(text) - len(text.lstrip(" \t"))
        begins_record = margin <= indent and text.startswith(("{", "]"), margin)
        for _ in range(2):  # The line with the error may itself begin the next record.
            if document is None and begins_record:
                document, lost = _Document(opening), 0
            if document is None or (not document.depth and _FILLER.fullmatch(text)):
                break
            try:
                for value in document.feed(line, text.lstrip("\ufeff")):
                    size = 0
                    yield value
                    if isinstance(value, Value) and value.line == line:
                        indent = margin
                indent = margin if document.record_line == line else indent
                break
            except ijson.JSONError:
                start, opening, document = document.record_line, document.opening, None
                # A missing or extra comma between two records is not reported.
                if start or not (begins_record or text.strip(" \t\n,]}") == ""):
                    lost = start or line
                    yield Problem(lost, f"It is not valid JSON. The damage is on line {line:,}.")
                if start == line:
                    break
        size += len(text)
        if document and size > REQUEST_BYTES:
            limit = describe_size(REQUEST_BYTES)
            raise BadFile(
                f"The record on line {document.record_line:,} is over the limit of {limit}."
            )
        line += text.endswith("\n")
    if document and document.depth:
        yield Problem(line, "The file ends in the middle of a record or list: it was cut short.")
    elif lost:
        yield Remark(f"Nothing after the damage in the record of line {lost:,} could be read.")
