"""A session's recent commands, used to find a failure's fix and to record procedures."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from thyma.client.records import short_digest
from thyma.shared.home import home_dir

FORMAT_VERSION = 1
RETENTION_SECONDS = 7 * 86400
_RECENT_BYTES = 16_000
_MAX_BYTES = 1_000_000


class HistoryEntry(NamedTuple):
    at: float
    # The key of the step that failed. A failed command's text is stored only with the failure.
    failed: str = ""
    # A successful command, redacted, and its folder relative to the repository's root.
    command: str = ""
    folder: str = "."
    # The key of a command that is about to change folder. `folder` is then where it starts.
    starting: str = ""


def _folder(worktree: Path) -> Path:
    return home_dir() / "guard" / "history" / short_digest(worktree)


class History:
    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def of(cls, worktree: Path, session_key: str) -> "History":
        return cls(_folder(worktree) / f"{short_digest(session_key)}.jsonl")

    @classmethod
    def latest(cls, worktree: Path) -> "History | None":
        paths = _folder(worktree).glob("*.jsonl")
        return cls(path) if (path := max(paths, key=os.path.getmtime, default=None)) else None

    def add(self, entry: HistoryEntry) -> None:
        if not self._path.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for old in self._path.parents[1].glob("*/*.jsonl"):
                with suppress(OSError):
                    if time.time() - old.stat().st_mtime > RETENTION_SECONDS:
                        old.unlink()
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(json.dumps({"version": FORMAT_VERSION, **entry._asdict()}) + "\n")

    def record_start(self, command: str, folder: Path) -> None:
        self.add(HistoryEntry(time.time(), folder=str(folder), starting=short_digest(command)))

    def start_of(self, command: str) -> Path | None:
        """The folder where the command started. After a `cd`, tools may report where it ended."""
        key = short_digest(command)
        starts = [entry.folder for entry in self.read(recent=True) if entry.starting == key]
        return Path(starts[-1]) if starts else None

    def read(self, *, recent: bool = False) -> list[HistoryEntry]:
        """Oldest first."""
        found = []
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - (_RECENT_BYTES if recent else _MAX_BYTES)))
            for line in file.readlines()[-20 if recent else 0 :]:
                with suppress(ValueError, KeyError, TypeError):
                    values = json.loads(line)
                    found.append(
                        HistoryEntry(**{name: values[name] for name in HistoryEntry._fields})
                    )
        return found
