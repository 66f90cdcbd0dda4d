"""Reads the results as JSON from standard input, and draws them as a chart."""

import json
import re
import sys

import matplotlib
from matplotlib.figure import Figure

_COLOURS = ("#2f7d5b", "#8a8f98", "#c9a227")
_SHARES = {
    "Recall@5, team sets": "Recall@5\nteam sets",
    "Recall@5, NL2Bash": "Recall@5\nNL2Bash",
    "Far tasks left empty": "Unrelated tasks\nleft empty",
}
_LATENCY = re.compile(r"Search p50 at ([\d,]+), ms")


def draw(results: dict[str, dict[str, float]], path: str) -> None:
    matplotlib.rcParams |= {
        "svg.fonttype": "none",
        "svg.hashsalt": "the same file for the same figures",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    quality, latency = figure.subplots(1, 2)
    width = 0.84 / len(results)
    for place, (name, figures) in enumerate(results.items()):
        colour, shift = _COLOURS[place], (place - (len(results) - 1) / 2) * width
        places = [at + shift for at in range(len(_SHARES))]
        bars = quality.bar(places, [figures[m] for m in _SHARES], width, color=colour, label=name)
        quality.bar_label(bars, fmt="%.2f", fontsize=8)
        times = {match[1]: figures[m] for m in figures if (match := _LATENCY.fullmatch(m))}
        latency.plot(list(times), list(times.values()), marker="o", color=colour)
        size, taken = list(times.items())[-1]
        beside = {"xytext": (6, -3), "textcoords": "offset points", "fontsize": 8}
        latency.annotate(f"{taken:,.0f} ms", (size, taken), **beside)
    quality.set_xticks(range(len(_SHARES)), _SHARES.values())
    quality.set(title="Quality (higher is better)", ylim=(0, 1.08))
    latency.set(title="Median search, ms (lower is better)", xlabel="Memories", yscale="log")
    latency.yaxis.set_major_formatter("{x:,.0f}")
    figure.legend(loc="outside lower center", ncols=len(results), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(json.load(sys.stdin), sys.argv[1])
