"""Parsing durations such as 90d, 12h and 2w."""

import re
from datetime import UTC, datetime, timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_LONGEST_SECONDS = 100 * _SECONDS["y"]


def parse_duration(typed: str) -> timedelta:
    found = re.fullmatch(r"([0-9]{1,12}) ?([smhdwy])", typed.strip().lower())
    if not found:
        raise ValueError(
            "Give a whole number and a unit, such as 90d, 12h or 2w. "
            "The units are s, m (minutes), h, d, w and y."
        )
    seconds = int(found[1]) * _SECONDS[found[2]]
    if seconds > _LONGEST_SECONDS:
        raise ValueError("The longest duration is 100y.")
    return timedelta(seconds=seconds)


def time_after(duration: str) -> str:
    """The moment that lies this long ahead, in ISO 8601."""
    return (datetime.now(UTC) + parse_duration(duration)).isoformat()
