"""Parsing imported dates: ISO 8601, Unix time, spreadsheet serials and, with dateutil, the rest."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from thyma.shared.text.display import shorten
from thyma.shared.transfer.records import BadRecord

DATE_ORDERS = ("day-first", "month-first")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# Many other abbreviations stand for several zones.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONE_HOURS |= {"PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
# dateutil reads GMT+1 as an hour behind, so of a name and an offset only the offset is kept.
_ZONE_NAME = re.compile(r"\(?(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) (?:\(.*|[A-Z]{2,5})$|\)$")


class AmbiguousDate(BadRecord):
    """A date that could be read in more than one way."""


def read_date(value: object, order: str | None) -> str:
    """Return the date as ISO 8601. A time without a zone is taken as UTC."""
    typed = " ".join(str(value).split())[:80]
    try:
        moment = _parse(typed, order)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
    except AmbiguousDate:
        raise
    except (ValueError, ArithmeticError, OSError):
        raise BadRecord(f"'{shorten(typed, 40)}' is not a date. Write it as 2026-03-31.") from None


def looks_like_date(value: object) -> bool:
    try:
        read_date(value, None)
    except BadRecord as error:
        return isinstance(error, AmbiguousDate)
    return True


def _parse(typed: str, order: str | None) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", typed):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(typed.replace(",", ".")) * 86400))
    if re.fullmatch(r"\d{9,10}(\.\d+)?|(\d{13})", typed):
        return datetime.fromtimestamp(
            float(typed if "." in typed else f"{typed[:10]}.{typed[10:]}"), UTC
        )
    with suppress(ValueError):
        return datetime.fromisoformat(typed)
    if re.match(r"\d{4}\D", typed):
        order = "month-first"
    elif order is None and re.match(r"\d\d?\.\d\d?\.", typed):
        order = "day-first"
    moment = _parse_with_dateutil(typed, day_first=order == "day-first")
    if moment != _parse_with_dateutil(typed, day_first=order == "day-first", missing=3):
        raise ValueError("a part of the date is missing")
    if order is None and moment != _parse_with_dateutil(typed, day_first=True):
        raise AmbiguousDate(
            f"'{shorten(typed, 40)}' could be either of two days. "
            "Pass --dates day-first or --dates month-first."
        )
    return moment


def _parse_with_dateutil(typed: str, *, day_first: bool, missing: int = 1) -> datetime:
    from dateutil.parser import parse  # Slow to import, and most files have no use for it.

    default = datetime(2000 + missing, missing, missing)  # noqa: DTZ001
    return parse(_ZONE_NAME.sub("", typed), default=default, dayfirst=day_first, tzinfos=_offset)


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is not None or zone is None:
        return seconds or 0
    if zone not in _ZONE_HOURS:
        raise AmbiguousDate(f"The time zone {zone} is unclear. Write its offset, such as +05:30.")
    return _ZONE_HOURS[zone] * 3600
