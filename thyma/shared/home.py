"""The home and cache folders, and atomic file writes."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO


def home_dir() -> Path:
    if configured := os.environ.get("THYMA_HOME"):
        return Path(configured).expanduser().absolute()
    return _default_home(os.environ.get("HOME"), os.environ.get("XDG_DATA_HOME"))


@cache
def _default_home(*_variables: str | None) -> Path:
    """Cached for each value of the variables that decide it, as one hook asks a dozen times."""
    import platformdirs  # Costs start-up time, so only when needed.

    return platformdirs.user_data_path("thyma")


def cache_dir() -> Path:
    """Downloaded programs and models, shared between homes."""
    if configured := os.environ.get("THYMA_CACHE"):
        return Path(configured).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("thyma")


def server_settings_file() -> Path:
    """The JSON file of settings that `thyma up` chose. `manage.py` finds the stack through it."""
    return home_dir() / "server.json"


def sync_to_disk(descriptor: int) -> None:
    """Make a file or folder survive a power cut. On macOS, `fsync` stops at the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):  # Some network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def write_private(path: Path, content: str) -> None:
    """Replace a file atomically, readable only by its owner."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content.encode())


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private temporary file, which replaces `path` on success and is deleted otherwise."""
    try:
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        error.filename = str(path)  # Report the user's path, not the temporary one.
        raise
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            sync_to_disk(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
