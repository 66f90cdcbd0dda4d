"""Compares Thyma with mem0 and mcp-memory-service: quality, latency, throughput and memory."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.data import add_data_argument
from benchmarks.peers import measuring
from benchmarks.peers.environments import CHART, PEERS
from benchmarks.peers.measuring import Figures, Work
from benchmarks.report import Report
from benchmarks.stack import running_stack

SIZES = [1000, 10_000, 100_000]
# Each target is for Thyma's figure divided by a peer's.
TARGETS = (
    ("Search p50 at 1,000, ms", "mcp-memory-service", Report.at_most, 1.3),
    ("Search p50 at 10,000, ms", "mcp-memory-service", Report.at_most, 0.33),
    ("Search p50 at 10,000, ms", "mem0", Report.at_most, 0.2),
    ("Searches a second at 10,000", "mcp-memory-service", Report.at_least, 4),
    ("Write p50 at 10,000, ms", "mem0", Report.at_most, 2),
)


def measure(work: Work, sizes: list[int]) -> dict[str, Figures]:
    """Measure one system at a time, with the others stopped."""
    with running_stack() as stack:
        print(stack.describe(), f"Load {os.getloadavg()[0]:.1f}.")
        results = {"Thyma": measuring.quality_of_thyma(stack, work)}
    with running_stack(work.folder / "thyma") as stack:
        for size in sizes:
            results["Thyma"] |= measuring.speed_of_thyma(stack, work, size)
    for peer in PEERS:
        if not peer.install(work.folder):
            print(f"{peer.name} did not install, and is left out.", file=sys.stderr)
            continue
        results[peer.name] = measuring.quality_of(peer, work)
        for size in sizes:
            results[peer.name] |= measuring.speed_of(peer, work, size)
    return results


def print_table(results: dict[str, Figures]) -> None:
    print(f"| Measure | {' | '.join(results)} |\n{'|---' * (len(results) + 1)}|")
    for measure in results["Thyma"]:
        values = (figures[measure] for figures in results.values())
        form = ",.1f" if measure.endswith(("ms", "MB", "000")) else ".3g"
        print(f"| {measure} | {' | '.join(format(value, form) for value in values)} |")


def check_targets(results: dict[str, Figures]) -> int:
    report = Report()
    for measure, peer, check, target in TARGETS:
        if theirs := results.get(peer, {}).get(measure):
            check(report, f"{measure}, over {peer}'s", results["Thyma"][measure] / theirs, target)
    return report.exit_status


def draw(results: dict[str, Figures], folder: Path, chart: Path) -> None:
    if not CHART.install(folder):
        sys.exit("matplotlib did not install, so there is no chart.")
    with CHART.start(folder, chart.absolute()) as process:
        process.communicate(json.dumps(results))
    if process.returncode:
        sys.exit("The chart could not be drawn.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, metavar="N")
    parser.add_argument("--keep", type=Path, help="keep the peers and the loaded stores here")
    parser.add_argument("--chart", type=Path, default=Path("peers.svg"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory("-peers") as scratch:
        folder = (arguments.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        # Under root, Postgres runs as another user, who must be able to enter it.
        Path(scratch).chmod(0o711)
        results = measure(Work(arguments.data, folder), sorted(arguments.sizes))
        print_table(results)
        draw(results, folder, arguments.chart)
    return check_targets(results)


if __name__ == "__main__":
    sys.exit(main())
