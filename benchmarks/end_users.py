"""Compares one end user's requests in a project of many end users, and in one of few."""

import argparse
import os
import sys
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.data import add_data_argument, generate_memories, read, team_sets
from benchmarks.report import Report
from benchmarks.speed import p95, source_texts
from benchmarks.stack import Json, Stack, running_stack

SLOWDOWN = 1.25
_SHARED, _PER_USER, _ASKED = 1000, 2, 200


def user_id(number: int) -> str:
    return f"customer-{number}"


def filled_project(stack: Stack, name: str, memories: list[Json]) -> str:
    """A home given with --home is loaded only once."""
    loaded = stack.home.path / f"{name}.loaded"
    if not loaded.exists():
        stack.load(stack.new_project(name), memories)
        loaded.touch()
    return f"/projects/{name}"


def compare(stack: Stack, few: str, many: str, tasks: list[str], report: Report) -> None:
    """Each end user asks once, in both projects in turn, so that no cache or load favours one."""
    taken: dict[tuple[str, str], list[float]] = defaultdict(list)

    def timed(label: str, project: str, route: str, **body: object) -> Json:
        started = time.perf_counter()
        reply = stack.post(f"{project}/{route}", agent="support", **body)
        taken[label, project].append((time.perf_counter() - started) * 1000)
        return reply

    different = 0
    for number, task in zip(range(_ASKED), cycle(tasks)):
        answers = []
        for project in (few, many) if number % 2 else (many, few):
            whose = {"user_id": user_id(number)}
            timed("context", project, "context", task=task, **whose)
            timed("context without a user_id", project, "context", task=task)
            found = timed("recall", project, "recall", query=task, limit=20, **whose)["memories"]
            answers.append([(memory["user_id"], memory["text"]) for memory in found])
        different += answers[0] != answers[1]
    for number, task in zip(range(_ASKED), cycle(tasks)):
        for project in (few, many):
            whose = {"user_id": user_id(number)}
            saved = timed("write", project, "memories", type="semantic", text=task, **whose)
            stack.post(f"{project}/undo", change=saved["change"])

    report.at_most(f"Of {_ASKED} searches, those whose results differ", different, 0)
    for label in dict.fromkeys(label for label, _ in taken):
        report.figure(f"{label} p50, many end users", median(taken[label, many]), "ms")
        report.figure(f"{label} p95, many end users", p95(taken[label, many]), "ms")
        ratio = median(taken[label, many]) / median(taken[label, few])
        report.at_most(f"{label} p50, as a multiple of few's", ratio, SLOWDOWN)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.end_users", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--users", type=int, default=10_000, metavar="N")
    parser.add_argument("--home", type=Path, help="keep the stack's data here, to measure again")
    arguments = parser.parse_args()
    data, users = arguments.data, arguments.users
    tasks = [task["task"] for name in team_sets(data) for task in read(data, f"{name}.tasks")]
    generated = generate_memories(source_texts(data), _SHARED + users * _PER_USER, seed=users)
    shared = generated[:_SHARED]
    own = [
        memory | {"agent": "support", "user_id": user_id(number % users)}
        for number, memory in enumerate(generated[_SHARED:])
    ]
    asked = set(map(user_id, range(_ASKED)))
    report = Report()
    with running_stack(arguments.home) as stack:
        print(stack.describe())
        of_few = [memory for memory in own if memory["user_id"] in asked]
        few = filled_project(stack, f"few-of-{users}", shared + of_few)
        many = filled_project(stack, f"many-of-{users}", shared + own)
        stack.home.finish_comparing()
        report.figure("Load average of the machine", os.getloadavg()[0])
        compare(stack, few, many, tasks, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
