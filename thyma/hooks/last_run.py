"""When each hook last ran, for `thyma doctor`. Stored as the modification times of empty files."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from thyma.client.records import short_digest
from thyma.hosts.events import Moment
from thyma.shared.home import home_dir


def _file(worktree: Path, host: str, moment: Moment) -> Path:
    return home_dir().joinpath("tools", "fired", f"{short_digest(worktree)}.{host}.{moment}")


def record_run(worktree: Path, host: str, moment: Moment) -> None:
    path = _file(worktree, host, moment)
    with suppress(OSError):
        try:
            path.touch()
        except FileNotFoundError:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch()


def last_run_at(worktree: Path, host: str, moment: Moment) -> datetime | None:
    try:
        return datetime.fromtimestamp(_file(worktree, host, moment).stat().st_mtime, UTC)
    except OSError:
        return None
