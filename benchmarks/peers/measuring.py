"""Takes the same measurements of Thyma and of each peer."""

import random
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks import quality, speed
from benchmarks.data import generate_memories, read, team_sets
from benchmarks.nl2bash import NL2BASH, nl2bash_folder
from benchmarks.outcomes import Outcome, context_recall, left_empty, recall_at_5
from benchmarks.peers.environments import Program, open_store
from benchmarks.stack import Json, Stack

Figures = dict[str, float]

# A slow peer answers as many tasks as it can in this time.
_SECONDS_A_SIZE = 40
_WRITES = 50
_BATCH = 1000
# Enough to leave five when other agents' episodes are dropped.
_WITH_HIDDEN = 15


@dataclass(frozen=True)
class Work:
    data: Path
    folder: Path

    @cached_property
    def sources(self) -> list[str]:
        return speed.source_texts(self.data)

    @cached_property
    def tasks(self) -> list[Json]:
        tasks = [task for name in team_sets(self.data) for task in read(self.data, f"{name}.tasks")]
        random.Random(1).shuffle(tasks)
        return tasks


def _quality(team: list[Outcome], nl2bash: list[Outcome]) -> Figures:
    return {
        "Recall@5, team sets": recall_at_5(team),
        "Recall@5, NL2Bash": recall_at_5(nl2bash),
        "Context recall": context_recall(team),
        "Far tasks left empty": left_empty(team, "far"),
        "Near tasks left empty": left_empty(team, "near"),
    }


def _speed(
    size: int, searches: list[float], writes: list[float], rush: tuple[float, int] | None, mb: float
) -> Figures:
    figures = {
        f"Search p50 at {size:,}, ms": median(searches),
        f"Search p95 at {size:,}, ms": speed.p95(searches),
        f"Write p50 at {size:,}, ms": median(writes),
        f"Memory at {size:,}, MB": mb,
    }
    if rush:
        figures[f"Searches a second at {size:,}"], figures["Errors among them"] = rush
    return figures


def quality_of_thyma(stack: Stack, work: Work) -> Figures:
    team = [
        each for name in team_sets(work.data) for each in quality.run_sets(stack, work.data, [name])
    ]
    return _quality(team, quality.run_sets(stack, nl2bash_folder(work.data), [NL2BASH]))


def speed_of_thyma(stack: Stack, work: Work, size: int) -> Figures:
    project = speed.filled_project(stack, work.sources, size)
    return _speed(
        size,
        speed.context_times(stack, project, work.tasks),
        speed.write_times(stack, project, work.sources),
        speed.context_rush(stack, project, work.tasks) if size == speed.RUSH_SIZE else None,
        stack.home.megabytes(),
    )


def quality_of(peer: Program, work: Work) -> Figures:
    team = [each for name in team_sets(work.data) for each in _run_set(peer, work, work.data, name)]
    return _quality(team, _run_set(peer, work, nl2bash_folder(work.data), NL2BASH))


def _text_of(memory: Json) -> str:
    return str(memory.get("text") or f"When {memory['when']}, then {memory['then']}")


def _run_set(peer: Program, work: Work, data: Path, name: str) -> list[Outcome]:
    """Neither peer has a call like `context`, so its first five results count as served."""
    memories = read(data, f"{name}.memories")
    text_of = {memory["id"]: _text_of(memory) for memory in memories}
    episodes = {_text_of(each): each["agent"] for each in memories if each["type"] == "episodic"}
    outcomes = []
    with tempfile.TemporaryDirectory() as path, open_store(peer, work.folder, Path(path)) as store:
        store.call("add", list(dict.fromkeys(text_of.values())))
        for task in read(data, f"{name}.tasks"):
            found = store.call("search", task["task"], _WITH_HIDDEN if episodes else 5)
            visible = [text for text in found if episodes.get(text, task["agent"]) == task["agent"]]
            relevant = {text_of[label] for label in task["relevant"]}
            outcomes.append(Outcome(task["kind"], relevant, visible[:5], visible[:5]))
    return outcomes


def fill(peer: Program, work: Work, size: int) -> Path:
    """Return a store of this size. With --keep, it is loaded once and a broken load resumes."""
    path = work.folder / "stores" / f"{peer.name}-{size}"
    progress = path / "loaded"
    if (loaded := int(progress.read_text()) if progress.exists() else 0) < size:
        texts = [memory["text"] for memory in generate_memories(work.sources, size, seed=size)]
        with open_store(peer, work.folder, path) as store:
            for start in range(loaded, size, _BATCH):
                store.call("add", texts[start : start + _BATCH])
                progress.write_text(str(done := min(size, start + _BATCH)))
                print(f"{peer.name}: loaded {done:,} of {size:,}", file=sys.stderr)
    return path


def speed_of(peer: Program, work: Work, size: int) -> Figures:
    queries = [task["task"] for task in work.tasks]
    # A random suffix, so that no write duplicates one from an earlier run.
    texts = [
        f"{each['text']} {uuid4().hex[:6]}"
        for each in generate_memories(work.sources, _WRITES, seed=0)
    ]
    with open_store(peer, work.folder, fill(peer, work, size)) as store:
        store.call("time searches", queries[::-1], 2)
        return _speed(
            size,
            store.call("time searches", queries, _SECONDS_A_SIZE),
            store.call("time writes", texts, _SECONDS_A_SIZE),
            store.call("throughput", queries, speed.RUSH_AGENTS, speed.RUSH_SECONDS)
            if size == speed.RUSH_SIZE
            else None,
            store.megabytes(),
        )
