"""The record of what a session has made or edited. It holds paths, digests and times."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thyma.client.records import read_record, short_digest
from thyma.guard.paths import is_named
from thyma.shared.home import home_dir

MISSING = ""
_MOVE_NS = 10 * 10**9
_MAX_HASHED_BYTES = 1024 * 1024


@dataclass
class OwnWork:
    # For each file, its fingerprint before the session's unbroken run of edits, and after each.
    files: dict[str, list[str]] = field(default_factory=dict)
    # When the session began to make each folder, in nanoseconds.
    folders: dict[str, int] = field(default_factory=dict)
    # The start and end of each of its commands and edits since it first made a folder.
    periods: list[list[int]] = field(default_factory=list)
    # What was on the disk before each command or edit that has not finished. A move has only
    # its time.
    pending: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def is_moving_files(self) -> bool:
        """Whether a move is checked but has not run, as when a tool starts several at once."""
        recent = time.time_ns() - _MOVE_NS
        return any(each["at"] > recent and "before" not in each for each in self.pending.values())

    def versions_of(self, path: Path) -> list[str]:
        """The fingerprints since which only the session has written the file."""
        versions = self.files.get(str(path), [])
        if versions and versions[-1] == fingerprint(path):
            return versions
        was_there_before = versions and versions[0] != MISSING
        return [MISSING] if not was_there_before and self._was_written_in_own_folder(path) else []

    def _was_written_in_own_folder(self, path: Path) -> bool:
        if (made_at := self.made_at(path)) is None:
            return False
        found = path.lstat()
        # A file that was moved here keeps its older modification time.
        return found.st_mtime_ns >= made_at and all(
            any(start <= moment <= end for start, end in self.periods)
            for moment in (found.st_mtime_ns, found.st_ctime_ns)
        )

    def made_at(self, path: Path) -> int | None:
        """When the session made this folder, or the nearest one around this path."""
        around = (str(each) for each in (path, *path.parents)) if self.folders else ()
        return next((self.folders[each] for each in around if each in self.folders), None)


def own_work_file(session_key: str) -> Path:
    return home_dir() / "guard" / "own-work" / f"{short_digest(session_key)}.json"


def load_own_work(session_key: str) -> OwnWork:
    try:
        return OwnWork(**read_record(own_work_file(session_key)))
    except TypeError:
        return OwnWork()


def fingerprint(path: Path) -> str:
    """Git's ID for the content of a small file. For anything else, a stamp that changes with it."""
    try:
        found = path.lstat()
    except (OSError, ValueError):
        return MISSING
    if stat.S_ISREG(found.st_mode) and found.st_size <= _MAX_HASHED_BYTES:
        with suppress(OSError):
            content = path.read_bytes()
            blob = b"blob %d\0%s" % (len(content), content)
            return hashlib.sha1(blob, usedforsecurity=False).hexdigest()
    return f"{found.st_ino}:{found.st_mtime_ns}:{found.st_size}"


def files_under(path: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """All but folders, caches and what `skip` rejects, without following links. Raises OSError."""
    waiting = [path]
    while waiting:
        each = waiting.pop()
        if skip(each) or is_named("caches", each.name) or each.name == ".DS_Store":
            continue
        if stat.S_ISDIR(each.lstat().st_mode):
            waiting += sorted(each.iterdir(), reverse=True)
        else:
            yield each


def real_location(path: str) -> Path:
    """The path with links resolved, except a link that it names itself."""
    folder, name = os.path.split(path)
    if name in ("", ".", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(folder), name)
