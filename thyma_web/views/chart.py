"""The activity chart's geometry, in percent. The CSP allows SVG attributes but no inline style."""

from dataclasses import dataclass
from datetime import date

from thyma.shared.text.display import counted
from thyma_web.views.forms import TYPES

_BAR_SHARE = 0.72


@dataclass(frozen=True)
class Bar:
    day: date
    x: float
    description: str
    # Each type with its top and its height.
    parts: list[tuple[str, float, float]]


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    bar_width: float
    highest: int
    total: int


def stacked_bars(written: dict[date, dict[str, int]]) -> Chart:
    totals = [sum(counts.values()) for counts in written.values()]
    step = 100 / len(written)
    bars = []
    for position, (day, counts) in enumerate(written.items()):
        present = [kind for kind in TYPES if kind in counts]
        parts, top = [], 100.0
        for kind in present:
            height = 100 * counts[kind] / max(totals)
            top -= height
            parts.append((kind.value, round(top, 2), round(height, 2)))
        description = ", ".join(counted(counts[kind], kind.label) for kind in present)
        bars.append(
            Bar(day, round(step * (position + (1 - _BAR_SHARE) / 2), 2), description, parts)
        )
    return Chart(bars, round(step * _BAR_SHARE, 2), max(totals), sum(totals))
