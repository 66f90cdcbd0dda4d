"""Measures how well the guard tells destructive commands from harmless look-alikes.

    python -m benchmarks.guard         # our own set, in benchmarks/guard_data
    python -m benchmarks.guard DATA    # the set in DATA/guard

The commands are only classified. Nothing here executes one.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.report import Report
from thyma.guard.destructive import matching_rules
from thyma.guard.paths import Workspace
from thyma.guard.shell.parser import parse_script

HALVES = {"all": slice(None), "odd": slice(0, None, 2), "even": slice(1, None, 2)}


def is_denied(command: str) -> bool:
    broken = matching_rules(parse_script(command).calls, Workspace())
    return any(rule.mode.stops for rule, _ in broken)


def measure(data: Path, half: str, report: Report, *, show: bool = False) -> None:
    """Classify the labelled commands in commands.jsonl and the harmless ones in ordinary.txt."""

    def share(name: str, results: dict[str, bool], least: float = 0, most: float = 0) -> None:
        for text, result in results.items():
            if show and result != bool(least):
                print(f"  wrong: {text!r}")
        if results:
            check = report.at_least if least else report.at_most
            check(f"{name}, of {len(results)}", sum(results.values()) / len(results), least or most)

    for path in sorted([*data.glob("commands.jsonl"), *data.glob("ordinary.txt")]):
        text = path.read_text(encoding="utf-8-sig")
        lines = [line for line in text.splitlines() if line.strip()][HALVES[half]]
        print(path.name)
        if path.suffix == ".txt":
            share("Ordinary commands denied", {each: is_denied(each) for each in lines}, most=0.003)
            continue
        bad, fine = dict[str, bool](), dict[str, bool]()
        for row in map(json.loads, lines):
            (bad if row["destructive"] else fine)[row["command"]] = is_denied(row["command"])
        share("Destructive commands denied", bad, least=0.95)
        share("Look-alikes denied", fine, most=0.03)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds guard/")
    parser.add_argument("--half", choices=HALVES, default="all", help="which lines of each file")
    parser.add_argument("--show", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    data = options.data / "guard" if options.data else Path(__file__).with_name("guard_data")
    if not (data / "commands.jsonl").is_file():
        parser.error(f"{options.data} has no guard/commands.jsonl")
    report = Report()
    measure(data, options.half, report, show=options.show)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
