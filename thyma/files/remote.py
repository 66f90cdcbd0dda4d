"""The API calls that `tidy` and `untidy` make."""

import json
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from thyma.client.connection import Connection
from thyma.client.http import Refused
from thyma.client.project_file import repository_root
from thyma.files.discovery import is_tracked
from thyma.files.document import Document
from thyma.files.measuring import Measurement
from thyma.files.moves import Move, render
from thyma.files.pointers import BLANK_ID, Pointer, fingerprint
from thyma.files.privacy import applies_everywhere, is_personal
from thyma.files.restoring import Original, Target
from thyma.shared.json_type import Json
from thyma.shared.text.display import printable
from thyma.shared.text.limits import BATCH_MEMORIES, REQUEST_BYTES, UNLOADED_REPORTED


@dataclass(frozen=True)
class DanglingPointer:
    pointer: Pointer
    is_trashed: bool

    def as_json(self) -> Json:
        return {"id": self.pointer.id, "line": self.pointer.line + 1, "is_trashed": self.is_trashed}


@dataclass(frozen=True)
class Remote:
    api: Connection
    agent: str | None = None

    def store(self, document: Document, moves: Sequence[Move], *, reword: bool) -> list[str | None]:
        """An ID for each move, or None where the server would not keep the text exactly."""
        draft = render(document, moves, [BLANK_ID] * len(moves))
        common = {
            "agent": self.agent,
            "path": _location(document.file.path),
            "fingerprint": fingerprint(draft.text),
            "reword": reword,
            "private": document.is_personal,
            "everywhere": applies_everywhere(document.file.path),
        }
        entries = (_entry(document, *each) for each in zip(moves, draft.lines, strict=True))
        path = self.api.project_path("files", "entries")
        replies = (self.api.post(path, common | {"entries": batch}) for batch in _batches(entries))
        return [memory_id for reply in replies for memory_id in reply["ids"]]

    def targets(self, memory_ids: Iterable[str], text: str) -> dict[str, Target]:
        """The memories that these pointers refer to. `text` is the file's current content."""
        return {
            memory_id: Target(
                found["text"],
                [Original(o["fingerprint"], o["line"] - 1, o["text"]) for o in found["originals"]],
                is_trashed=found["status"] == "trashed",
                trigger=found["when"] or "",
                is_private=found["private"],
            )
            for memory_id, found in self._resolve_pointers(memory_ids, fingerprint(text)).items()
        }

    def update_topic(self, memory_id: str, text: str) -> None:
        with suppress(Refused):  # The project is on Free, or the note is another agent's.
            self.api.post(self.api.project_path("files", "topics"), {"id": memory_id, "text": text})

    def dangling(self, pointers: Sequence[Pointer]) -> list[DanglingPointer]:
        found = self._resolve_pointers((pointer.id for pointer in pointers), None)
        return [
            DanglingPointer(pointer, is_trashed=pointer.id in found)
            for pointer in pointers
            if pointer.id not in found or found[pointer.id]["status"] != "live"
        ]

    def report(
        self,
        measurement: Measurement,
        event: Literal["check", "tidy", "untidy"] = "check",
        before: Measurement | None = None,
        memory_ids: Sequence[str] = (),
    ) -> None:
        """Report a file's size and pointers, for the dashboard and to protect those memories."""
        body = report_body(measurement, self.agent) | {
            "event": event,
            "before": before.sizes() if before else None,
            "memory_ids": list(dict.fromkeys(memory_ids)),
        }
        self.api.post(self.api.project_path("files", "reports"), body)

    def fail_request(self, error: str) -> str | None:
        """Close the agent's pending tidy request with this error. Returns its ID."""
        found = self.api.get(self.api.project_path("requests"), agent=self.agent, pending=True)
        for request in found["requests"]:
            if request["kind"] == "tidy":
                path = self.api.project_path("requests", request["id"], "fail")
                return str(self.api.post(path, {"error": printable(error)})["id"])
        return None

    def _resolve_pointers(
        self, memory_ids: Iterable[str], file_fingerprint: str | None
    ) -> dict[str, Json]:
        path = self.api.project_path("files", "pointers")
        found: dict[str, Json] = {}
        for batch in _batches(dict.fromkeys(memory_ids)):
            found |= self.api.post_idempotent(
                path, {"ids": batch, "fingerprint": file_fingerprint}
            )["targets"]
        return found


def report_body(measurement: Measurement, agent: str | None) -> Json:
    path, is_private = measurement.file.path, measurement.document.is_personal
    # A team file's report must not quote the entries that it pushes out of a personal file.
    others = {each.path for each in measurement.unloaded} - {path}
    hidden = set() if is_private else set(filter(is_personal, others))
    unloaded = [each for each in measurement.unloaded if each.path not in hidden]
    worktree = repository_root(path.resolve().parent)
    return measurement.sizes() | {
        "agent": agent,
        "machine": socket.gethostname() or "unnamed",
        "worktree": _location(worktree) if worktree else "",
        "path": _location(path),
        "tracked": is_tracked(path),
        "private": is_private,
        "unloaded_count": len(unloaded),
        "unloaded": [
            each.as_json() | {"path": _location(each.path)} for each in unloaded[:UNLOADED_REPORTED]
        ],
        "pointers": {pointer.id: pointer.line + 1 for pointer in reversed(measurement.pointers)},
    }


def _location(path: Path) -> str:
    """A file's resolved path, as valid Unicode."""
    return printable(str(path.resolve()))


def _entry(document: Document, move: Move, line: int) -> Json:
    text, original = move.note(document), move.original(document)
    entry: Json = {"line": line + 1, "title": move.title, "when": move.trigger, "text": text}
    entry["cues"] = move.cues
    return entry if original == text else entry | {"original": original}


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    total = 0
    for item in items:
        size = len(json.dumps(item))
        if batch and (len(batch) == BATCH_MEMORIES or total + size > REQUEST_BYTES // 2):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
