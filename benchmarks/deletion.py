"""Measures erasing a full trash and deleting a project, as soon as each has been filled."""

import argparse
import sys
import time

import httpx

from benchmarks.data import add_data_argument, generate_memories
from benchmarks.report import Report
from benchmarks.speed import source_texts
from benchmarks.stack import Json, Stack, running_stack

# The cost of a memory at the largest size, over that at the smallest.
GROWTH = 1.5


def erase_trash(stack: Stack, memories: list[Json]) -> float:
    project = stack.new_project(f"trash-{len(memories)}")
    stack.load(project, [each | {"agent": "ops"} for each in memories])
    stack.post(f"{project}/agents/ops/wipe")
    with httpx.Client(follow_redirects=True, timeout=1800, trust_env=False) as browser:
        link = stack.home.thyma("dashboard", "--project", project.rpartition("/")[2])["url"]
        home = browser.get(link).url
        token = next(value for name, value in browser.cookies.items() if "csrf" in name)
        started = time.perf_counter()
        page = browser.post(
            f"{home}agents/ops/trash/erase", data={"all": "1", "csrfmiddlewaretoken": token}
        )
        assert f"Erased {len(memories):,} memories" in page.text, page
        return time.perf_counter() - started


def delete_project(stack: Stack, memories: list[Json]) -> float:
    name = f"deleted-{len(memories)}"
    project = stack.new_project(name)
    stack.load(project, memories)
    started = time.perf_counter()
    stack.post(f"{project}/delete", confirm=name)
    return time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deletion", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--sizes", nargs="+", type=int, default=[5_000, 20_000], metavar="N")
    arguments = parser.parse_args()
    sources, report = source_texts(arguments.data), Report()
    with running_stack() as stack:
        print(stack.describe())
        for label, measure in (("Erasing", erase_trash), ("Deleting a project of", delete_project)):
            costs = []
            for size in sorted(arguments.sizes):
                seconds = measure(stack, generate_memories(sources, size, seed=size))
                report.figure(f"{label} {size:,} memories", seconds, "s")
                costs.append(seconds / size)
            report.at_most("Growth of the cost of each", costs[-1] / costs[0], GROWTH)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
