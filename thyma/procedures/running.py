"""Running a procedure's steps on this machine, until one fails."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from thyma.shared.guard.error_lines import error_excerpt, error_line
from thyma.shared.procedures import Step

_TAIL_BYTES = 256 * 1024
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    seconds: float
    failed_step: int | None = None
    reason: str = ""
    output: str = ""


def run_steps(
    steps: Sequence[Step], root: Path, stdout: BinaryIO, announce: Callable[[str], None]
) -> Outcome:
    started = time.monotonic()
    # Pipes stay open until the end, because a step may leave a background process that writes.
    with ExitStack() as pipes:
        for number, step in enumerate(steps, 1):
            folder = (root / step.folder).resolve()
            for name, command in step.parts():
                label = "" if name == "command" else f"{name}: "
                announce(f"[{number}/{len(steps)}] {label}{command}")
                if folder.is_dir() and folder.is_relative_to(root.resolve()):
                    problem, output = _run(command, folder, step.timeout, stdout, pipes)
                    reason = problem and f"its {name} {problem}"
                else:
                    reason, output = f"{step.folder} is not a folder of this repository", ""
                if reason:
                    seconds = time.monotonic() - started
                    line = error_line(error_excerpt(output))
                    return Outcome(False, seconds, number, reason, line)
    return Outcome(True, time.monotonic() - started)


def _run(
    command: str, folder: Path, timeout: int, stdout: BinaryIO, pipes: ExitStack
) -> tuple[str, str]:
    """Return the problem (empty on success) and the tail of the output."""
    process = subprocess.Popen(
        [shutil.which("bash") or "/bin/sh", "-c", command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    pipe = pipes.enter_context(process.stdout).fileno()
    deadline, tail = time.monotonic() + timeout, bytearray()
    try:
        while time.monotonic() < deadline:
            has_ended = process.poll() is not None
            if select.select([pipe], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
                if not (chunk := os.read(pipe, 1 << 20)):
                    process.wait(max(0, deadline - time.monotonic()))
                    break
                stdout.write(chunk)
                stdout.flush()
                tail += chunk
                del tail[:-_TAIL_BYTES]
            if has_ended:
                break
    except subprocess.TimeoutExpired:
        pass
    finally:
        if (status := process.poll()) is None:
            _stop(process)
    output = tail.decode(errors="replace")
    if status is None:
        return f"timed out after {timeout} s", output
    return f"exited with code {status}" if status else "", output


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Kill the step's process group."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal_number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
