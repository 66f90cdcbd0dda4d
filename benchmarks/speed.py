"""Measures latency, throughput and memory use with large stores, through HTTP."""

import argparse
import os
import sys
import time
import uuid
from collections.abc import Iterable
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from benchmarks.data import add_data_argument, filler_lines, generate_memories, read, team_sets
from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack
from benchmarks.timing import throughput, timed

CONTEXT_P95_MS = {10_000: 35, 100_000: 75}
WRITE_MS = 30
IDLE_MEGABYTES = 600
# The p95 at 100,000 memories, over that at 10,000.
P95_GROWTH = 1.5
RUSH_SIZE, RUSH_AGENTS, RUSH_SECONDS, RUSH_PER_SECOND = 10_000, 32, 20, 100

_WRITES = 100
_WARM_UP = 20
_IDLE_SECONDS = 15
# One batch of the job that looks for duplicates after a bulk load. Prints milliseconds a memory.
_COMPARE_BATCH = """
import time
from memories.search import embedder
from memories.similarity.batch import find_pairs
from memories.upkeep.checking import BATCH
facts = Memory.objects.filter(project__name="speed-{size}", type="semantic", deleted_at=None)
batch, model = list(facts.order_by("-pk")[:BATCH]), embedder.current()
started = time.perf_counter()
find_pairs(batch, facts, model)
print((time.perf_counter() - started) * 1000 / len(batch))
"""


def source_texts(data: Path) -> list[str]:
    """The texts that generated memories take their words from."""
    paths = sorted(data.glob("recall/*.memories.jsonl"))
    stores = (read(data, path.stem) for path in paths)
    return filler_lines(data) + [m["text"] for s in stores for m in s if "text" in m]


def filled_project(stack: Stack, sources: list[str], size: int) -> str:
    """Return a project with this many memories. A home given with --home is loaded only once."""
    name = f"speed-{size}"
    if name not in {project["name"] for project in stack.get("/projects")["projects"]}:
        stack.new_project(name)
    project, loaded = f"/projects/{name}", stack.home.path / f"{name}.loaded"
    if not loaded.exists():
        memories = generate_memories(sources, size, seed=size)
        started = time.perf_counter()
        stack.load(project, memories)
        print(f"Loading took {time.perf_counter() - started:.0f} s", file=sys.stderr)
        loaded.touch()
    stack.wait_for_embeddings()
    stack.home.finish_comparing()
    return project


def milliseconds(stack: Stack, path: str, bodies: Iterable[Json]) -> list[float]:
    return timed(lambda body: stack.post(path, **body), list(bodies))


def p95(values: list[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]


def context_times(stack: Stack, project: str, tasks: list[Json]) -> list[float]:
    bodies = [{"agent": task["agent"], "task": task["task"]} for task in tasks]
    milliseconds(stack, f"{project}/context", bodies[:_WARM_UP])
    return milliseconds(stack, f"{project}/context", bodies)


def write_times(stack: Stack, project: str, sources: list[str]) -> list[float]:
    # A new agent, so that no write duplicates one from an earlier run.
    agent = f"writer-{uuid.uuid4().hex[:8]}"
    bodies = [memory | {"agent": agent} for memory in generate_memories(sources, _WRITES, seed=0)]
    taken = milliseconds(stack, f"{project}/memories", bodies)
    stack.post(f"{project}/agents/{agent}/wipe")
    return taken


def context_rush(stack: Stack, project: str, tasks: list[Json]) -> tuple[float, int]:
    """Return requests per second and the error count, with many agents calling continuously."""
    names = [f"rush-{number}" for number in range(RUSH_AGENTS)]
    for name in names:
        stack.post(f"{project}/agents", name=name)
    bodies = [{"agent": name, "task": task["task"]} for name, task in zip(cycle(names), tasks)]
    ask = partial(stack.post_lightly, f"{project}/context")
    return throughput(ask, bodies, RUSH_AGENTS, RUSH_SECONDS)


def measure(
    stack: Stack, size: int, sources: list[str], tasks: list[Json], report: Report
) -> float:
    """Return the p95 of `context`."""
    project, label = filled_project(stack, sources, size), f"{size:,} memories"
    report.figure("Load average of the machine", os.getloadavg()[0])
    taken = context_times(stack, project, tasks)
    report.figure(f"{label}: context p50", median(taken), "ms")
    if size in CONTEXT_P95_MS:
        report.at_most(f"{label}: context p95", p95(taken), CONTEXT_P95_MS[size], "ms")
    else:
        report.figure(f"{label}: context p95", p95(taken), "ms")
    writes = write_times(stack, project, sources)
    report.at_most(f"{label}: write p50", median(writes), WRITE_MS, "ms")
    report.figure(f"{label}: write p95", p95(writes), "ms")
    comparing = float(stack.home.shell(_COMPARE_BATCH.format(size=size)))
    report.figure(f"{label}: comparing one of a bulk load", comparing, "ms")
    return p95(taken)


def measure_rush(stack: Stack, sources: list[str], tasks: list[Json], report: Report) -> None:
    rate, errors = context_rush(stack, filled_project(stack, sources, RUSH_SIZE), tasks)
    report.at_least(f"Contexts a second, for {RUSH_AGENTS} agents at once", rate, RUSH_PER_SECOND)
    report.at_most("Errors among them", errors, 0)
    report.figure("The stack just afterwards, PSS", stack.home.megabytes(), "MB")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--sizes", nargs="+", type=int, default=list(CONTEXT_P95_MS), metavar="N")
    parser.add_argument("--home", type=Path, help="keep the stack's data here, to measure again")
    arguments = parser.parse_args()
    data = arguments.data
    tasks = [task for name in team_sets(data) for task in read(data, f"{name}.tasks")]
    sources = source_texts(data)
    report = Report()
    with running_stack(arguments.home) as stack:
        print(stack.describe())
        p95s = {size: measure(stack, size, sources, tasks, report) for size in arguments.sizes}
        if p95s.keys() >= CONTEXT_P95_MS.keys():
            growth = p95s[100_000] / p95s[10_000]
            report.at_most("context p95 at 100,000, over that at 10,000", growth, P95_GROWTH)
        time.sleep(_IDLE_SECONDS)
        report.at_most("Idle stack, PSS", stack.home.megabytes(), IDLE_MEGABYTES, "MB")
        if RUSH_SIZE in arguments.sizes:
            measure_rush(stack, sources, tasks, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
