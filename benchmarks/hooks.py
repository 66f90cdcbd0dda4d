"""Measures the run time of hooks and `thyma context`."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median

import psutil

from benchmarks.data import add_data_argument, read
from benchmarks.report import Report
from benchmarks.stack import Stack, running_stack
from thyma.client.project_file import write_project_file
from thyma.hosts.settings import hook_command

AGENT = "billing"
THYMA = str(Path(sys.executable).with_name("thyma"))


class Workplace:
    """A repository in which Claude Code is connected."""

    def __init__(self, stack: Stack, folder: Path, project: str) -> None:
        self.home = stack.home.path
        self.folder = folder
        self.environment = {
            "HOME": str(folder / "person"),
            "PATH": os.defpath,
            "THYMA_HOME": str(self.home),
        }
        self._calls = count()
        (folder / ".git").mkdir()
        (folder / "person").mkdir()
        write_project_file(folder, project.rpartition("/")[2], None)

    def run(self, *command: str, stdin: bytes = b"") -> bytes:
        options = {"cwd": self.folder, "env": self.environment, "input": stdin, "check": True}
        return bytes(subprocess.run(command, stdout=subprocess.PIPE, **options).stdout)  # type: ignore[call-overload]

    def fire(self, moment: str, payload: bytes | None = None, **fields: object) -> bytes:
        """Run the installed hook through the shell, as the coding tool does."""
        event = {"session_id": "benchmark", "cwd": str(self.folder), **fields}
        event["tool_use_id"] = f"call_{next(self._calls)}"
        command = hook_command("claude-code", moment)
        return self.run("/bin/sh", "-c", command, stdin=payload or json.dumps(event).encode())

    def before_command(self, command: str = "git status --short && npm test -- --ci") -> bytes:
        return self.fire("before-command", tool_name="Bash", tool_input={"command": command})

    def expect_denial(self) -> None:
        """Check that the hook works, since a broken one is also fast. The command is never run."""
        if b"deny" not in self.before_command("git reset --hard"):
            raise SystemExit("The hook did not deny a destructive command.")

    def use_relay(self, kind: str) -> bool:
        build = f"from thyma.daemon.relays import install_relay; print(install_relay(({kind!r},)))"
        return self.run(sys.executable, "-P", "-c", build).decode().strip() == kind

    @property
    def daemon(self) -> psutil.Process:
        return psutil.Process(int((self.home / "daemon" / "lock").read_text()))


@contextmanager
def connected(stack: Stack, project: str) -> Iterator[Workplace]:
    with tempfile.TemporaryDirectory("-thyma-hooks") as folder:
        place = Workplace(stack, Path(folder), project)
        place.run(THYMA, "install", "claude-code", "--agent", AGENT)
        place.fire("session-start")
        yield place


def milliseconds(act: Callable[[], object]) -> float:
    started = time.perf_counter()
    act()
    return (time.perf_counter() - started) * 1000


def medians(acts: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Time the actions alternately, so that a spike in load affects them equally."""
    times = [[milliseconds(act) for act in acts.values()] for _ in range(rounds)]
    return dict(zip(acts, map(median, zip(*times, strict=True)), strict=True))


def measure_hooks(place: Workplace, report: Report) -> None:
    for kind in ("Python", "Perl", "C"):
        if not place.use_relay(kind):
            print(f"No relay in {kind} can be built here.")
            continue
        place.expect_denial()
        acts = {"hook": place.before_command, "bare": lambda: place.run(sys.executable, "-c", "")}
        took = medians(acts, 30 if kind == "Python" else 200)
        if kind == "Python":
            report.figure("Before a command, relay in Python", took["hook"], "ms")
            report.figure("A bare Python start", took["bare"], "ms")
        else:
            report.at_most(f"Before a command, relay in {kind}", took["hook"], 5, "ms")
            report.at_most("  as a share of a bare Python start", took["hook"] / took["bare"], 0.5)
        measure_failures(place, report)


def measure_context(place: Workplace, stack: Stack, project: str, report: Report) -> None:
    task = "send this month's invoices through Stripe"
    if not json.loads(place.run(THYMA, "context", AGENT, task))["has_context"]:
        raise SystemExit("`thyma context` found nothing.")
    took = medians(
        {
            "http": lambda: stack.post(f"{project}/context", agent=AGENT, task=task),
            "cli": lambda: place.run(THYMA, "context", AGENT, task),
            "hook": lambda: place.fire("prompt", prompt=task),
        },
        50,
    )
    report.figure("Context over HTTP", took["http"], "ms")
    report.at_most("`thyma context`, more than that", took["cli"] - took["http"], 30, "ms")
    report.figure("The prompt hook", took["hook"], "ms")


def measure_sync(place: Workplace, stack: Stack, project: str, report: Report) -> None:
    def write_and_wait(text: str) -> None:
        stack.post(f"{project}/memories", agent="teammate", type="semantic", text=text)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not any(
            text.encode() in f.read_bytes() for f in place.home.glob("copies/*/*/*.jsonl")
        ):
            time.sleep(0.02)

    slowest = max(
        milliseconds(lambda: write_and_wait(f"Written at {time.time()}")) for _ in range(4)
    )
    report.at_most("A teammate's write reaches the copy, at worst", slowest / 1000, 5, "s")
    report.figure("The daemon's resident memory", place.daemon.memory_info().rss / 1e6, "MB")


def measure_failures(place: Workplace, report: Report) -> None:
    garbage = milliseconds(lambda: place.fire("before-command", os.urandom(1_000_000)))
    report.at_most("  with a megabyte of garbage", garbage, 1000, "ms")
    place.daemon.send_signal(signal.SIGSTOP)
    try:
        report.at_most("  with a frozen daemon", milliseconds(place.expect_denial), 1000, "ms")
    finally:
        place.run(THYMA, "daemon", "stop")
    report.figure("  a denial that must start the daemon", milliseconds(place.expect_denial), "ms")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hooks", description=__doc__)
    add_data_argument(parser)
    arguments = parser.parse_args()
    report = Report()
    with running_stack() as stack:
        print(stack.describe(), f"Load {os.getloadavg()[0]:.1f}.")
        project = stack.new_project("hooks")
        memories = read(arguments.data, "shop.memories")
        for memory in memories:
            del memory["id"]
        stack.load(project, memories)
        with connected(stack, project) as place:
            measure_hooks(place, report)
            measure_context(place, stack, project, report)
            measure_sync(place, stack, project, report)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
