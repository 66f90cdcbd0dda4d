"""Automatic backups. `python -m thyma.stack.backups` takes the daily one."""

import os
import sys
import time
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.shared.home import server_settings_file
from thyma.stack import backup_file, disk, json_files, logs, paths
from thyma.stack.child import Child, Command, python_module

DAILY, BEFORE_UPGRADE = "daily", "before-upgrade"
KEPT = {DAILY: 7, BEFORE_UPGRADE: 3}
_HOUR, _DAY = 3600, 86400
# A pre-upgrade backup expires: it holds memories purged since, and becomes too old to be useful.
_BEFORE_UPGRADE_MAX_AGE = 30 * _DAY
_FAILED = "The daily backup failed"
_CHECK_INTERVAL_SECONDS = 60
# A backup must never be what fills the database's disk.
_BYTES_TO_SPARE = 100 * disk.MEGABYTE


def _oldest_first(kind: str) -> list[Path]:
    return sorted(paths.backups_dir().glob(f"{kind}-*.zip"), key=lambda path: path.stat().st_mtime)


def take(kind: str, database_url: str) -> Path:
    folder = paths.backups_dir()
    folder.mkdir(mode=0o700, exist_ok=True)
    for interrupted in folder.glob(f".{kind}-*"):
        interrupted.unlink()
    sizes = [path.stat().st_size for path in _oldest_first(DAILY)[-1:]]
    disk.require_space(folder, sum(sizes) + _BYTES_TO_SPARE)
    path = folder / f"{kind}-{time.strftime('%Y-%m-%d-%H%M%S', time.gmtime())}.zip"
    backup_file.write(path, database_url)
    for outdated in _oldest_first(kind)[: -KEPT[kind]]:
        outdated.unlink()
    for earlier in _oldest_first(BEFORE_UPGRADE) if kind == DAILY else ():
        if time.time() - earlier.stat().st_mtime > _BEFORE_UPGRADE_MAX_AGE:
            earlier.unlink()
    return path


def _is_due() -> bool:
    if taken := _oldest_first(DAILY):
        return time.time() - taken[-1].stat().st_mtime > _DAY
    return time.time() - (paths.data_dir() / "PG_VERSION").stat().st_mtime > _HOUR


class Schedule:
    """Starts the daily backup by the age of the last one, so a laptop that slept catches up."""

    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._child: Child | None = None
        self._next_check = 0.0

    def tick(self) -> None:
        if self._child and not self._child.is_alive():
            self.stop()
        if self._child or time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _CHECK_INTERVAL_SECONDS
        if _is_due():
            self._next_check += _HOUR  # A failed backup is retried after an hour.
            command = Command(
                "backup", python_module(__name__), paths.log_file("backup"), os.environ
            )
            self._child = Child(command, self._lock)

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


def database_url() -> str:
    """The URL of the database that this home's stack last used."""
    settings = json_files.read(paths.written_settings_file()) or json_files.read(
        server_settings_file()
    )
    return str((settings or {}).get("DATABASE_URL", ""))


def warning() -> str | None:
    """The error of the latest daily backup, if it failed."""
    last_line = "".join(logs.lines_since(0, paths.log_file("backup"))[-1:])
    return last_line if _FAILED in last_line else None


if __name__ == "__main__":
    os.nice(10)
    try:
        print(f"{time.strftime('%F %T')} Wrote {take(DAILY, database_url())}")
    except (ThymaError, OSError) as error:
        sys.exit(f"{time.strftime('%F %T')} {_FAILED}: {' '.join(str(error).split())}")
