"""Measures recall, silence on unrelated tasks and conflict detection, through HTTP."""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.data import add_data_argument, filler_lines, read, team_sets
from benchmarks.nl2bash import NL2BASH, nl2bash_folder
from benchmarks.report import Report
from benchmarks.stack import Json, Stack, running_stack

PADDED_SIZE = 10_000


@dataclass(frozen=True)
class Outcome:
    kind: str
    relevant: set[str]
    recalled: list[str]
    served: list[str]


def run_sets(
    stack: Stack, data: Path, names: list[str], padding: list[Json] | None = None
) -> list[Outcome]:
    """Load these sets into one project, and run all their tasks against it."""
    project = stack.new_project("padded" if padding else names[0])
    tasks = []
    for name in names:
        memories = read(data, f"{name}.memories")
        labels = [memory.pop("id") for memory in memories]
        # Entries with the same text become one memory, so relevance goes by Thyma's IDs.
        id_of = dict(zip(labels, stack.load(project, memories), strict=True))
        tasks += [
            (task, {id_of[label] for label in task["relevant"]})
            for task in read(data, f"{name}.tasks")
        ]
    stack.load(project, padding or [])
    return [_ask(stack, project, task, ids, names != [NL2BASH]) for task, ids in tasks]


def _ask(stack: Stack, project: str, task: Json, relevant: set[str], context: bool) -> Outcome:
    agent, text = task["agent"], task["task"]
    recalled, served = [], []
    if relevant:
        recalled = stack.post(f"{project}/recall", agent=agent, query=text, limit=5)["memories"]
    if context:
        served = stack.post(f"{project}/context", agent=agent, task=text)["memory_ids"]
    return Outcome(task["kind"], relevant, [memory["id"] for memory in recalled], served)


def recall_at_5(outcomes: list[Outcome]) -> float:
    return fmean(len(o.relevant & {*o.recalled}) / len(o.relevant) for o in outcomes if o.relevant)


def context_recall(outcomes: list[Outcome]) -> float:
    return fmean(len(o.relevant & {*o.served}) / len(o.relevant) for o in outcomes if o.relevant)


def left_empty(outcomes: list[Outcome], kind: str) -> float:
    return fmean(not outcome.served for outcome in outcomes if outcome.kind == kind)


def measure_team_sets(stack: Stack, data: Path, report: Report) -> None:
    outcomes = []
    for name in team_sets(data):
        of_set = run_sets(stack, data, [name])
        report.figure(f"{name}: recall@5", recall_at_5(of_set))
        report.figure(f"{name}: context recall", context_recall(of_set))
        outcomes += of_set
    report.at_least("Team sets: recall@5", recall_at_5(outcomes), 0.82)
    report.at_least("Team sets: context recall", context_recall(outcomes), 0.75)
    report.at_least("Team sets: far tasks left empty", left_empty(outcomes, "far"), 0.95)
    report.at_least("Team sets: near tasks left empty", left_empty(outcomes, "near"), 0.7)
    served = fmean(len(outcome.served) for outcome in outcomes if outcome.relevant)
    report.figure("Team sets: memories served for an answerable task", served)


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
    outcomes = run_sets(stack, data, names, padding)
    print(f"Padded with {len(padding):,} memories on other subjects.")
    report.at_least("Padded: far tasks left empty", left_empty(outcomes, "far"), 0.9)
    report.figure("Padded: recall@5", recall_at_5(outcomes))
    report.figure("Padded: context recall", context_recall(outcomes))


PARTS = {
    "team": measure_team_sets,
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
