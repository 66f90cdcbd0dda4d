"""Loading a labelled store, and scoring what a search returned for its tasks."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from pathlib import Path
from statistics import fmean

from benchmarks.data import read, read_cues
from benchmarks.stack import Stack

_numbers = count(1)


class Cues(StrEnum):
    """Which of a store's memories are written with their cues."""

    ALL = "All with cues"
    HALF = "Half with cues"
    OTHER_HALF = "The other half with cues"
    NONE = "No cues"

    def choose(self, labels: list[str]) -> set[str]:
        half = set(random.Random(1).sample(labels, len(labels) // 2))
        chosen = {Cues.ALL: set(labels), Cues.HALF: half, Cues.OTHER_HALF: set(labels) - half}
        return chosen.get(self, set())


@dataclass(frozen=True)
class Task:
    agent: str
    text: str
    kind: str
    relevant: set[str]


@dataclass(frozen=True)
class Store:
    # The project's path in the API.
    path: str
    tasks: list[Task]
    # The IDs of the memories that have cues.
    cued: set[str]


@dataclass(frozen=True)
class Outcome:
    kind: str
    relevant: set[str]
    recalled: list[str]
    served: list[str]


def load_store(
    stack: Stack, data: Path, names: list[str], cues: Cues, only: Collection[str] | None = None
) -> Store:
    """Load these sets into a new project. With `only`, drop other memories and their tasks."""
    store = Store(stack.new_project(f"{names[0]} {next(_numbers)}"), [], set())
    for name in names:
        memories = {memory.pop("id"): memory for memory in read(data, f"{name}.memories")}
        labels = [label for label in memories if only is None or label in only]
        written = read_cues(data, name)
        cued = {label for label in cues.choose(labels) if written.get(label)}
        for label in cued:
            memories[label]["cues"] = written[label]
        # Entries with the same text become one memory, so relevance goes by Thyma's IDs.
        ids = stack.load(store.path, [memories[label] for label in labels])
        id_of = dict(zip(labels, ids, strict=True))
        store.cued.update(id_of[label] for label in cued)
        for task in read(data, f"{name}.tasks"):
            relevant = {id_of[label] for label in task["relevant"] if label in id_of}
            if relevant or not task["relevant"]:
                store.tasks.append(Task(task["agent"], task["task"], task["kind"], relevant))
    return store


def recall_at_5(outcomes: Sequence[Outcome]) -> float:
    return fmean(len(o.relevant & {*o.recalled}) / len(o.relevant) for o in outcomes if o.relevant)


def context_recall(outcomes: Sequence[Outcome]) -> float:
    return fmean(len(o.relevant & {*o.served}) / len(o.relevant) for o in outcomes if o.relevant)


def precision(outcomes: Sequence[Outcome]) -> float:
    served = [memory in outcome.relevant for outcome in outcomes for memory in outcome.served]
    return fmean(served or [False])


def left_empty(outcomes: Sequence[Outcome], kind: str) -> float:
    return fmean(not outcome.served for outcome in outcomes if outcome.kind == kind)
