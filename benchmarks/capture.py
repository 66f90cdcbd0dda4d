"""Measures which prompts the prompt hook saves, and which it asks the agent about.

    python -m benchmarks.capture                  # our own prompts, in benchmarks/capture_data
    python -m benchmarks.capture PROMPTS.jsonl    # lines of {"prompt": TEXT, "lasting": BOOL}

Add --natural for prompts in their real proportions, where the share that is asked about matters.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.report import Report
from thyma.guard.corrections.prompts import read_prompt

OWN_PROMPTS = Path(__file__).with_name("capture_data") / "prompts.jsonl"


def measure(path: Path, report: Report, *, is_natural: bool, show: bool) -> None:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    rows = [json.loads(line) for line in lines if line.strip()]
    lasting = noticed = wrong = asked = 0
    for row in rows:
        reading = read_prompt(row["prompt"])
        is_noticed = bool(reading.standing or reading.should_ask_agent)
        lasting += row["lasting"]
        noticed += row["lasting"] and is_noticed
        wrong += bool(reading.standing) and not row["lasting"]
        asked += reading.should_ask_agent
        if show and (reading.standing or (row["lasting"] and not is_noticed)):
            saved = "; ".join(each.summary for each in reading.standing)
            print(f"  {saved or 'missed'}: {row['prompt'][:100]!r}")
    report.at_most(f"Wrong saves per 2,000 prompts, of {len(rows):,}", 2000 * wrong / len(rows), 1)
    report.at_least(f"Lasting ones saved or asked about, of {lasting}", noticed / lasting, 0.8)
    if is_natural:
        report.at_most("Prompts asked about", asked / len(rows), 0.08)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, nargs="?", default=OWN_PROMPTS)
    parser.add_argument("--natural", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each save and each miss")
    options = parser.parse_args()
    report = Report()
    measure(options.prompts, report, is_natural=options.natural, show=options.show)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
