"""Detecting a file's format, and choosing its reader."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from gzip import BadGzipFile
from typing import IO

from thyma.shared.transfer import csv_files, markdown_and_text, markdown_export_reader, mem0
from thyma.shared.transfer.columns import Column, ColumnChoices
from thyma.shared.transfer.json_records import JsonReader
from thyma.shared.transfer.lines import bounded_lines
from thyma.shared.transfer.old_exports import with_headings
from thyma.shared.transfer.private_tags import private_if_tagged
from thyma.shared.transfer.records import BadFile, Items, Remark
from thyma.shared.transfer.rows import Options, RowReader
from thyma.shared.transfer.unpacking import open_text

FORMATS = ("json", "csv", "markdown", "text")
_BY_SUFFIX = {
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["csv", "tsv"], "csv"),
    **dict.fromkeys(["md", "markdown", "mdc"], "markdown"),
}
_DOCUMENT_START = re.compile(
    r"[\s\ufeff]*+(?:(?P<RTF>\{\\rtf)|(?P<HTML><!doctype html|<html)|(?P<XML><\?xml))",
    re.IGNORECASE,
)
_JSON_START = re.compile(r'[\s\ufeff]*+(?:\{\s*+["}]|\[\s*+(?:[{"]|\]\s*+\Z))')


@contextmanager
def _errors_as_bad_file() -> Iterator[None]:
    try:
        yield
    except (BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadFile(f"The compressed file is damaged or cut short: {error}.") from None
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "text")
        raise BadFile(f"The file is not valid {encoding}. Save it as UTF-8.") from None


class FileReader:
    """Reads one file, in a single pass. `columns` has the fields chosen for some of its columns."""

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        *,
        format: str | None = None,
        encoding: str | None = None,
        dates: str | None = None,
        columns: Mapping[str, str] | None = None,
        most_bytes: int | None = None,
    ) -> None:
        with _errors_as_bad_file():
            self._text = open_text(file, encoding, most_bytes)
        self.name, self._options = name, Options(dates, ColumnChoices(columns or {}))
        self._rows = RowReader(self._options)
        self._json = JsonReader(self._rows)
        head = self._text.head
        if not head.strip("\ufeff \t\n"):
            raise BadFile("The file is empty.")
        self._syntax = format or _detect(head, name, self._options.columns)
        self._is_mem0 = self._syntax == "markdown" and mem0.is_plugin_export(head)
        self._is_exported = self._syntax == "markdown" and markdown_export_reader.is_exported(head)
        # A project export keeps its own agents, whatever --agent says.
        self.is_project = bool(re.search(r'"kind":\s*"project"', head.lstrip().partition("\n")[0]))

    @property
    def format(self) -> str:
        """The file's format. For JSON, which store wrote it is known only after reading."""
        if self._syntax == "json":
            return self._json.format
        return mem0.SOURCE if self._is_mem0 else self._syntax

    @property
    def is_from_thyma(self) -> bool:
        return self._is_exported or self.format == "thyma"

    @property
    def columns(self) -> list[Column]:
        """The columns or fields that were met so far. Another store's export has fixed ones."""
        return list(self._rows.columns.values()) if self.format in ("csv", "json") else []

    def items(self) -> Items:
        if self._text.remark:
            yield Remark(self._text.remark)
        with _errors_as_bad_file():
            for item in self._read():
                # Thyma's own export says exactly which memories are private.
                yield item if self.format == "thyma" else private_if_tagged(item)

    def _read(self) -> Items:
        head, lines = self._text.head, bounded_lines(self._text.stream)
        if self._syntax == "json":
            return with_headings(self._json.read(self._text.stream), head)
        if self._is_mem0:
            return mem0.read_plugin_export(lines, self._options.dates)
        if self._is_exported:
            return markdown_export_reader.read_exported(lines, head)
        if self._syntax == "markdown":
            return markdown_and_text.read_markdown(lines, head)
        if self._syntax == "text":
            return markdown_and_text.read_text(lines)
        return csv_files.read_table(lines, head, self._rows)


def _detect(head: str, name: str, choices: ColumnChoices) -> str:
    if document := _DOCUMENT_START.match(head):
        raise BadFile(
            f"That is {document.lastgroup}, whose markup would become memories. "
            "Save it as plain text, Markdown or CSV."
        )
    if _JSON_START.match(head):
        return "json"
    if by_suffix := _BY_SUFFIX.get(name.lower().removesuffix(".gz").rpartition(".")[2]):
        return by_suffix
    lines = [text for line in head.split("\n")[:200] if (text := line.strip())]
    is_marked_up = any(
        markdown_and_text.BULLET.match(line) or markdown_and_text.HEADING.match(line)
        for line in lines
    )
    header = csv_files.find_header(head, choices)
    if header and header.holds_text and (header.known > 1 or choices) and header.separator != "|":
        return "csv"
    return "markdown" if is_marked_up or mem0.is_plugin_export(head) else "text"
