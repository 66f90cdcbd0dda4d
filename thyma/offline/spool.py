"""The offline queue: memories and reports that wait for the server, one JSON line each."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from thyma.client.connection import Target, header_value
from thyma.client.records import stamp_of
from thyma.client.tool_token import token_digest
from thyma.locks import locked
from thyma.shared.home import home_dir, sync_to_disk, write_private
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import counted
from thyma.shared.text.session_keys import session_digest

FORMAT_VERSION = 2
ID_PREFIX = "thyma-spl-"
MEMORY = "memory"
# The user or agent was told that these are saved, so they are fsynced, and kept if refused.
_ACKNOWLEDGED_KINDS = (MEMORY, "correction", "run")
# Spool size limits for each project. In a long outage, new counts of warnings and served memories
# are dropped first, then new failures.
_MAX_BYTES_BY_KIND = {
    "warning": 200_000,
    "changed": 200_000,
    "served": 200_000,
    "failure": 2_000_000,
}
# A frozen process may hold the lock, and a hook must not wait for it.
_LOCK_SECONDS = 5
_LOCK_SECONDS_IN_HOOK = 0.2


@dataclass(frozen=True, kw_only=True)
class Entry:
    version: int = FORMAT_VERSION
    # The server applies each ID only once.
    id: str
    queued_at: str
    # `Target.account`: a digest of the server and any THYMA_TOKEN.
    account: str
    server: str
    project: str | None
    # The request's Thyma-Agent, and a digest of its Thyma-Session. `undo` without an ID uses both.
    agent: str | None = None
    session: str | None = None
    # A digest of the token that wrote it. Entries of release 1 have none.
    token: str | None = None
    by_tool: bool = False
    # MEMORY, or a kind of report.
    kind: str = MEMORY
    body: Json
    # The server's `code` and `message`.
    refusal: dict[str, str] | None = None

    @property
    def is_acknowledged(self) -> bool:
        return self.kind in _ACKNOWLEDGED_KINDS

    @property
    def text(self) -> str:
        body = self.body
        if self.kind == MEMORY:
            return str(body.get("text") or f"When: {body.get('when')} → Then: {body.get('then')}")
        subjects = (body.get(name) for name in ("wrong", "right", "procedure", "command", "name"))
        return f"{self.kind}: {' → '.join(filter(None, subjects))}"

    @property
    def report(self) -> Json:
        return self.body | {"write_id": self.id, "at": self.queued_at, "kind": self.kind}

    @property
    def line(self) -> str:
        return json.dumps(vars(self)) + "\n"


def new_entry(
    target: Target,
    kind: str,
    body: Json,
    *,
    by_tool: bool,
    agent: str | None = None,
    session: str | None = None,
) -> Entry:
    """The caller must redact `body` before it adds the entry to the spool."""
    session = target.setting("THYMA_SESSION") or session
    return Entry(
        id=ids.new_id(ID_PREFIX),
        queued_at=datetime.now(UTC).isoformat(),
        account=target.account,
        server=target.server.url,
        project=target.project,
        agent=target.setting("THYMA_AGENT") or agent,
        session=session and session_digest(header_value(session)),
        token=token_digest(target, by_tool=by_tool),
        by_tool=by_tool,
        kind=kind,
        body=body,
    )


def spool_file() -> Path:
    return home_dir() / "spool.jsonl"


def _lines() -> list[str]:
    try:
        text = spool_file().read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [f"{line}\n" for line in text.split("\n") if line.strip()]


def _parse(line: str) -> Entry | None:
    try:
        fields = json.loads(line)
        if fields["version"] == 1:
            fields |= {"version": FORMAT_VERSION, "body": fields.pop("memory")}
        entry = Entry(**fields)
    except (ValueError, TypeError, KeyError):
        return None
    return entry if entry.version == FORMAT_VERSION and isinstance(entry.body, dict) else None


@lru_cache(maxsize=1)
def _read(path: Path, stamp: tuple[int, ...]) -> list[Entry]:
    """The arguments are only the cache key."""
    return list({entry.id: entry for line in _lines() if (entry := _parse(line))}.values())


def entries() -> list[Entry]:
    return _read(spool_file(), stamp_of(spool_file()))


def acknowledged_entries() -> list[Entry]:
    """The entries that were reported as saved, without the hooks' automatic reports."""
    return [entry for entry in entries() if entry.is_acknowledged]


def unreadable_lines() -> int:
    return sum(_parse(line) is None for line in _lines())


def entries_for(target: Target) -> list[Entry]:
    here = (target.account, target.project)
    return [entry for entry in entries() if (entry.account, entry.project) == here]


def pending_reports(target: Target) -> list[Json]:
    """The reports from hooks and procedure runs that the server has not yet received."""
    return [each.report for each in entries_for(target) if each.kind != MEMORY and not each.refusal]


def add(*new: Entry) -> None:
    is_acknowledged = any(entry.is_acknowledged for entry in new)
    with locked(spool_file(), _LOCK_SECONDS if is_acknowledged else _LOCK_SECONDS_IN_HOOK):
        descriptor = os.open(spool_file(), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "ab") as file:
            size = os.fstat(descriptor).st_size
            # A crash may have left half a line.
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                file.write(b"\n")
            file.writelines(entry.line.encode() for entry in new if _has_room(entry, size))
            if is_acknowledged:
                file.flush()
                sync_to_disk(descriptor)


def _has_room(entry: Entry, spool_bytes: int) -> bool:
    limit = _MAX_BYTES_BY_KIND.get(entry.kind, spool_bytes)
    if spool_bytes <= limit:
        return True
    project_field = json.dumps({"project": entry.project})[1:-1]
    return (
        sum(len(line) for line in _lines() if project_field in line and entry.account in line)
        <= limit
    )


def update(changes: Mapping[str, Entry | None]) -> None:
    """Replace or remove entries by ID. A line that cannot be read stays as it is."""
    if not changes:
        return
    with locked(spool_file(), _LOCK_SECONDS):
        kept = "".join(_changed(_lines(), changes))
        if kept:
            write_private(spool_file(), kept)
        else:
            spool_file().unlink(missing_ok=True)


def _changed(lines: list[str], changes: Mapping[str, Entry | None]) -> Iterable[str]:
    for line in lines:
        entry = _parse(line)
        if entry is None or entry.id not in changes:
            yield line
        elif changed := changes[entry.id]:
            yield changed.line


def drop(entry_ids: Collection[str]) -> None:
    update(dict.fromkeys(entry_ids))


def notices(target: Target) -> list[str]:
    if not (refused := [entry for entry in entries_for(target) if entry.refusal]):
        return []
    writes = counted(len(refused), "write")
    return [f"The server refused {writes} queued while offline. `thyma spool` shows why."]
