"""File locks. The operating system releases one when its last holder exits, even by a crash."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def acquire(path: Path) -> int:
    """Wait for the lock. It is held until the descriptor, and every inherited copy, is closed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def try_acquire(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@contextmanager
def locked(path: Path, timeout: float | None = None) -> Iterator[None]:
    """Hold an exclusive lock for `path`. Raises TimeoutError after `timeout` seconds."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock_file = path.with_suffix(".lock")
    descriptor = acquire(lock_file) if timeout is None else _acquire_within(lock_file, timeout)
    try:
        yield
    finally:
        os.close(descriptor)


def _acquire_within(path: Path, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while (descriptor := try_acquire(path)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(errno.ETIMEDOUT, "another process holds its lock", str(path))
        time.sleep(0.005)
    return descriptor
