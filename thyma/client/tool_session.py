"""A coding tool's session. Hooks record it, and commands that the tool runs look it up."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from thyma.client.connection import Target
from thyma.client.records import read_record, short_digest, write_record
from thyma.shared.home import home_dir

# The same idle time after which the server ends a work session.
LIVE_SECONDS = 12 * 3600
RETENTION_SECONDS = 30 * 86400


@dataclass
class ToolSession:
    """Stored on disk. It holds no memory text, and no prompt text apart from `corrections`."""

    host: str
    id: str
    agent: str = ""
    is_briefed: bool = False
    # What the agent has been shown: IDs of memories, messages and requests, and digests of notices.
    known: list[str] = field(default_factory=list)
    # The instruction files that the tool has loaded by itself. None until a hook needs them.
    loaded: list[str] | None = None
    # IDs of the requests that have already blocked a stop.
    handed_over: list[str] = field(default_factory=list)
    # For each memory file, the time of the write that was last measured.
    measured: dict[str, int] = field(default_factory=dict)
    # What the user asked for in this session only, as `Correction.from_json` reads it.
    corrections: list[dict[str, Any]] = field(default_factory=list)
    # When the agent last wrote a file with one of its tools.
    edited_at: float = 0
    # When the agent last fixed a failure, or was asked "Worth remembering?".
    lesson_due_at: float = 0
    was_asked_for_lessons: bool = False

    @property
    def key(self) -> str:
        return f"{self.host}:{self.id}"

    def save(self, path: Path) -> None:
        write_record(path, asdict(self))


def _root() -> Path:
    return home_dir() / "tools" / "sessions"


def session_file(worktree: Path, host: str, session_id: str) -> Path:
    """Its modification time is that of the session's last hook."""
    return _root().joinpath(short_digest(worktree), host, f"{short_digest(session_id)}.json")


def load_session(path: Path) -> ToolSession | None:
    try:
        return ToolSession(**read_record(path))
    except TypeError:
        return None


def _last_active(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _newest(paths: list[Path]) -> ToolSession | None:
    path = max(paths, key=_last_active, default=None)
    return load_session(path) if path and time.time() - _last_active(path) < LIVE_SECONDS else None


def latest_session(worktree: Path, host: str) -> ToolSession | None:
    return _newest(list((_root() / short_digest(worktree) / host).glob("*.json")))


def enclosing_session(target: Target) -> ToolSession | None:
    """The session of the connected coding tool whose shell runs this command, if there is one."""
    folder = _root() / short_digest(target.worktree)
    if not folder.is_dir():
        return None
    from thyma.hosts import HOSTS

    candidates: list[Path] = []
    for host in HOSTS.values():
        if host.session_variable and (session_id := target.setting(host.session_variable)):
            candidates.append(session_file(target.worktree, host.name, session_id))
        elif host.shell_marker and target.setting(host.shell_marker):
            # No session ID here, but this command's own hook has just touched the session's file.
            candidates += (folder / host.name).glob("*.json")
    return _newest(candidates)


def session_files() -> list[Path]:
    return list(_root().glob("*/*/*.json"))


def delete_old_sessions() -> None:
    for path in session_files():
        if time.time() - _last_active(path) > RETENTION_SECONDS:
            with suppress(OSError):
                path.unlink()
