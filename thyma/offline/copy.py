"""The local copy of a project: one folder, which `thyma.offline.sync` keeps up to date.

It has a JSON Lines file of shared memories and one for each agent. For the guard, it also has the
project's settings, corrections, procedures and failures.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from thyma.client.connection import Connection, Target
from thyma.client.http import Refused
from thyma.client.records import read_record, short_digest, write_record
from thyma.shared.errors import Unreachable
from thyma.shared.home import atomic_write, home_dir
from thyma.shared.json_type import Json
from thyma.shared.text import ids

# The ID comes first, so that a line is identified without parsing it.
_FIELDS = ("id", "agent", "type", "text", "title", "when", "tags", "pinned", "updated_at")
# Left out when empty. A copy that an earlier release wrote has none of them.
_OPTIONAL_FIELDS = (
    *("cues", "paths", "checkout", "expires_at", "personal", "origin", "loaded_with"),
    *("irrelevant_for", "disputes"),
)
_LINE_START = b'{"id": "'
# After one of these errors, this machine may no longer keep the project's data.
_ACCESS_LOST = (
    "invalid_token",
    "token_revoked",
    "token_expired",
    "project_not_found",
    "wrong_end_user",
)


def line_of(memory: Json) -> bytes:
    names = [*_FIELDS, *filter(memory.get, _OPTIONAL_FIELDS)]
    return json.dumps({name: memory[name] for name in names}, ensure_ascii=False).encode() + b"\n"


def is_expired(memory: Json) -> bool:
    """The server reports an expiry only when its job has run, and only while it is reachable."""
    expires_at = memory.get("expires_at")
    return expires_at is not None and datetime.fromisoformat(expires_at) <= datetime.now(UTC)


def id_of(line: bytes) -> str:
    return line[len(_LINE_START) : line.find(b'"', len(_LINE_START))].decode(errors="replace")


class Feed:
    """The shared memories, or one agent's episodes and private ones."""

    def __init__(self, folder: Path, agent: str | None) -> None:
        self.agent = agent
        name = f"agent-{short_digest(agent.casefold())}" if agent else "shared"
        self.path = folder / f"{name}.jsonl"
        self._state = folder / f"{name}.json"
        self._conflicts = folder / f"conflicts-of-{name}.json"

    @property
    def cursor(self) -> str:
        return str(read_record(self._state).get("cursor", "")) if self.path.exists() else ""

    @property
    def synced_at(self) -> datetime | None:
        if not self.cursor:
            return None
        return datetime.fromtimestamp(self._state.stat().st_mtime, UTC)

    @property
    def count(self) -> int | None:
        """The number of memories after the last sync."""
        return read_record(self._state).get("count")

    @property
    def is_behind(self) -> bool:
        return not self.cursor or "behind" in read_record(self._state)

    @property
    def conflicts(self) -> list[list[str]]:
        """The IDs of memories that contradict each other, in pairs with the older first."""
        return list(read_record(self._conflicts).get("pairs", ()))

    def save_conflicts(self, pairs: list[list[str]]) -> None:
        if pairs != self.conflicts:
            write_record(self._conflicts, {"pairs": pairs})

    def mark_behind(self) -> None:
        write_record(self._state, read_record(self._state) | {"behind": True})

    def mark_synced(self, cursor: str, count: int) -> None:
        if (cursor, count) == (self.cursor, self.count) and not self.is_behind:
            self._state.touch()
        else:
            write_record(self._state, {"agent": self.agent, "cursor": cursor, "count": count})

    def lines(self) -> Iterator[bytes]:
        """The file's lines, skipping any that a crash left incomplete."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            yield from (
                line for line in file if line.startswith(_LINE_START) and line.endswith(b"}\n")
            )

    def append(self, lines: IO[bytes]) -> None:
        with self.path.open("ab") as file:
            shutil.copyfileobj(lines, file)

    def rewrite(self, *, without: set[str], adding: IO[bytes]) -> None:
        """Replace the file, so that no purged memory or outdated text remains in it."""
        for leftover in self.path.parent.glob(f".{self.path.name}.*"):
            leftover.unlink()
        with atomic_write(self.path) as file:
            file.writelines(line for line in self.lines() if id_of(line) not in without)
            shutil.copyfileobj(adding, file)

    def remove(self) -> None:
        self._state.unlink(missing_ok=True)
        self._conflicts.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)


class LocalCopy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shared = Feed(folder, None)
        # The last reply of `GET /experience`. Its failures are stored separately, under `rows`.
        self.experience_file = folder / "experience.json"
        self.failures_file = folder / "failures.json"

    @classmethod
    def create(cls, target: Target, project: Json) -> "LocalCopy":
        folder = _copies(target) / short_digest(project["id"])
        record = {"id": project["id"], "name": project["name"]}
        if _is_by_name(target):
            record["asked_as"] = target.project  # It may be a former name.
        if read_record(folder / "project.json") != record:
            write_record(folder / "project.json", record)
        return cls(folder)

    def forget_names(self) -> None:
        path = self.folder / "project.json"
        write_record(path, {"id": read_record(path).get("id")})

    @classmethod
    def find(cls, target: Target) -> "LocalCopy | None":
        """A project has one copy, whether it is named by ID or by name."""
        found = []
        for path in _copies(target).glob("*/project.json"):
            names = {str(value).lower() for value in read_record(path).values()}
            if target.project is None or target.project.lower() in names:
                found.append(cls(path.parent))
        return found[0] if len(found) == 1 else None

    @classmethod
    def every(cls) -> list["LocalCopy"]:
        return [cls(folder) for folder in (home_dir() / "copies").glob("*/*/")]

    def own(self, agent: str) -> Feed:
        return Feed(self.folder, agent)

    def own_feeds(self) -> list[Feed]:
        records = map(read_record, self.folder.glob("agent-*.json"))
        return [self.own(record["agent"]) for record in records if record]

    @property
    def is_removed(self) -> bool:
        return not (self.folder / "project.json").exists()

    def remove(self) -> None:
        # First, so that a sync that loses a file meanwhile can tell why.
        (self.folder / "project.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def open_copy(api: Connection) -> Iterator[LocalCopy]:
    """Open or create the copy for a sync. Delete it if this machine has lost access."""
    copy = LocalCopy.find(api.target)
    try:
        # After a rename or a deletion, a name may lead to another project.
        if copy is None or _is_by_name(api.target):
            found, copy = copy, LocalCopy.create(api.target, api.get(api.project_path()))
            if found and found.folder != copy.folder:
                found.forget_names()
        yield copy
    except Refused as refusal:
        if copy and refusal.code in _ACCESS_LOST:
            copy.remove()
        raise
    except TimeoutError:
        raise Unreachable("Another process is still waiting for the server.") from None
    except FileNotFoundError:
        if copy and copy.is_removed:
            raise Unreachable("Another process removed the local copy during its sync.") from None
        raise


def _is_by_name(target: Target) -> bool:
    return target.project is not None and not target.project.lower().startswith(ids.PROJECT)


def _copies(target: Target) -> Path:
    return home_dir() / "copies" / target.account
