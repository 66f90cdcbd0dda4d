"""Where a hook's failure goes, since it must never reach the agent."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from thyma.shared.home import home_dir

_LARGEST_BYTES = 256 * 1024


def log_file() -> Path:
    return home_dir() / "logs" / "daemon.log"


def log_failure(error: BaseException) -> None:
    """Without the exception's message, which may quote a prompt or a command."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    moment = datetime.now(UTC).isoformat(timespec="seconds")
    with suppress(OSError):
        log_file().parent.mkdir(mode=0o700, exist_ok=True)
        with log_file().open("a", encoding="utf-8") as file:
            if file.tell() > _LARGEST_BYTES:
                file.truncate(0)
            file.write(f"{moment} {type(error).__name__}\n{frames}")
