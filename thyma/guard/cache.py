"""The guard's data for a project, built from the local copy and the spool's pending reports."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from thyma.client.connection import Target
from thyma.client.records import read_record
from thyma.guard.failures.index import Failures
from thyma.guard.failures.machine import machine_id
from thyma.guard.mentions import Mentions
from thyma.offline import spool
from thyma.offline.by_path import path_index_of
from thyma.offline.copy import LocalCopy
from thyma.offline.file_cache import FileCache
from thyma.offline.guard_feed import failures_in
from thyma.shared.guard.corrections import Correction
from thyma.shared.json_type import Json

# Used until the first sync.
_EMPTY_COPY = LocalCopy(Path("/nonexistent"))


class GuardCache:
    """Reads only local files, so it works offline."""

    def __init__(self, target: Target) -> None:
        self.synced_at = float("-inf")
        self.is_synced_by_daemon = False
        self._target = target
        self._found_copy: LocalCopy | None = None
        self._spool_file = spool.spool_file()
        self._state = FileCache(lambda: read_record(self.copy.experience_file))
        self._failures = FileCache(
            lambda: Failures(failures_in(self.copy), spool.pending_reports(target), self.machine)
        )
        self._corrections = FileCache(self._read_corrections)
        self._mentions = FileCache(lambda: Mentions(self._rules_and_notes()))

    @property
    def copy(self) -> LocalCopy:
        self._found_copy = self._found_copy or LocalCopy.find(self._target)
        return self._found_copy or _EMPTY_COPY

    @cached_property
    def machine(self) -> str:
        return machine_id()

    @property
    def state(self) -> Json:
        """The feed's last reply, without its failures. Empty if there has been none."""
        return self._state.get(self.copy.experience_file)

    @property
    def modes(self) -> dict[str, str]:
        return dict(self.state.get("modes", {}))

    @property
    def captures(self) -> bool:
        return bool(self.state.get("captures", True))

    @property
    def failures(self) -> Failures:
        return self._failures.get(self.copy.failures_file, self._spool_file)

    @property
    def corrections(self) -> dict[Correction, str]:
        """Maps each correction to its ID, which is empty until the server has stored it."""
        return self._corrections.get(self.copy.experience_file, self._spool_file)

    def own_corrections(self, *, personal: bool) -> list[Correction]:
        """Of those in force, the person's own or the project's own."""
        pending = (
            row for row in spool.pending_reports(self._target) if row["kind"] == "correction"
        )
        own = {
            Correction.from_json(row)
            for row in (*self.state.get("corrections", []), *pending)
            if row.get("personal", False) == personal and not row.get("origin")
        }
        return [each for each in self.corrections if each in own]

    @property
    def mentions(self) -> Mentions:
        return self._mentions.get(self.copy.shared.path)

    def _read_corrections(self) -> dict[Correction, str]:
        found = {Correction.from_json(row): row["id"] for row in self.state.get("corrections", [])}
        pending = spool.pending_reports(self._target)
        for new in (Correction.from_json(row) for row in pending if row["kind"] == "correction"):
            found = {old: id_ for old, id_ in found.items() if not new.replaces(old)} | {new: ""}
        return found

    def _rules_and_notes(self) -> Iterator[Json]:
        for line in self.copy.shared.lines():
            if b'"type": "semantic"' not in line[:200]:
                with suppress(ValueError):
                    yield json.loads(line)

    def prepare(self) -> None:
        """Build the indexes now, so that no hook has to."""
        _ = self.failures, self.corrections, self.mentions, path_index_of(self.copy.shared)


_CACHES: dict[tuple[str, str | None], GuardCache] = {}


def guard_cache_for(target: Target) -> GuardCache:
    """One cache for each project, shared by every session that the daemon serves."""
    key = (target.account, target.project)
    return _CACHES.get(key) or _CACHES.setdefault(key, GuardCache(target))
