"""Measures the before-command hook with 10,000 vocabulary terms and 10,000 past failures."""

import argparse
import json
import os
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count, cycle

from benchmarks.hooks import Workplace, connected, medians, milliseconds
from benchmarks.report import Report
from benchmarks.stack import running_stack
from thyma.daemon.wire import HOOK_SECONDS

SYNONYMS_A_FILE = 10
MEGABYTE = 1_000_000
_OPENINGS = (
    "npm install",
    "npm run",
    "make",
    "docker compose up",
    "git push origin",
    "cargo build -p",
)
# Straight into the tables, since embedding 10,000 episodes would take most of the time.
_SEED = """
import json, sys
from memories.experience.guard import advance_clock
from memories.models import Failure, Memory
from projects.models import Project
project = Project.objects.get(public_id={project!r})
agent, rows = project.agents.first(), json.load(open({path!r}))
episodes = Memory.objects.bulk_create(
    Memory(project=project, agent=agent, type="episodic", source="failure",
           body=row["command"], content_hash=row["key"])
    for row in rows
)
Failure.objects.bulk_create(
    Failure(project=project, memory=memory, content_hash=row["key"], sequence=number, **row)
    for number, (memory, row) in enumerate(zip(episodes, rows), 1)
)
advance_clock(project)
type(project.guard).objects.filter(project=project).update(clock=len(rows))
"""


def _fill(place: Workplace, project: str, size: int) -> None:
    chance = random.Random(1)
    (vocabulary := place.folder / ".thyma" / "vocabulary").mkdir()
    for file in range(size // SYNONYMS_A_FILE):
        terms = (f"old{chance.getrandbits(32):x}" for _ in range(SYNONYMS_A_FILE))
        (vocabulary / f"new{file}.md").write_text(f"synonyms:: {', '.join(terms)}\n")
    rows = [
        {
            "key": f"{chance.getrandbits(128):032x}",
            "command": (command := f"{opening} part{number} --mode={chance.getrandbits(16):x}"),
            "words": command.split(),
            "exit_code": 1,
            "output": f"error: {chance.randbytes(100).hex(' ')}",
        }
        for number, opening in zip(range(size), cycle(_OPENINGS))
    ]
    (path := place.folder / "failures.json").write_text(json.dumps(rows))
    seed = _SEED.format(project=project.rpartition("/")[2], path=str(path))
    place.run(sys.executable, "-P", "-m", "thyma_web.manage", "shell", "-c", seed)


def _hook(place: Workplace, moment: str, command: str, **fields: object) -> bytes:
    return place.fire(moment, None, tool_name="Bash", tool_input={"command": command}, **fields)


def _expect(words: bytes, act: Callable[[], bytes]) -> None:
    """Run the hook, and stop the benchmark unless its output contains these words."""
    if words not in (said := act()):
        raise SystemExit(f"Expected {words!r} from the hook, not {said[:300]!r}.")


def measure(place: Workplace, project: str, size: int, report: Report) -> None:
    _fill(place, project, size)
    before = partial(_hook, place, "before-command")
    deadline = time.monotonic() + 60
    while b"failed" not in before(f"{_OPENINGS[(size - 1) % len(_OPENINGS)]} part{size - 1}"):
        if time.monotonic() > deadline:
            raise SystemExit("The failures never reached the daemon.")
        time.sleep(0.5)
    numbers = count(0, len(_OPENINGS))
    took = medians(
        {
            "nothing to say": place.before_command,
            "among many failures of its kind": lambda: before("npm install left-pad"),
            "a new warning": lambda: _expect(
                b"failed", lambda: before(f"npm install part{next(numbers)}")
            ),
            "a denial": lambda: _expect(b"deny", lambda: before("git reset --hard")),
        },
        min(200, size // len(_OPENINGS)),
    )
    for name, median in took.items():
        report.at_most(f"Before a command, {name}", median, 5, "ms")
    report.at_most("The daemon's resident memory", place.daemon.memory_info().rss / 1e6, 100, "MB")

    ending = "\ngit reset --hard"
    fillers = {
        "a here-document": "cat > f <<'E'\n" + "some text\n" * (MEGABYTE // 10) + "E",
        "statements": "echo a;" * (MEGABYTE // 7) + ":",
        "one pipeline": "a|" * (MEGABYTE // 2) + "a",
        "arguments": "echo" + " a" * (MEGABYTE // 2),
    }
    for name, filler in fillers.items():
        act = partial(_expect, b"deny", partial(before, filler + ending))
        report.at_most(
            f"1 MB of {name}, then a denial", milliseconds(act), HOOK_SECONDS * 1000, "ms"
        )
    output = "Exit code 2\n" + "compiling a token\n" * (MEGABYTE // 18) + "error: no space"
    taken = milliseconds(lambda: _hook(place, "after-tool", "make huge", error=output))
    _expect(b"no space", lambda: before("make huge"))
    report.at_most("1 MB of output", taken, HOOK_SECONDS * 1000, "ms")
    report.figure(
        "The daemon's resident memory after those", place.daemon.memory_info().rss / 1e6, "MB"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guard_speed", description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="terms, and failures")
    size, report = parser.parse_args().size, Report()
    with running_stack() as stack:
        print(stack.describe(), f"Load {os.getloadavg()[0]:.1f}.")
        project = stack.new_project("guard")
        with connected(stack, project) as place:
            measure(place, project, size, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
