"""Finding facts and rules that are probably out of date."""

import calendar
import re
from collections.abc import Iterator
from datetime import date, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memories.models import Memory, Serving
from memories.upkeep.findings import written_at

TEMPORARY_FOR = timedelta(days=30)
UNUSED_FOR = timedelta(days=180)

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})(?!\d)"
# Both lists are also sent to Postgres, so they use no syntax that only Python knows.
_ENDS = "until|till|through|thru|expires?|expiring|ends|deadline|due"
_TEMPORARY_WORDS = (
    "temporary(?! (?:file|director|folder|table|credential))|temporarily|for now|at the moment|"
    "for the time being|currently|right now|today|tomorrow|tonight|"
    "(?:this|next) (?:week|sprint|month)"
)
_DEADLINES = [
    re.compile(rf"\b(?:{_ENDS})\b:?(?: (?:on|in|by|is|the|end|of|\w+day,?)\b,?)* {form}", re.I)
    for form in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"(?:{_DAY} (?:of )?)?{_MONTH},? {_YEAR}",
    )
]
_TEMPORARY = re.compile(rf"\b(?:{_TEMPORARY_WORDS})\b", re.I)


def outdated_among(memories: QuerySet[Memory]) -> Iterator[tuple[Memory, str]]:
    """Each outdated memory and the reason, oldest first."""
    now = timezone.now()
    served = Exists(Serving.objects.filter(memory=OuterRef("pk")))
    old = Q(updated_at__lt=now - UNUSED_FOR, reinforced_at__lt=now - UNUSED_FOR, pinned=False)
    time_words = rf"\m(?:{_ENDS}|{_TEMPORARY_WORDS})\M"
    suspects = memories.annotate(is_unused=old & ~Q(served)).filter(
        Q(is_unused=True) | Q(body__iregex=time_words) | Q(when__iregex=time_words)
    )
    for memory in suspects.order_by("id"):
        days = (now - written_at(memory)[0]).days
        if (end := last_day_of(memory.text)) and end < now.date():
            yield memory, f"It holds until {end.isoformat()}, which has passed."
        elif days >= TEMPORARY_FOR.days and (found := _TEMPORARY.search(memory.text)):
            yield memory, f"It says “{found[0]}”, and was written {days:,} days ago."
        elif memory.is_unused:
            yield memory, f"It was written {days:,} days ago, and nobody was served it lately."


def last_day_of(text: str) -> date | None:
    """The latest date that the text gives as an end. 01/02/2024 is ambiguous, and is not read."""
    days = []
    for found in (found for pattern in _DEADLINES for found in pattern.finditer(text)):
        year, name = int(found["year"]), found["month"].casefold()
        try:
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            days.append(date(year, month, int(found["day"] or calendar.monthrange(year, month)[1])))
        except ValueError:
            continue
    return max(days, default=None)
