"""Formatting text for display, with control characters escaped."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

# Control characters other than tab and newline, and the marks that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_AGE_UNITS = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them instead of acting on them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def shorten(text: str, width: int) -> str:
    """One line of at most `width` characters, cut between words where there is a gap nearby."""
    line = one_line(text)
    if len(line) <= width:
        return line
    gap = line.rfind(" ", max(width - 20, width // 2), width)
    return line[: gap if gap > 0 else width - 1] + "…"


def age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            return f"{int(seconds // length)}{unit} ago"
    return "just now"


def since(timestamp: str | None) -> str:
    """The age of an ISO 8601 timestamp, such as "3h ago"."""
    return age(datetime.fromisoformat(timestamp)) if timestamp else "never"


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def count_memories(count: int) -> str:
    return counted(count, "memory", "memories")


def terminal_safe_json(document: str) -> str:
    """Escape the control characters and line separators that `json.dumps` leaves as they are."""
    return _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", document)
