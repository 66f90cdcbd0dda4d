"""Measures the hook at a file with 10,000 globs, beside the hook before a command."""

import argparse
import os
import sys
import time
from itertools import count

from benchmarks.hooks import Workplace, connected, medians
from benchmarks.report import Report
from benchmarks.stack import Json, running_stack

MEMORIES = 2000
ROUNDS = 200


def _memory(number: int) -> Json:
    name = f"part{number}"
    paths = [
        f"src/{name}/models.py",
        f"src/{name}/**",
        f"tests/**/test_{name}_*.py",
        f"web/{name}/*.{{ts,tsx}}",
        f"**/{name}.*.sql",
    ]
    return {"agent": "lead", "type": "semantic", "text": f"About {name}", "paths": paths}


def _read(place: Workplace, file: str) -> bytes:
    return place.fire("at-file", tool_name="Read", tool_input={"file_path": file})


def measure(place: Workplace, report: Report) -> None:
    deadline = time.monotonic() + 60
    # Until the daemon has the copy, the hook asks the server.
    while not any(place.home.glob("copies/*/*/shared.json")):
        if time.monotonic() > deadline:
            raise SystemExit("The memories never reached the daemon.")
        time.sleep(0.5)
    numbers = count()

    def read_new_file() -> None:
        name = f"part{next(numbers)}"
        if f"About {name}".encode() not in _read(place, f"src/{name}/views.py"):
            raise SystemExit(f"The hook did not show the memory for {name}.")

    took = medians(
        {
            "At a file with no memory": lambda: _read(place, "src/other/views.py"),
            "At a file whose memory is shown": read_new_file,
            "At a file whose memory was shown": lambda: _read(place, "src/part0/views.py"),
            "Before a command": place.before_command,
        },
        ROUNDS,
    )
    for name, median in took.items():
        report.at_most(name, median, 5, "ms")
    report.at_most("The daemon's resident memory", place.daemon.memory_info().rss / 1e6, 100, "MB")


def main() -> int:
    argparse.ArgumentParser(prog="python -m benchmarks.at_file", description=__doc__).parse_args()
    report = Report()
    with running_stack() as stack:
        project = stack.new_project("files")
        stack.load(project, [_memory(number) for number in range(MEMORIES)])
        print(stack.describe(), f"Load {os.getloadavg()[0]:.1f}.")
        with connected(stack, project) as place:
            measure(place, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
