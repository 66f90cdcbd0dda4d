"""A coding tool's session. Hooks record it, and commands that the tool runs look it up."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from thyma.client.connection import Target
from thyma.client.project_file import worktrees_beside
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
    # The worktree of its first hook.
    began_in: str = ""
    # A subagent's record has its parent's `id`, and a file of its own.
    is_subagent: bool = False
    knows_task: bool = False
    # In a tool that does not mark subagents: the digests of the tasks that they are working on,
    # and how often the agent has waited for some.
    waits_for: list[str] = field(default_factory=list)
    delegations: int = 0
    # The project folder that it works in, for hooks that fire elsewhere.
    folder: str = ""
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
    # The warnings after which its next commands are watched; see `thyma.guard.follow_up`.
    warnings: dict[str, dict[str, Any]] = field(default_factory=dict)
    # When the agent last wrote a file with one of its tools.
    edited_at: float = 0
    # When the agent last fixed a failure, or was asked "Worth remembering?".
    lesson_due_at: float = 0
    was_asked_for_lessons: bool = False

    @property
    def key(self) -> str:
        return f"{self.host}:{self.id}"

    def forget_context(self) -> None:
        """After this, the agent is told everything again."""
        self.is_briefed, self.knows_task, self.known, self.loaded = False, False, [], None

    def save(self, path: Path) -> None:
        write_record(path, asdict(self))


def _root() -> Path:
    return home_dir() / "tools" / "sessions"


def session_file(worktree: Path, host: str, session_id: str) -> Path:
    """Its modification time is that of the session's last hook.

    A session that enters another worktree keeps the file of the one in which it began.
    """
    name = Path(host, f"{short_digest(session_id)}.json")
    if (here := _root() / short_digest(worktree) / name).exists():
        return here
    elsewhere = (_root() / short_digest(each) / name for each in worktrees_beside(worktree))
    return next(filter(Path.exists, elsewhere), here)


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


def folder_of_session(host: str, session_id: str) -> str:
    session = _newest(list(_root().glob(f"*/{host}/{short_digest(session_id)}.json")))
    return session.folder if session else ""


def latest_session(worktree: Path, host: str) -> ToolSession | None:
    return _newest(list((_root() / short_digest(worktree) / host).glob("*.json")))


def enclosing_session(target: Target) -> ToolSession | None:
    """The session of the connected coding tool whose shell runs this command, if there is one."""
    for worktree in (target.worktree, *worktrees_beside(target.worktree)):
        folder = _root() / short_digest(worktree)
        if folder.is_dir() and (session := _newest(_candidates(target, folder))):
            return session
    return None


def _candidates(target: Target, folder: Path) -> list[Path]:
    from thyma.hosts import HOSTS

    candidates: list[Path] = []
    for host in HOSTS.values():
        session_id = target.setting(host.session_variable)
        if session_id and (path := session_file(target.worktree, host.name, session_id)).exists():
            candidates.append(path)
        elif target.setting(host.shell_marker):
            # No known ID, as in a subagent of Copilot. But this command's own hook has just
            # touched the session's file.
            candidates += (folder / host.name).glob("*.json")
    return candidates


def session_files() -> list[Path]:
    return list(_root().glob("*/*/*.json"))


def delete_old_sessions() -> None:
    for path in session_files():
        if time.time() - _last_active(path) > RETENTION_SECONDS:
            with suppress(OSError):
                path.unlink()
