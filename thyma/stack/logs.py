"""One log file for each process, of bounded size."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 2 * 1024 * 1024


def report(text: str) -> None:
    """Print progress to stderr, ignoring errors from a closed terminal or a full disk."""
    with suppress(OSError):
        os.write(sys.stderr.fileno(), os.fsencode(f"{text}\n"))


def open_for_appending(path: Path) -> int:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def rotate(folder: Path) -> None:
    """Copy each oversized log to `.log.1` and truncate it, which is safe because writers append."""
    for path in folder.glob("*.log"):
        with suppress(OSError):
            if (size := path.stat().st_size) > MAX_BYTES:
                try:
                    _copy_from(size - MAX_BYTES, path, path.with_suffix(".log.1"))
                finally:
                    os.truncate(path, 0)


def _copy_from(offset: int, source: Path, target: Path) -> None:
    target.touch(mode=0o600)
    with source.open("rb") as reader, target.open("wb") as writer:
        reader.seek(offset)
        shutil.copyfileobj(reader, writer)


def lines_since(offset: int, path: Path) -> list[str]:
    with suppress(OSError), path.open("rb") as file:
        file.seek(offset)
        lines = file.read().decode(errors="replace").splitlines()
        return [line.strip() for line in lines if line.strip()]
    return []
