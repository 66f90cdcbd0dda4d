"""Reading CSV, with any common separator, and with or without lines above the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

from thyma.shared.text.display import listed
from thyma.shared.text.limits import REQUEST_BYTES
from thyma.shared.transfer.columns import (
    SECONDARY_TEXT_NAMES,
    USUAL_NAMES,
    ColumnChoices,
    columns_among,
    holds_text,
)
from thyma.shared.transfer.fields import type_named
from thyma.shared.transfer.records import BadFile, BadRecord, Items, Problem, Remark
from thyma.shared.transfer.rows import RowReader

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_ROWS_SAMPLED = 50
# Such as "gotcha" or "how-to". Only ASCII, because some scripts have no spaces between words.
_ONE_WORD = re.compile(r"[A-Za-z_-]{2,20}")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    # Thyma's fields among them, by the user's choices or by their usual names.
    columns: dict[str, str]
    # How many of the rows below have as many cells, if that is several.
    rows_alike: int

    @property
    def known(self) -> int:
        return len(self.columns)

    @property
    def holds_text(self) -> bool:
        return holds_text(self.columns)


def find_header(head: str, choices: ColumnChoices) -> Header | None:
    """The row with the most known column names. The first match could be a title like "Memory".

    If none is known, it is the first full row of the table, whose columns the user can then name.
    """
    lines = head.lstrip("\ufeff").split("\n")[:_LINES_ABOVE_HEADER]
    found = []
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        for number, names in enumerate(rows, 1):
            above, below = rows[: number - 1], rows[number:]
            is_chosen = choices and not choices.missing_from(names)
            if any(names) and (is_chosen or not _is_data(names, above, below)):
                columns = columns_among(choices.applied_to(dict.fromkeys(names)))
                is_table = sum(map(bool, names)) > 1
                alike = sum(len(row) == len(names) for row in below) if is_table else 0
                found.append(Header(number, separator, names, columns, alike))

    def likelihood(header: Header) -> tuple[int, ...]:
        alike = 0 if header.holds_text else header.rows_alike
        missing = len(choices.missing_from(header.names))
        return -missing, header.known, header.holds_text, alike, -header.line

    return max(found, key=likelihood, default=None)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:5000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_data(cells: list[str], above: list[list[str]], below: list[list[str]]) -> bool:
    """Whether this is a data row: `fact` or `memory` can name a column, or be a row's label."""
    columns = columns_among(cells)
    name = columns.get("text", "")
    continues_table = any(len(row) == len(cells) and all(row) for row in above)
    if len(cells) < 2 or not name or not (type_named(name) or continues_table):
        return False
    column = cells.index(name)
    values = [row[column] for row in below if any(row[column : column + 1])]
    if not above and not values and any(map(any, below)):
        return False  # The header of a column that nobody filled in.
    # One-word values are common under a real header too, above all in a column of comments.
    if len(columns) > 1 or (name.casefold() in SECONDARY_TEXT_NAMES and not continues_table):
        return bool(type_named(name)) and all(map(type_named, values))
    labels = [value for value in values if type_named(value) or _ONE_WORD.fullmatch(value)]
    return not values or 2 * len(labels) > len(values)


def read_table(lines: Iterator[str], head: str, reader: RowReader) -> Items:
    csv.field_size_limit(REQUEST_BYTES)
    header = _usable_header(head, reader)
    if repeated := [name for name, count in Counter(header.names).items() if name and count > 1]:
        yield Remark(f"Of the columns named {', '.join(repeated)}, only the first was read.")
    above = list(islice(lines, header.line))[:-1]
    if any(line.strip(f"{_SEPARATORS} \n") for line in above):
        yield Remark(f"Its header is on line {header.line}. The lines above it were not read.")
    rows = csv.reader(
        lines,
        # With a single column, a comma is part of the text.
        delimiter=header.separator if len(header.names) > 1 else "\x1f",
        skipinitialspace=True,
        strict=True,
    )
    while True:
        line = header.line + rows.line_num + 1
        try:
            cells = next(rows)
            if _is_filler(cells, header):
                continue
            yield reader.read(line, _by_name(cells, header))
        except StopIteration:
            break
        except BadRecord as error:
            yield Problem(line, str(error))
        except csv.Error:
            last = header.line + rows.line_num
            lost = f" Lines {line:,} to {last:,} were not read." if last > line else ""
            yield Problem(
                line, f'A quote is not closed, or one in a text is not doubled ("").{lost}'
            )
    if reader.unread:
        yield Remark(f"These columns were not read: {reader.unread}.")


def _usable_header(head: str, reader: RowReader) -> Header:
    choices = reader.options.columns
    header = find_header(head, choices)
    if header is None:
        raise BadFile("The file has no row of column names.")
    sample = _first_rows(head, header)
    question = reader.text_column_question(sample)
    if missing := choices.missing_from(header.names):
        names = listed(list(filter(None, header.names)), most=20)
        question = f"No column is named {listed(missing)}. Its columns: {names}."
    elif not header.holds_text:
        *usual, last = USUAL_NAMES["text"][:4]
        question = (
            f"No row names a column of text. Call one {', '.join(usual)} or {last}, or name it "
            "with --text-column, or pass --format text to take each line as a memory."
        )
    if question:
        # So that the user can be shown the columns to choose from.
        for row in sample:
            reader.note_columns(row)
        raise BadFile(question)
    return header


def _first_rows(head: str, header: Header) -> list[dict[str, str]]:
    lines = head.split("\n")[header.line : header.line + _ROWS_SAMPLED]
    return [_named(_cells(line, header.separator), header) for line in lines]


def _is_filler(cells: list[str], header: Header) -> bool:
    """Whether this is a blank row, a repeated header or a closing code fence."""
    stripped = [cell.strip() for cell in cells]
    return not any(stripped) or stripped in (header.names, ["```"])


def _by_name(cells: list[str], header: Header) -> dict[str, str]:
    if any(cell.strip() for cell in cells[len(header.names) :]):
        raise BadRecord("It has more cells than the header. Put quotes around its text.")
    return _named(cells, header)


def _named(cells: list[str], header: Header) -> dict[str, str]:
    row: dict[str, str] = {}
    for name, cell in zip(header.names, chain(cells, repeat("")), strict=False):
        row.setdefault(name, cell)
    return row
