"""Sending a file's records to the server in batches, and totalling the results."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted, shorten
from thyma.shared.text.limits import IMPORT_BATCH, REQUEST_BYTES, describe_size
from thyma.shared.transfer.fields import tags_from
from thyma.shared.transfer.reading import FileReader
from thyma.shared.transfer.records import BadFile, Problem, Record, Remark

# A batch is one transaction, so this bounds how long the project's other writers wait.
_BATCH_BYTES = 512 * 1024
_RECORD_BYTES = REQUEST_BYTES - 4096
_PROBLEMS_KEPT = 1000
_MEMORIES_SHOWN = 1000
_FORMAT_NAMES = {
    "thyma": "a Thyma export",
    "mem0": "a mem0 export",
    "mcp-memory": "an MCP memory server's file",
    "engram": "an engram export",
    "claude-mem": "a claude-mem export",
    "beads": "a beads export",
    "json": "JSON",
    "csv": "CSV",
    "markdown": "Markdown",
    "text": "a text list",
}


@dataclass(frozen=True)
class FileProblem:
    file: str
    line: int
    message: str


@dataclass
class Summary:
    dry_run: bool
    format: str = ""
    files: int = 0
    change: str | None = None
    added: int = 0
    restored: int = 0
    known: int = 0
    skipped: int = 0
    failed: int = 0
    problems: list[FileProblem] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    # In a dry run, the memories that would be added, up to `_MEMORIES_SHOWN`.
    memories: list[Json] = field(default_factory=list)
    private: int = 0
    # The field that each column was read as, or None.
    columns: dict[str, str | None] = field(default_factory=dict)

    def describe(self) -> str:
        verb = "Would import" if self.dry_run else "Imported"
        source = counted(self.files, "file") if self.files > 1 else _FORMAT_NAMES[self.format]
        parts = [f"{verb} {count_memories(self.added + self.restored)} from {source}."]
        counts = {
            "Private": self.private,
            "Out of the trash": self.restored,
            "Already here": self.known,
            "Deleted, expired or superseded at their source": self.skipped,
        }
        parts += [f"{label}: {count:,}." for label, count in counts.items() if count]
        if self.failed:
            parts.append(f"{counted(self.failed, 'record')} could not be read.")
        return " ".join(parts)


class Importer:
    """Imports any number of files as one change. `send` makes a `POST /imports`."""

    def __init__(
        self,
        send: Callable[[Json], Json],
        *,
        agent: str | None,
        dry_run: bool,
        on_problem: Callable[[FileProblem], None] = lambda _: None,
        names_files: bool = False,
        keeps_user_ids: bool = True,
    ) -> None:
        self._keeps_user_ids = keeps_user_ids
        self.summary = Summary(dry_run)
        self._send, self._chosen_agent, self._on_problem = send, agent, on_problem
        self._agent, self._file, self._names_files = agent, "", names_files
        self._batch: list[Json] = []
        self._size = 0
        self._unreported: list[Problem] = []
        # A dry run stores nothing, so duplicates across batches must be detected here.
        self._planned: set[str] = set()

    def run(self, reader: FileReader) -> Summary:
        self._file = reader.name
        self._agent = None if reader.is_project else self._chosen_agent
        self.summary.files += 1
        if reader.is_project and self._chosen_agent:
            self._remark("It holds a whole project, so its memories stay with their own agents.")
        try:
            for item in reader.items():
                if isinstance(item, Record):
                    self._add(item, is_from_thyma=reader.is_from_thyma)
                elif isinstance(item, Problem):
                    self._fail(item)
                elif isinstance(item, Remark):
                    self._remark(item.message)
                else:
                    self.summary.skipped += 1
            self._flush()
        finally:
            self._report()
            self.summary.format = reader.format
            self.summary.columns |= {each.name: each.field for each in reader.columns}
        return self.summary

    def skip_unreadable_file(self, file: str, error: BadFile) -> None:
        """Record that a file could not be read at all, so that the other files can go on."""
        self._file = file
        self.summary.files += 1
        self._fail(Problem(1, error.message))
        self._report()

    def _add(self, record: Record, *, is_from_thyma: bool) -> None:
        fields = record.fields | {"line": record.line}
        if fields.get("user_id") and self._keeps_user_ids:
            # In Thyma's own export it is an end user for certain, whom this advice would expose.
            if not is_from_thyma:
                self._remark(
                    "Memories that name a user_id are served only to requests with that --user-id. "
                    "If they are the whole project's, import with --no-user-ids instead."
                )
        elif user_id := fields.pop("user_id", None):
            # Without its user, "Prefers tea" would be about nobody.
            fields["tags"] = [*tags_from(fields.get("tags")), shorten(f"user:{user_id}", 64)]
        try:
            size = _size_of(fields)
        except ValueError as error:
            return self._fail(Problem(record.line, str(error)))
        if self._size + size > _BATCH_BYTES or len(self._batch) == IMPORT_BATCH:
            self._flush()
        self._batch.append(fields)
        self._size += size
        return None

    def _flush(self) -> None:
        if not self._batch:
            return
        summary = self.summary
        body = {"records": self._batch, "agent": self._agent, "dry_run": summary.dry_run}
        reply = self._send(body | {"part_of": summary.change})
        self._batch, self._size = [], 0
        repeats = len(self._planned.intersection(reply["planned"]))
        summary.private += reply["private"]
        for key, memory in zip(reply["planned"], reply["memories"], strict=True):
            if key in self._planned:
                summary.private -= memory["private"]
            elif len(summary.memories) < _MEMORIES_SHOWN:
                summary.memories.append(memory | {"file": self._file})
        self._planned.update(reply["planned"])
        summary.change = reply["change"] or summary.change
        summary.added += reply["added"] - repeats
        summary.known += reply["known"] + repeats
        summary.restored += reply["restored"]
        summary.redacted = sorted({*summary.redacted, *reply["redacted"]})
        for remark in reply["remarks"]:
            self._remark(remark)
        self._unreported += [Problem(each["line"], each["message"]) for each in reply["problems"]]
        self._report()

    def _fail(self, problem: Problem) -> None:
        self._unreported.append(problem)
        if len(self._unreported) >= IMPORT_BATCH:
            self._flush()
            self._report()

    def _report(self) -> None:
        """Report the client's and the server's problems together, in line order."""
        for found in sorted(self._unreported, key=lambda each: each.line):
            problem = FileProblem(self._file, found.line, found.message)
            self.summary.failed += 1
            if len(self.summary.problems) < _PROBLEMS_KEPT:
                self.summary.problems.append(problem)
            self._on_problem(problem)
        self._unreported = []

    def _remark(self, message: str) -> None:
        message = f"{self._file}: {message}" if self._names_files else message
        if message not in self.summary.remarks:
            self.summary.remarks.append(message)


def _size_of(fields: Json) -> int:
    """The record's size in bytes. Raises ValueError if it would make the whole batch fail."""
    try:
        text = json.dumps(fields, ensure_ascii=False)
        size = len(text.encode())
    except UnicodeEncodeError:
        raise ValueError("It is not valid UTF-8. Save it so, or pass --encoding.") from None
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None
    if "\\u0000" in text and re.search(r"(?<!\\)(?:\\\\)*+\\u0000", text):
        raise ValueError("It holds a NUL byte, which is not text.")
    if size > _RECORD_BYTES:
        raise ValueError(f"It is over the limit of {describe_size(REQUEST_BYTES)}.")
    return size
