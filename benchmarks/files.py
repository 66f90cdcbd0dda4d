"""Measures `thyma tidy` on real memory files, and how its time grows with a file's size."""

import argparse
import csv
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack
from thyma.files.discovery import is_memory_file
from thyma.shared.text.limits import FILE_BYTES, FILE_NEARLY_FULL, KIB

LARGEST_FILE_SECONDS = 5
# The time per byte at the largest size, over that at the smallest.
GROWTH = 1.5


def lay_out(corpus: Path, folder: Path) -> list[Path]:
    """Copy the corpus into `folder`, with each file at its original path."""
    with (corpus / "SOURCES.tsv").open(encoding="utf-8") as sources:
        rows = [row for row in csv.DictReader(sources, delimiter="\t") if row["file"]]
    paths = [folder / row["repository"] / row["path"] for row in rows]
    for row, path in zip(rows, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(corpus / row["file"], path)
    return paths


def timed(stack: Stack, project: str, *words: str | Path) -> tuple[float, list[Json]]:
    started = time.perf_counter()
    reply = stack.home.thyma(*map(str, words), "--project", project)
    return time.perf_counter() - started, reply["files"]


def fullness(sizes: Json) -> float:
    return max((limit["used"] / limit["maximum"] for limit in sizes["limits"]), default=0)


def measure_largest(stack: Stack, path: Path, report: Report) -> None:
    stack.new_project("largest")
    name = f"The {path.stat().st_size / 1000:.0f} KB file"
    seconds, _ = timed(stack, "largest", "tidy", path, "--agent", "bench")
    report.at_most(f"{name}: tidy", seconds, LARGEST_FILE_SECONDS, "s")
    report.figure(f"{name}: untidy", timed(stack, "largest", "untidy", path)[0], "s")


def measure_corpus(stack: Stack, paths: list[Path], report: Report) -> None:
    project = stack.new_project("corpus")
    originals = {path: path.read_bytes() for path in paths}
    indexes = [path for path in paths if is_memory_file(path)]
    _, files = timed(stack, "corpus", "tidy", *indexes, "--agent", "bench")
    changed = [file for file in files if file["changed"]]
    moved = [entry for file in files for entry in file["moved"]]
    over = [file for file in files if fullness(file["before"]) > 1]
    print(
        f"{len(files)} memory files and {len(paths) - len(files)} others; {len(over)} over a "
        f"limit; {len(changed)} changed, with {len(moved)} pointers."
    )
    saved = (1 - file["after"]["bytes"] / file["before"]["bytes"] for file in changed)
    report.figure("Share of bytes saved, median changed file", median(saved))
    report.at_most(
        "Fullest file afterwards", max(fullness(f["after"]) for f in files), FILE_NEARLY_FULL
    )
    _, again = timed(stack, "corpus", "tidy", *indexes, "--agent", "bench")
    report.at_most("Files that a second run changes", sum(file["changed"] for file in again), 0)

    stack.wait_for_embeddings()
    served = sum(
        entry["id"]
        in stack.post(f"{project}/context", agent="reader", task=entry["trigger"])["memory_ids"]
        for entry in moved
    )
    report.figure("Share served when the task is their trigger", served / len(moved))
    timed(stack, "corpus", "untidy", *indexes)
    same = sum(path.read_bytes() == data for path, data in originals.items())
    report.at_least("Share of files back byte for byte", same / len(originals), 1)


def enlarged(text: str, size: int) -> bytes:
    """Repeat a text up to this size, changing a word in each copy so that no entry repeats."""
    copies = (text.replace(" the ", f" {number}th ") for number in range(size // len(text) + 2))
    return "".join(copies).encode()[:size].rpartition(b"\n")[0]


def measure_growth(stack: Stack, text: str, sizes: list[int], report: Report) -> None:
    per_byte = []
    for size in sizes:
        project, path = f"size-{size}", stack.home.path / f"size-{size}" / "AGENTS.md"
        stack.new_project(project)
        path.parent.mkdir()
        path.write_bytes(data := enlarged(text, size * KIB))
        seconds, (file,) = timed(stack, project, "tidy", path, "--agent", "bench")
        report.figure(f"{size:,} KiB: tidy", seconds, "s", f"{len(file['moved'])} pointers")
        report.figure(f"{size:,} KiB: untidy", timed(stack, project, "untidy", path)[0], "s")
        if path.read_bytes() != data:
            sys.exit(f"The file of {size} KiB did not come back as it was.")
        per_byte.append(seconds / size)
    report.at_most("Time per byte, largest over smallest", per_byte[-1] / per_byte[0], GROWTH)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.files", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds memory-files/")
    sizes = [FILE_BYTES // KIB // share for share in (16, 4, 1)]
    parser.add_argument("--sizes", nargs="+", type=int, default=sizes, metavar="KIB")
    arguments = parser.parse_args()
    corpus = arguments.data / "memory-files"
    if not (corpus / "SOURCES.tsv").is_file():
        parser.error(f"{arguments.data} has no memory-files/SOURCES.tsv")
    os.environ["CODEX_HOME"] = os.devnull  # Your own AGENTS.md would count against the limit.
    report = Report()
    with running_stack() as stack:
        print(stack.describe())
        report.figure("Load average of the machine", os.getloadavg()[0])
        paths = lay_out(corpus, stack.home.path / "corpus")
        largest = max(paths, key=lambda path: path.stat().st_size)
        measure_largest(stack, largest, report)
        measure_corpus(stack, paths, report)
        measure_growth(stack, largest.read_text("utf-8"), sorted(arguments.sizes), report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
