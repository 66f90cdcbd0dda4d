"""Measures recall, silence on unrelated tasks and conflict detection, through HTTP."""

import argparse
import json
import random
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.data import add_data_argument, filler_lines, read, team_sets
from benchmarks.nl2bash import NL2BASH, nl2bash_folder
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
from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack
from thyma.offline import keywords
from thyma.offline.context import FLOOR
from thyma.offline.copy import line_of

PADDED_SIZE = 10_000
SMALL_SIZES = (5, 20)
RECALL_TARGETS = {Cues.ALL: 0.89, Cues.HALF: 0.82, Cues.NONE: 0.79}


def run_sets(stack: Stack, data: Path, names: list[str]) -> list[Outcome]:
    return ask(stack, load_store(stack, data, names, Cues.NONE), context=names != [NL2BASH])


def ask(stack: Stack, store: Store, *, context: bool = True) -> list[Outcome]:
    outcomes = []
    for task in store.tasks:
        found, served = [], []
        if task.relevant:
            body = {"agent": task.agent, "query": task.text, "limit": 5}
            found = stack.post(f"{store.path}/recall", **body)["memories"]
        if context:
            reply = stack.post(f"{store.path}/context", agent=task.agent, task=task.text)
            served = reply["memory_ids"]
        outcomes.append(Outcome(task.kind, task.relevant, [m["id"] for m in found], served))
    return outcomes


def ask_hook(stack: Stack, store: Store) -> list[Outcome]:
    outcomes = []
    for task in store.tasks:
        body = {"agent": task.agent, "tool": "benchmark", "prompt": task.text}
        served = stack.post(f"{store.path}/hooks/briefing", **body)["memory_ids"]
        outcomes.append(Outcome(task.kind, task.relevant, [], served))
    return outcomes


def ask_offline(stack: Stack, store: Store) -> list[Outcome]:
    copies = {
        agent: [
            line_of(memory)
            for query in ("", f"?agent={agent}")
            for memory in stack.get(f"{store.path}/sync{query}")["memories"]
        ]
        for agent in {task.agent for task in store.tasks}
    }
    outcomes = []
    for task in store.tasks:
        found, _ = keywords.search(copies[task.agent], task.text, FLOOR)
        outcomes.append(Outcome(task.kind, task.relevant, [], [m["id"] for m in found[:5]]))
    return outcomes


def report_served(name: str, outcomes: list[Outcome], report: Report, **targets: float) -> None:
    figures = {
        "recall": context_recall(outcomes),
        "precision": precision(outcomes),
        "far": left_empty(outcomes, "far"),
        "near": left_empty(outcomes, "near"),
    }
    for key, value in figures.items():
        label = f"{name}: {key}" + (" left empty" if key in ("far", "near") else "")
        if key in targets:
            report.at_least(label, value, targets[key])
        else:
            report.figure(label, value)


def measure_team_sets(stack: Stack, data: Path, report: Report) -> None:
    for cues in (Cues.ALL, Cues.NONE):
        stores = [load_store(stack, data, [name], cues) for name in team_sets(data)]
        asked, hooked, offline = (
            [outcome for store in stores for outcome in way(stack, store)]
            for way in (ask, ask_hook, ask_offline)
        )
        report.at_least(f"{cues}: recall@5", recall_at_5(asked), RECALL_TARGETS[cues])
        is_cued = cues is Cues.ALL
        targets = {"recall": 0.83, "precision": 0.4, "near": 0.85} if is_cued else {"near": 0.8}
        report_served(f"{cues}, context", asked, report, far=0.98, **targets)
        targets = {"recall": 0.7, "precision": 0.65} if is_cued else {}
        report_served(f"{cues}, prompt hook", hooked, report, **targets)
        report_served(f"{cues}, offline", offline, report)


