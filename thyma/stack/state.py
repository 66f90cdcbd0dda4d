"""The supervisor's state file. It is valid only while the stack's locks are held."""

import os
import signal
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from thyma.shared.errors import ThymaError
from thyma.stack import json_files, paths


@dataclass(frozen=True)
class Process:
    name: str
    pid: int
    group: int
    running: bool
    restarts: int


@dataclass
class State:
    supervisor: int
    url: str
    processes: list[Process] = field(default_factory=list)
    # The `source_digest` at the start. Release 1 wrote none.
    source: str = ""

    def publish(self) -> None:
        json_files.write(paths.state_file(), asdict(self))


def read() -> State | None:
    with suppress(ThymaError, KeyError, TypeError):
        if content := json_files.read(paths.state_file()):
            processes = [Process(**process) for process in content["processes"]]
            return State(
                content["supervisor"], content["url"], processes, content.get("source", "")
            )
    return None


def signal_leftovers(number: signal.Signals) -> None:
    """Signal the processes whose watchdog was killed along with the supervisor."""
    for process in state.processes if (state := read()) else []:
        with suppress(ProcessLookupError, PermissionError):
            # The group check guards against a reused PID.
            if os.getpgid(process.pid) == process.group:
                os.killpg(process.group, number)
