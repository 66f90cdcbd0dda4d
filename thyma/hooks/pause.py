"""`thyma pause`, which turns off all of this user's hooks on this machine."""

import math
import time
from pathlib import Path

from thyma.client.records import read_record, write_record
from thyma.shared.home import home_dir


def _file() -> Path:
    return home_dir() / "paused.json"


def pause(seconds: float | None) -> None:
    write_record(_file(), {"until": None if seconds is None else time.time() + seconds})


def unpause() -> None:
    _file().unlink(missing_ok=True)


def paused_until() -> float | None:
    """When the pause ends: None if hooks are not paused, and infinity if it has no end."""
    if not (record := read_record(_file())):
        return None
    until: float = record["until"] or math.inf
    return until if until > time.time() else None
