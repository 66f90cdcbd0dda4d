"""The log of unexpected errors in hooks and the daemon, which must never reach the agent."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from thyma.shared.home import home_dir

_MAX_BYTES = 256 * 1024


def log_file() -> Path:
    return home_dir() / "logs" / "daemon.log"


def log_failure(error: BaseException) -> None:
    """Log the traceback but not the message, which may quote a prompt or a command."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    timestamp = datetime.now(UTC).isoformat(timespec="seconds")
    with suppress(OSError):
        log_file().parent.mkdir(mode=0o700, exist_ok=True)
        with log_file().open("a", encoding="utf-8") as file:
            if file.tell() > _MAX_BYTES:
                file.truncate(0)
            file.write(f"{timestamp} {type(error).__name__}\n{frames}")
