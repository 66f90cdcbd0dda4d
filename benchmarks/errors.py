"""Measures what is shown at an error, on the failed builds of the LogChunks data set.

LogChunks (Brandt et al. 2020) has 797 Travis CI logs, in which its authors marked the cause.
"""

import argparse
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from xml.etree import ElementTree

from benchmarks.data import add_data_argument, read, team_sets
from benchmarks.report import Report
from benchmarks.stack import Json
from thyma.shared.guard.error_lines import telling_lines
from thyma.shared.guard.error_match import ErrorMatcher

STORES_A_BUILD = 4
# Travis prints this after each command that fails.
_EXITED = re.compile(r'The command "(?s:.{1,2000}?)" (?:failed and )?exited with [1-9]')
_MARKUP = re.compile(r"\x1b?\[[0-9;]*[mK]|travis_(?:time|fold):\S*|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Build(NamedTuple):
    name: str
    output: str
    cause: str


def builds(folder: Path) -> Iterator[Build]:
    for labels in sorted(folder.glob("build-failure-reason/*/*.xml")):
        text = _MARKUP.sub("", labels.read_text("utf-8", "replace"))
        for example in ElementTree.fromstring(text):
            name, cause = example.findtext("Log", ""), example.findtext("Chunk", "")
            log = _MARKUP.sub("", (folder / "logs" / name).read_text("utf-8", "replace"))
            yield Build(name, _output_of_failed_command(log, cause), cause)


def _output_of_failed_command(log: str, cause: str) -> str:
    """A log holds many commands. A hook sees the output of one."""
    at = max(0, log.rfind(max(cause.splitlines() or [""], key=len).strip()))
    end = found.start() if (found := _EXITED.search(log, at)) else len(log)
    return log[log.rfind("\n$ ", 0, at) + 1 : end].partition("\n")[2]


def _memory(text: str, when: str | None = None) -> Json:
    return {"type": "semantic", "text": text, "title": None, "when": when, "updated_at": ""}


def stores(data: Path) -> dict[str, list[Json]]:
    """The labelled stores, and each repository's memory files, a paragraph or bullet a memory."""
    found = {
        name: [
            _memory(each.get("text") or f"{each['when']} {each['then']}", each.get("when"))
            for each in read(data, f"{name}.memories")
        ]
        for name in team_sets(data)
    }
    for path in sorted(data.glob("memory-files/*/*")):
        if path.is_file() and "LICEN" not in path.name:
            entries = re.split(r"\n\s*\n|\n(?=[-*] )", path.read_text("utf-8", "replace"))
            found.setdefault(path.parent.name, []).extend(map(_memory, entries))
    return found


def _is_from(line: str, cause: str) -> bool:
    return _letters(line)[:60] in _letters(cause) and len(_letters(line)) > 10


def _letters(text: str) -> str:
    return re.sub("[^A-Za-z]", "", text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.errors", description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder that holds build-failure-reason/")
    add_data_argument(parser)
    parser.add_argument("--half", type=int, choices=(0, 1), help="every second repository")
    parser.add_argument("--show", action="store_true", help="print each alarm")
    arguments, report = parser.parse_args(), Report()
    failed = list(builds(arguments.logs))
    if not failed:
        parser.error(f"{arguments.logs} has no build-failure-reason/*/*.xml")
    if arguments.half is not None:
        chosen = sorted({Path(each.name).parents[1] for each in failed})[arguments.half :: 2]
        failed = [each for each in failed if Path(each.name).parents[1] in chosen]
    unrelated, chance = stores(arguments.data), random.Random(1)
    found, quoted, alarms = [], [], []
    for build in failed:
        lines = telling_lines(build.output)
        matcher = ErrorMatcher(lines)
        found.append(any(_is_from(line, build.cause) for line in lines))
        quoted.append(bool(matcher.best_first([_memory(build.cause)])))
        for name, memories in chance.sample(
            [*unrelated.items()], min(STORES_A_BUILD, len(unrelated))
        ):
            alarms.append(bool(matches := matcher.best_first(memories)))
            if matches and arguments.show:
                print(f"{build.name} in {name}: {matches[0]['text'][:300]!r}\n  {lines}")
    print(f"{len(failed)} builds; {sum(map(len, unrelated.values())):,} memories of other projects")
    print(f"{sum(alarms)} alarms in {len(alarms):,} pairs of a build and one of their stores")
    report.figure("A telling line is in the marked cause", fmean(found))
    report.figure("A memory that quotes the cause is shown", fmean(quoted))
    report.at_most("Another project's store raises an alarm", fmean(alarms), 0.01)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
