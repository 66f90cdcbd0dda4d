"""Measures compaction's time and false alarms, and how pruning slows other requests."""

import argparse
import json
import os
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import quantiles

import psutil
import psycopg

from benchmarks.data import add_data_argument, filler_lines, generate_memories, read, team_sets
from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack

FACTS = 5000
ORIGINALS = 1000
_STRIDE = 10_000_000
_GIVE_UP_SECONDS = 1800
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*]|\d+\.) (.{25,400})$", re.MULTILINE)
_ITEMS_PER_FILE = 130

# Writing them through the API would embed each one, which takes far longer than the pruning.
_COPIED = {
    "memories_memory": {
        "id": "id + shift",
        "public_id": "'thyma-mem-' || id + shift",
        "content_hash": "md5(content_hash || shift)",
    },
    "memories_revision": {"id": "id + shift", "memory_id": "memory_id + shift"},
    "memories_indexentry": {"memory_id": "memory_id + shift"},
    "memories_passage": {"entry_id": "entry_id + shift"},
    "memories_chunk": {"entry_id": "entry_id + shift"},
}


def _texts(data: Path, count: int) -> list[str]:
    return [memory["text"] for memory in generate_memories(filler_lines(data), count, seed=7)]


def _memories(kind: str, texts: list[str]) -> list[Json]:
    return [{"agent": "busy", "type": kind, "text": text} for text in texts]


def _process(stack: Stack, name: str) -> psutil.Process:
    processes = stack.home.thyma("status")["processes"]
    return psutil.Process(next(each["pid"] for each in processes if each["name"] == name))


