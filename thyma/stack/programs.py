"""Where Postgres and Redis are installed, and fetching them when they are not."""

import hashlib
import os
import platform
from pathlib import Path

from thyma import locks
from thyma.shared.errors import ThymaError
from thyma.shared.home import cache_dir
from thyma.stack import disk, logs
from thyma.stack.account import is_world_traversable, postgres_account
from thyma.stack.child import Child, Command, python_module

# Data written by one major version is unreadable to the next.
POSTGRES_MAJOR = "18"
SPECS = (f"postgresql {POSTGRES_MAJOR}.*", "pgvector >=0.8,<1", "redis-server 8.*")
PINS = Path(__file__).with_name("linux-64.txt")
SYSTEM_FOLDER = Path("/var/lib/thyma")
BYTES_NEEDED = 450 * 1024 * 1024


def is_pinned() -> bool:
    return platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"


def ensure_installed() -> Path:
    """The folder that holds `postgres`, `initdb` and `redis-server`."""
    previous_umask = os.umask(0o022)  # Root's Postgres runs under another account.
    try:
        prefix = _prefix()
        # The binaries embed their own path, so they are installed in place, and then marked
        # complete.
        marker = prefix / "installed-at"
        if not _is_complete(marker):
            _install(prefix, marker)
    finally:
        os.umask(previous_umask)
    return prefix / "bin"


def _prefix() -> Path:
    folder = cache_dir() / "programs"
    folder.mkdir(parents=True, exist_ok=True)
    if postgres_account() and not is_world_traversable(folder):
        folder = SYSTEM_FOLDER / "programs"
        folder.mkdir(parents=True, exist_ok=True)
    wanted = PINS.read_bytes() if is_pinned() else repr((SPECS, platform.machine())).encode()
    return folder / f"postgres{POSTGRES_MAJOR}-{hashlib.sha256(wanted).hexdigest()[:10]}"


def _is_complete(marker: Path) -> bool:
    return marker.exists() and marker.read_bytes() == bytes(marker.parent.resolve())


def _install(prefix: Path, marker: Path) -> None:
    lock_file = prefix.with_suffix(".lock")
    if (lock := locks.try_acquire(lock_file)) is None:
        logs.report("Waiting for another download of Postgres and Redis...")
        lock = locks.acquire(lock_file)
    try:
        if _is_complete(marker):
            return
        disk.require_space(cache_dir(), BYTES_NEEDED)
        disk.require_space(prefix.parent, BYTES_NEEDED // 2)
        logs.report("Downloading Postgres, pgvector and Redis (about 55 MB, once)...")
        _download(prefix, lock)
        marker.write_bytes(bytes(prefix.resolve()))
    finally:
        os.close(lock)


def _download(prefix: Path, lock: int) -> None:
    # In a process of its own, so that the supervisor does not keep rattler in memory.
    log = prefix.with_suffix(".log")
    log.unlink(missing_ok=True)
    arguments = python_module("thyma.stack.download", str(prefix))
    child = Child(Command("download", arguments, log, os.environ, shows_progress=True), lock)
    if not child.succeeds():
        raise ThymaError(
            f"Could not download Postgres and Redis: {child.cause()}\n"
            "The first start needs the network. Check the connection and HTTPS_PROXY, "
            "or set DATABASE_URL and REDIS_URL to use servers of your own.",
            code="download_failed",
        )
