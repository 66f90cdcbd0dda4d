"""The guard's data for a project, built from the local copy and the spool's pending reports."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from thyma.client.connection import Target
from thyma.client.records import read_record, stamp_of
from thyma.guard.failures.index import Failures
from thyma.guard.failures.machine import machine_id
from thyma.guard.mentions import Mentions
from thyma.offline import spool
from thyma.offline.copy import LocalCopy
from thyma.offline.guard_feed import failures_in
from thyma.shared.guard.corrections import Correction
from thyma.shared.json_type import Json

Value = TypeVar("Value")

# Used until the first sync.
_EMPTY_COPY = LocalCopy(Path("/nonexistent"))


class _FileCache(Generic[Value]):
    """A cached value that is rebuilt when one of its source files changes."""

    def __init__(self, build: Callable[[], Value]) -> None:
        self._build = build
        self._lock = threading.Lock()
        self._built: tuple[object, Value] | None = None

    def get(self, *paths: Path) -> Value:
        with self._lock:
            stamps = list(map(stamp_of, paths))
            if self._built is None or self._built[0] != stamps:
                self._built = stamps, self._build()
            return self._built[1]


class GuardCache:
    """Reads only local files, so it works offline."""

    def __init__(self, target: Target) -> None:
        self.synced_at = float("-inf")
        self.is_synced_by_daemon = False
        self._target = target
        self._found_copy: LocalCopy | None = None
        self._spool_file = spool.spool_file()
        self._state = _FileCache(lambda: read_record(self._copy.experience_file))
        self._failures = _FileCache(
            lambda: Failures(failures_in(self._copy), spool.pending_reports(target), self.machine)
        )
        self._corrections = _FileCache(self._read_corrections)
        self._mentions = _FileCache(lambda: Mentions(self._rules_and_notes()))

    @property
    def _copy(self) -> LocalCopy:
        self._found_copy = self._found_copy or LocalCopy.find(self._target)
        return self._found_copy or _EMPTY_COPY

    @cached_property
    def machine(self) -> str:
        return machine_id()

    @property
    def state(self) -> Json:
        """The feed's last reply, without its failures. Empty if there has been none."""
        return self._state.get(self._copy.experience_file)

    @property
    def modes(self) -> dict[str, str]:
        return dict(self.state.get("modes", {}))

    @property
    def captures(self) -> bool:
        return bool(self.state.get("captures", True))

    @property
    def failures(self) -> Failures:
        return self._failures.get(self._copy.failures_file, self._spool_file)

    @property
    def corrections(self) -> dict[Correction, str]:
        """Maps each correction to its ID, which is empty until the server has stored it."""
        return self._corrections.get(self._copy.experience_file, self._spool_file)

    @property
    def mentions(self) -> Mentions:
        return self._mentions.get(self._copy.shared.path)

    def _read_corrections(self) -> dict[Correction, str]:
        found = {Correction.from_json(row): row["id"] for row in self.state.get("corrections", [])}
        pending = spool.pending_reports(self._target)
        for new in (Correction.from_json(row) for row in pending if row["kind"] == "correction"):
            found = {old: id_ for old, id_ in found.items() if not new.replaces(old)} | {new: ""}
        return found

    def _rules_and_notes(self) -> Iterator[Json]:
        for line in self._copy.shared.lines():
            if b'"type": "semantic"' not in line[:200]:
                with suppress(ValueError):
                    yield json.loads(line)

    def prepare(self) -> None:
        """Build the indexes now, so that no hook has to."""
        _ = self.failures, self.corrections, self.mentions


_CACHES: dict[tuple[str, str | None], GuardCache] = {}


def guard_cache_for(target: Target) -> GuardCache:
    """One cache for each project, shared by every session that the daemon serves."""
    key = (target.account, target.project)
    return _CACHES.get(key) or _CACHES.setdefault(key, GuardCache(target))