def measure_half(stack: Stack, data: Path, report: Report) -> None:
    """Each half has the cues in turn, so every memory is also measured without its own."""
    outcomes, of_uncued = [], []
    for name in team_sets(data):
        for cues in (Cues.HALF, Cues.OTHER_HALF):
            store = load_store(stack, data, [name], cues)
            asked = ask(stack, store, context=False)
            outcomes += asked
            of_uncued += [Outcome(o.kind, o.relevant - store.cued, o.recalled, []) for o in asked]
    report.at_least(f"{Cues.HALF}: recall@5", recall_at_5(outcomes), RECALL_TARGETS[Cues.HALF])
    report.figure(f"{Cues.HALF}: recall@5 of those without", recall_at_5(of_uncued))


def measure_small(stack: Stack, data: Path, report: Report) -> None:
    """Stores of a few memories, drawn from each team set."""
    for cues in (Cues.ALL, Cues.NONE):
        for size in SMALL_SIZES:
            outcomes = []
            for name in team_sets(data):
                labels = [memory["id"] for memory in read(data, f"{name}.memories")]
                only = random.Random(size).sample(labels, min(size, len(labels)))
                outcomes += ask(stack, load_store(stack, data, [name], cues, only))
            report_served(f"{cues}, {size} memories", outcomes, report, far=0.9, near=0.8)


def measure_nl2bash(stack: Stack, data: Path, report: Report) -> None:
    outcomes = run_sets(stack, nl2bash_folder(data), [NL2BASH])
    report.at_least("NL2Bash: recall@5", recall_at_5(outcomes), 0.76)


def measure_pairs(stack: Stack, data: Path, report: Report) -> None:
    second = Path(__file__).with_name("pairs.jsonl").read_text("utf-8").splitlines()
    _measure_pairs(stack, "Pairs", read(data, "pairs"), report)
    _measure_pairs(stack, "More pairs", [json.loads(line) for line in second], report)


def _measure_pairs(stack: Stack, name: str, pairs: list[Json], report: Report) -> None:
    alike, distinct = [], []
    for number, pair in enumerate(pairs):
        path = f"{stack.new_project(f'{name} {number}')}/memories"
        stack.post(path, agent="team", type="semantic", text=pair["a"])
        similar = stack.post(path, agent="team", type="semantic", text=pair["b"])["similar"]
        if pair["label"] == "distinct":
            distinct.append(bool(similar))
        else:
            alike.append(similar[0]["relation"] == pair["label"] if similar else None)
    flagged = [right for right in alike if right is not None]
    report.at_least(f"{name}: duplicates and conflicts flagged", len(flagged) / len(alike), 0.85)
    report.at_least(f"{name}: flagged with the right relation", fmean(flagged or [False]), 0.75)
    report.at_most(f"{name}: distinct ones flagged", fmean(distinct), 0.4)


def measure_padded(stack: Stack, data: Path, report: Report) -> None:
    """Put the team sets in one project, among thousands of memories on other subjects."""
    names, nl2bash = team_sets(data), nl2bash_folder(data)
    commands = data / "guard" / "ordinary.txt"
    others = [
        *(memory["text"] for memory in read(nl2bash, f"{NL2BASH}.memories")),
        *(task["task"] for task in read(nl2bash, f"{NL2BASH}.tasks")),
        *(commands.read_text("utf-8").splitlines() if commands.exists() else []),
        *filler_lines(data, without=names),
    ]
    room = PADDED_SIZE - sum(len(read(data, f"{name}.memories")) for name in names)
    texts = [text for text in dict.fromkeys(others) if text.strip()][:room]
    padding = [{"agent": "others", "type": "semantic", "text": text} for text in texts]
    store = load_store(stack, data, names, Cues.ALL)
    stack.load(store.path, padding)
    outcomes = ask(stack, store)
    print(f"Padded with {len(padding):,} memories on other subjects.")
    report.figure("Padded: recall@5", recall_at_5(outcomes))
    report_served("Padded, context", outcomes, report, far=0.9, near=0.8)


PARTS = {
    "team": measure_team_sets,
    "half": measure_half,
    "small": measure_small,
    "nl2bash": measure_nl2bash,
    "pairs": measure_pairs,
    "padded": measure_padded,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    report = Report()
    with running_stack() as stack:
        print(stack.describe())
        for part in dict.fromkeys(arguments.only):
            PARTS[part](stack, arguments.data, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
