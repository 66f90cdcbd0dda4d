"""A bar chart's geometry, in percent. The CSP allows SVG attributes but no inline style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from thyma.shared.text.display import counted

_BAR_SHARE = 0.72


@dataclass(frozen=True)
class Series:
    key: str
    # The CSS class that gives it its colour.
    colour: str
    # What one of it is called, and several if that is not the same with an s.
    singular: str
    plural: str = ""


@dataclass(frozen=True)
class Bar:
    day: date
    x: float
    description: str
    # Each part's colour, with its top and its height.
    parts: list[tuple[str, float, float]]


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    bar_width: float
    highest: int
    total: int
    series: Sequence[Series]


def stacked_bars(days: Mapping[date, Mapping[str, int]], series: Sequence[Series]) -> Chart:
    totals = [sum(counts.values()) for counts in days.values()]
    step = 100 / len(days)
    bars = []
    for position, (day, counts) in enumerate(days.items()):
        present = [each for each in series if counts.get(each.key)]
        parts, top = [], 100.0
        for each in present:
            height = 100 * counts[each.key] / max(totals)
            top -= height
            parts.append((each.colour, round(top, 2), round(height, 2)))
        description = ", ".join(counted(counts[s.key], s.singular, s.plural) for s in present)
        bars.append(
            Bar(day, round(step * (position + (1 - _BAR_SHARE) / 2), 2), description, parts)
        )
    return Chart(bars, round(step * _BAR_SHARE, 2), max(totals), sum(totals), series)
