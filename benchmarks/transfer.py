"""Measures the time and memory of a large import, then of export, backup and undo."""

import argparse
import csv
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.data import add_data_argument, filler_lines, generate_memories
from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack

LAST = {"agent": "billing", "type": "semantic", "text": "The quillon ledger closes on Fridays"}


@dataclass
class Run:
    reply: Json
    seconds: float
    # Peak resident memory.
    cli_megabytes: float
    web_megabytes: float


def _watched(stack: Stack, *words: str) -> Run:
    pids = {each["name"]: each["pid"] for each in stack.home.thyma("status")["processes"]}
    web, cli_bytes, web_bytes = psutil.Process(pids["web"]), 0, 0
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(stack.home.thyma, *words)
        while wait([command], timeout=0.05).not_done:
            web_bytes = max(web_bytes, web.memory_info().rss)
            for child in psutil.Process().children():
                with suppress(psutil.NoSuchProcess):
                    cli_bytes = max(cli_bytes, child.memory_info().rss)
    return Run(command.result(), time.perf_counter() - started, cli_bytes / 1e6, web_bytes / 1e6)


def _import(stack: Stack, memories: list[Json], project: str, *, added: int) -> Run:
    path = stack.home.path / "memories.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(LAST))
        table.writeheader()
        table.writerows(memories)
    run = _watched(stack, "import", str(path), "--project", project)
    if run.reply["added"] + run.reply["known"] != len(memories) or run.reply["added"] < added:
        sys.exit(f"The import lost records: {run.reply}")
    return run


def _measure(stack: Stack, data: Path, count: int, report: Report) -> None:
    memories = [*generate_memories(filler_lines(data), count - 1, seed=1), LAST]
    stack.new_project("small")
    project = stack.new_project("large")
    stack.post(f"{project}/recall", agent="billing", query="loads the model")
    # Redaction can make two of the texts the same.
    small = _import(stack, memories[: count // 10], "small", added=count // 11)
    large = _import(stack, memories, "large", added=count * 99 // 100)
    found = stack.post(f"{project}/recall", agent="billing", query="quillon")["memories"]
    report.at_most(f"Importing {count:,}", large.seconds, 600 * count / 100_000, "s")
    report.at_least("The last is found at once", LAST["text"] in [m["text"] for m in found], 1)
    report.figure("The CLI's peak memory", large.cli_megabytes, "MB")
    report.at_most("  above that for a tenth", large.cli_megabytes - small.cli_megabytes, 50, "MB")
    report.figure("The web process's peak memory", large.web_megabytes, "MB")
    report.at_most("  above that for a tenth", large.web_megabytes - small.web_megabytes, 50, "MB")

    again = _import(stack, memories, "large", added=0)
    report.figure("Importing it again", again.seconds, "s")
    report.at_most("  added", again.reply["added"], 0)
    steps = {
        "Exporting the project": ("export", "--all", "-o", "project.jsonl", "--project", "large"),
        "Backing up": ("backup", "backup.zip"),
        "Undoing the import": ("undo", large.reply["change"], "--project", "large"),
    }
    for name, words in steps.items():
        run = _watched(stack, *words)
        report.figure(name, run.seconds, "s")
        report.figure("  the web process's peak memory", run.web_megabytes, "MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--memories", type=int, default=100_000)
    given = parser.parse_args()
    report = Report()
    with running_stack() as stack:
        _measure(stack, given.data, given.memories, report)
        print(f"{stack.describe()} Load average {os.getloadavg()[0]:.1f}.")
    sys.exit(report.exit_status)


if __name__ == "__main__":
    main()
