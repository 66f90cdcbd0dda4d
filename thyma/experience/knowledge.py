"""A project's settings, corrections, failures and procedures on this machine, kept fresh."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from thyma.client.connection import Connection, Target
from thyma.client.records import read_record, write_record
from thyma.experience.machine import machine_id
from thyma.experience.mentions import Mentions
from thyma.experience.outbox import Outbox, stamp_of
from thyma.experience.past_failures import Failures, PastFailure, PastFailures
from thyma.guard.corrections import Correction
from thyma.json_type import Json
from thyma.locks import locked
from thyma.offline.copy import LocalCopy

Value = TypeVar("Value")

_STATE, _FAILURES = "experience.json", "failures.json"


class _Derived(Generic[Value]):
    """A value that is built again only when one of its files has changed."""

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


class Knowledge:
    """It reads only the disk, so it answers offline. `exchange` is what talks to the server."""

    def __init__(self, target: Target) -> None:
        self.outbox = Outbox(target)
        self.exchanged_at = float("-inf")
        self.is_kept_fresh = False
        self._target = target
        self._copy: LocalCopy | None = None
        self._state = _Derived(lambda: read_record(self._path(_STATE)))
        self._pending = _Derived(self.outbox.reports)
        self._synced = _Derived(self._read_failures)
        self._failures = _Derived(
            lambda: Failures(self._synced_failures(), self._reports(), self.machine)
        )
        self._corrections = _Derived(self._read_corrections)
        self._mentions = _Derived(lambda: Mentions(self._rules_and_notes()))

    def _path(self, name: str) -> Path:
        self._copy = self._copy or LocalCopy.find(self._target)
        return self._copy.folder / name if self._copy else self.outbox.path / name

    def _reports(self) -> list[Json]:
        return self._pending.get(self.outbox.path)

    def _synced_failures(self) -> PastFailures:
        return self._synced.get(self._path(_FAILURES))

    @cached_property
    def machine(self) -> str:
        return machine_id()

    @property
    def state(self) -> Json:
        """The feed's last reply, without its failures. Empty if there has been none."""
        return self._state.get(self._path(_STATE))

    @property
    def modes(self) -> dict[str, str]:
        return dict(self.state.get("modes", {}))

    @property
    def captures(self) -> bool:
        return bool(self.state.get("captures", True))

    @property
    def failures(self) -> Failures:
        return self._failures.get(self._path(_FAILURES), self.outbox.path)

    @property
    def corrections(self) -> dict[Correction, str]:
        """With each one's ID, which is empty until the server has it."""
        return self._corrections.get(self._path(_STATE), self.outbox.path)

    @property
    def mentions(self) -> Mentions:
        return self._mentions.get(self._path("shared.jsonl"))

    def _read_failures(self) -> PastFailures:
        try:
            return PastFailures(
                PastFailure(*row) for row in read_record(self._path(_FAILURES))["rows"]
            )
        except (KeyError, TypeError):
            return PastFailures()

    def _read_corrections(self) -> dict[Correction, str]:
        found = {Correction.from_json(row): row["id"] for row in self.state.get("corrections", [])}
        for new in (
            Correction.from_json(row) for row in self._reports() if row["kind"] == "correction"
        ):
            found = {old: id_ for old, id_ in found.items() if not new.replaces(old)} | {new: ""}
        return found

    def _rules_and_notes(self) -> Iterator[Json]:
        for line in self._copy.shared.lines() if self._copy else ():
            if b'"type": "semantic"' not in line[:200]:
                with suppress(ValueError):
                    yield json.loads(line)

    def exchange(self, api: Connection) -> None:
        """Send what waits, then fetch what is new. Reports stay in force until both are done."""
        self.exchanged_at = time.monotonic()
        with locked(self.outbox.path.with_name(f"exchanging-{self.outbox.path.name}")):
            sent = self.outbox.send(api)
            self._pull(api)
            if sent:
                self.outbox.drop(sent)

    def prepare(self) -> None:
        """Build the indexes now, so that no hook has to."""
        _ = self.failures, self.corrections, self.mentions

    def _pull(self, api: Connection) -> None:
        before = self._synced_failures().by_key
        feed, held = _fetch(api, self.state.get("cursor"), before)
        checksum = (feed if feed["changed"] else self.state)["checksum"]
        if sum(failure.sequence for failure in held.values()) != checksum:
            # One was deleted or purged, which leaves nothing on the server to announce it.
            feed, held = _fetch(api, None, {})
        if not feed["changed"]:
            return
        if not self._path(_STATE).parent.is_dir():
            self._copy = LocalCopy.create(api.target, api.get(api.project_path()))
        if held != before:
            write_record(self._path(_FAILURES), {"rows": list(held.values())})
        write_record(self._path(_STATE), {name: feed[name] for name in feed.keys() - {"failures"}})


def _fetch(
    api: Connection, cursor: str | None, held: dict[str, PastFailure]
) -> tuple[Json, dict[str, PastFailure]]:
    while True:
        feed = api.get(api.project_path("experience"), cursor=cursor, machine=machine_id())
        if rows := feed["failures"]:
            held = held | {row["key"]: PastFailure.of(row) for row in rows}
            for key in (row["key"] for row in rows if row["retired"]):
                del held[key]
        if not feed["more"]:
            return feed, held
        cursor = feed["cursor"]


_KNOWN: dict[tuple[str, str | None], Knowledge] = {}


def knowledge_of(target: Target) -> Knowledge:
    """One for each project, shared by every session that the daemon serves."""
    key = (target.account, target.project)
    return _KNOWN.get(key) or _KNOWN.setdefault(key, Knowledge(target))