def measure_plan(stack: Stack, arguments: argparse.Namespace, report: Report) -> None:
    """A tenth of the facts restate another, so that the plan has work to do."""
    project = stack.new_project("plan")
    texts = _texts(arguments.data, FACTS * 9 // 10)
    texts += [f"Note that {text}" for text in random.Random(1).sample(texts, FACTS // 10)]
    stack.load(project, _memories("semantic", texts))
    path = f"{project}/agents/busy/compaction"
    web = _process(stack, "web")
    started, used = time.perf_counter(), sum(web.cpu_times()[:2])
    plan = stack.post(f"{path}/plan")
    planned, used = time.perf_counter(), sum(web.cpu_times()[:2]) - used
    stack.post(f"{path}/apply", **plan)
    report.at_most(f"Plan for {FACTS:,} facts", planned - started, 10, "s")
    report.figure("The web process's CPU time in that", used, "s")
    report.figure(f"Applying its {len(plan['steps']):,} steps", time.perf_counter() - planned, "s")


def _list_items(repository: Path) -> list[Json]:
    """Return the list items of the repository's largest memory file, without their headings."""
    files = (path for path in repository.iterdir() if path.is_file() and "LICEN" not in path.name)
    text = max(files, key=lambda path: path.stat().st_size).read_text("utf-8", "replace")
    return _memories("semantic", list(dict.fromkeys(_LIST_ITEM.findall(text)))[:_ITEMS_PER_FILE])


def measure_alarms(stack: Stack, arguments: argparse.Namespace, report: Report) -> None:
    """People keep these stores consistent, so nearly every step of a plan is a false alarm."""
    repositories = sorted(filter(Path.is_dir, arguments.data.glob("memory-files/*")))
    stores = [read(arguments.data, f"{name}.memories") for name in team_sets(arguments.data)]
    groups = {
        "Team stores": [
            [
                {key: value for key, value in memory.items() if key != "id"} | {"agent": "busy"}
                for memory in store
                if memory["type"] in ("semantic", "procedural")
            ]
            for store in stores
        ],
        "List items, tuning": list(map(_list_items, repositories[1::2])),
        "List items, held out": list(map(_list_items, repositories[::2])),
    }
    for name, group in groups.items():
        if not group:
            continue
        steps = Counter[str]()
        for number, memories in enumerate(filter(None, group)):
            project = stack.new_project(f"{name.replace(',', '')} {number}")
            stack.load(project, memories)
            plan = stack.post(f"{project}/agents/busy/compaction/plan")
            steps.update(step["problem"] for step in plan["steps"])
        for problem in ("conflict", "duplicate"):
            label = f"{name}: {problem} steps for {sum(map(len, group)):,} memories"
            report.figure(label, steps[problem], "steps")


def _multiply(database: psycopg.Connection, project_id: str, times: int) -> None:
    own = "SELECT m.id FROM memories_memory m JOIN projects_project p ON p.id = m.project_id"
    found = database.execute(f"{own} WHERE p.public_id = %s AND type = 'episodic'", [project_id])
    originals = [pk for (pk,) in found]
    for table, changed in _COPIED.items():
        described = database.execute(f"SELECT * FROM {table} LIMIT 0").description or []
        values = ", ".join(changed.get(each.name, f'"{each.name}"') for each in described)
        key = next((name for name in ("memory_id", "entry_id") if name in changed), "id")
        database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table}, "
            f"generate_series({_STRIDE}::bigint, {_STRIDE * (times - 1)}, {_STRIDE}) shift "
            f"WHERE {key} = ANY(%s)",
            [originals],
        )
    # The copied revisions must stay older than those to come.
    database.execute("SELECT setval('memories_revision_id_seq', max(id)) FROM memories_revision")
    database.execute("ANALYZE")


def measure_pruning(stack: Stack, arguments: argparse.Namespace, report: Report) -> None:
    project = stack.new_project("prune")
    texts = _texts(arguments.data, ORIGINALS + 200)
    stack.load(project, _memories("episodic", texts[:ORIGINALS]))
    stack.load(project, _memories("semantic", texts[ORIGINALS:]))
    url = json.loads((stack.home.path / "server.json").read_text())["DATABASE_URL"]
    worker = _process(stack, "worker")
    tasks = random.Random(2)

    def ask() -> float:
        started = time.perf_counter()
        stack.post(f"{project}/context", agent="busy", task=tasks.choice(texts))
        return (time.perf_counter() - started) * 1000

    with psycopg.connect(url, autocommit=True) as database:
        _multiply(database, project.rpartition("/")[2], arguments.episodes // ORIGINALS)
        before = [ask() for _ in range(60)]
        database.execute("UPDATE memories_upkeeppolicy SET retention_days = 0")
        pruned = "SELECT coalesce(sum(memory_count), 0) FROM memories_change WHERE action = 'prune'"
        during, sizes, started = list[float](), list[float](), time.monotonic()
        while (done := next(database.execute(pruned))[0]) < arguments.episodes:
            if time.monotonic() - started > _GIVE_UP_SECONDS:
                sys.exit(f"Only {done:,} episodes were pruned.")
            if done:
                during.append(ask())
                sizes.append(worker.memory_info().rss / 1e6)
            else:
                started = time.monotonic()
            time.sleep(0.1)
    report.figure(f"Pruning {arguments.episodes:,} episodes", time.monotonic() - started, "s")
    early = max(sizes[: len(sizes) // 10 + 1])
    report.figure("The worker's memory in the first tenth", early, "MB")
    report.at_most("Its growth after that", max(sizes) - early, 20, "MB")
    report.figure("context before, p95", quantiles(before, n=20)[-1], "ms")
    report.at_most("context meanwhile, p95", quantiles(during, n=20)[-1], 150, "ms")
    report.at_most("context meanwhile, slowest", max(during), 1000, "ms")


PARTS = {"plan": measure_plan, "alarms": measure_alarms, "prune": measure_pruning}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.upkeep", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--episodes", type=int, choices=(20_000, 100_000), default=100_000)
    arguments = parser.parse_args()
    report = Report()
    for part in dict.fromkeys(arguments.only):
        with running_stack() as stack:
            print(f"{stack.describe()} Load {os.getloadavg()[0]:.1f}.")
            PARTS[part](stack, arguments, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
