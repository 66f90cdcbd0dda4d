"""Chooses the ranking's weights on all stores but one, and measures them on the one left out."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING

import django
from django.db.models import Q

from benchmarks.data import add_data_argument, team_sets
from benchmarks.outcomes import (
    Cues,
    Outcome,
    Store,
    context_recall,
    left_empty,
    load_store,
    precision,
    recall_at_5,
)
from benchmarks.quality import report_served
from benchmarks.report import Report
from benchmarks.stack import running_stack

if TYPE_CHECKING:
    from memories.search.ranking import Weights

ORDERING = {
    "keyword": (0.07, 0.09, 0.11),
    "cue_handicap": (0.06, 0.08, 0.1),
    "agreement": (0.3, 0.6, 0.9),
}
ABSTAINING = {
    "length": (0.03, 0.05),
    "floor": (0.45, 0.46, 0.47, 0.48, 0.49, 0.5),
    "margin": (0.3, 0.4, 0.5),
}

# The outcomes of `recall` and `context`, and those of the prompt hook.
Replay = Callable[["Weights"], tuple[list[Outcome], list[Outcome]]]
Replays = dict[Cues, Replay]


def replay_of(store: Store) -> Replay:
    """Search once for each task, so that other weights need only rank the candidates again."""
    from memories.access import SHARED
    from memories.models import Memory
    from memories.recall import LOOKAHEAD, rank_for_reader
    from memories.search import Scope, hybrid, ranking, vectors
    from memories.search.partitions import Partition

    stored = Memory.objects.filter(project__public_id=store.path.rpartition("/")[2])
    memories = stored.select_related("agent").in_bulk()
    agents = {memory.agent.name: memory.agent for memory in memories.values()}
    searched = []
    for task in store.tasks:
        agent = agents[task.agent]
        scope = Scope([Partition(agent.project_id)], stored.filter(SHARED | Q(agent=agent)))
        evidence = hybrid.gather(scope, task.text, vectors.models_in_use(scope), limit=LOOKAHEAD)
        searched.append((task, agent, evidence))

    @cache
    def replay(weights: "Weights") -> tuple[list[Outcome], list[Outcome]]:
        asked, hooked = [], []
        for task, agent, evidence in searched:
            found = rank_for_reader(ranking.rank(evidence, weights)[:15], memories, agent)
            hits = {each.memory.public_id: each.hit for each in found if each.hit}
            relevant = [memory for memory, hit in hits.items() if hit.relevant]
            sure = [memory for memory, hit in hits.items() if hit.sure]
            asked.append(Outcome(task.kind, task.relevant, list(hits)[:5], relevant[:5]))
            hooked.append(Outcome(task.kind, task.relevant, [], sure[:5]))
        return asked, hooked

    return replay


def _asked(stores: Sequence[Replays], cues: Cues, weights: "Weights") -> list[Outcome]:
    return [outcome for store in stores for outcome in store[cues](weights)[0]]


def choose(stores: Sequence[Replays]) -> "Weights":
    from memories.search.ranking import WEIGHTS

    def variants(base: "Weights", grid: dict[str, Sequence[float]]) -> list["Weights"]:
        values = product(*grid.values())
        return [replace(base, **dict(zip(grid, each, strict=True))) for each in values]

    def mean_recall(weights: "Weights") -> float:
        return fmean(recall_at_5(_asked(stores, cues, weights)) for cues in Cues)

    def recall_within_limits(weights: "Weights") -> tuple[float, float]:
        cued, plain = _asked(stores, Cues.ALL, weights), _asked(stores, Cues.NONE, weights)
        shortfalls = [0.4 - precision(cued), *(0.85 - left_empty(o, "near") for o in (cued, plain))]
        return -sum(max(0, each) for each in shortfalls), context_recall(cued)

    ordering = max(variants(WEIGHTS, dict(ORDERING)), key=mean_recall)
    return max(variants(ordering, dict(ABSTAINING)), key=recall_within_limits)


def report_left_out(stores: dict[str, Replays], report: Report) -> None:
    asked: dict[Cues, list[Outcome]] = {cues: [] for cues in Cues}
    hooked = []
    for name, store in stores.items():
        weights = choose([other for other in stores.values() if other is not store])
        print(f"Without {name}: {weights}")
        for cues in Cues:
            asked[cues] += store[cues](weights)[0]
        hooked += store[Cues.ALL](weights)[1]
    print(f"On all: {choose(list(stores.values()))}")
    asked[Cues.HALF] += asked.pop(Cues.OTHER_HALF)
    for cues, outcomes in asked.items():
        report.figure(f"{cues}: recall@5", recall_at_5(outcomes))
        report_served(f"{cues}, context", outcomes, report)
    report_served(f"{Cues.ALL}, prompt hook", hooked, report)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    add_data_argument(parser)
    data = parser.parse_args().data
    if len(names := team_sets(data)) < 2:
        parser.error(f"{data} must hold at least two labelled stores")
    with running_stack() as stack:
        stack.home.enter()
        os.environ["DJANGO_SETTINGS_MODULE"] = "thyma_web.settings"
        django.setup()
        stores = {
            name: {cues: replay_of(load_store(stack, data, [name], cues)) for cues in Cues}
            for name in names
        }
    report_left_out(stores, Report())
    return 0


if __name__ == "__main__":
    sys.exit(main())
