"""Child processes that cannot outlive their parent."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from thyma.shared.errors import ThymaError
from thyma.stack import logs
from thyma.stack.account import Account

GRACE_SECONDS = 15
POLL_SECONDS = 0.03

# The watchdog leads the child's process group, and kills the group when the parent exits: its stdin
# closes then, even after `kill -9`. Its descriptor 1 is a pipe that closes when the child exits. It
# is a shell script because that costs a tenth of a Python process.
_WATCHDOG = f"""trap '' HUP INT TERM
read _
kill -s "$1" 0
(sleep {GRACE_SECONDS}; kill -s KILL 0) &
read _ <&1
kill -s KILL 0"""

# Postgres and Redis refuse to start under a LANG that names a missing locale.
BARE_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}


def python_module(module: str, *arguments: str) -> list[str]:
    """-P keeps the working directory, and any `agents/` folder in it, off the import path."""
    return [sys.executable, "-P", "-m", module, *arguments]


@dataclass(frozen=True)
class Command:
    name: str
    arguments: Sequence[str]
    log: Path
    environment: Mapping[str, str] = field(default_factory=BARE_ENVIRONMENT.copy)
    account: Account | None = None
    descriptors: Sequence[int] = ()
    stop_signal: signal.Signals = signal.SIGTERM
    shows_progress: bool = False


class Child:
    """Runs a command. Its processes inherit `held`, the descriptor of a lock or pipe."""

    def __init__(
        self, command: Command, held: int, *, stdin: bytes = b"", stdout: IO[bytes] | None = None
    ) -> None:
        self.command = command
        self.started_at = time.monotonic()
        self._asked_to_stop = False
        log = logs.open_for_appending(command.log)
        self._log_offset = os.fstat(log).st_size
        exit_pipe_read, exit_pipe_write = os.pipe()
        try:
            self._watchdog = self._start_watchdog(exit_pipe_read)
            self._process = self._start(stdout or log, log, (held, exit_pipe_write))
        finally:
            for descriptor in (log, exit_pipe_read, exit_pipe_write):
                os.close(descriptor)
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(stdin)

    def _start_watchdog(self, exit_pipe_read: int) -> subprocess.Popen[bytes]:
        stop_signal = self.command.stop_signal.name.removeprefix("SIG")
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", stop_signal],
            stdin=subprocess.PIPE,
            stdout=exit_pipe_read,
            stderr=subprocess.DEVNULL,
            env=BARE_ENVIRONMENT,
            cwd="/",
            process_group=0,
        )

    def _start(
        self, stdout: IO[bytes] | int, log: int, held: Sequence[int]
    ) -> subprocess.Popen[bytes]:
        command, account = self.command, self.command.account
        return subprocess.Popen(
            command.arguments,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=None if command.shows_progress else log,
            env=command.environment,
            cwd="/",
            process_group=self.group,
            pass_fds=(*held, *command.descriptors),
            user=account.uid if account else None,
            group=account.gid if account else None,
            extra_groups=[] if account else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def group(self) -> int:
        return self._watchdog.pid

    def is_alive(self) -> bool:
        return self._process.poll() is None and self._watchdog.poll() is None

    def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if not self.is_alive() or time.monotonic() > deadline:
                raise self.failure()
            time.sleep(POLL_SECONDS)

    def succeeds(self) -> bool:
        """Wait for the command to exit, and return whether it succeeded."""
        with self:
            return self._process.wait() == 0

    def finish(self) -> None:
        if not self.succeeds():
            raise self.failure()

    def failure(self) -> ThymaError:
        return ThymaError(
            f"Could not run {self.command.name}: {self.cause()}\nIts log is {self.command.log}",
            code="start_failed",
        )

    def cause(self) -> str:
        lines = logs.lines_since(self._log_offset, self.command.log)
        fatal = [line for line in lines if re.search(r"\b(FATAL|PANIC):|^initdb: error:", line)]
        return (fatal or lines or [self.describe_exit()])[-1].removeprefix("CommandError: ")

    def describe_exit(self) -> str:
        status = self._process.poll()
        if status is None:
            return "it does not answer"
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def ask_to_stop(self) -> None:
        # Only once: to Celery and uvicorn a second signal means "abandon your work".
        if not self._asked_to_stop:
            self._asked_to_stop = True
            self._process.send_signal(self.command.stop_signal)

    def stop(self) -> None:
        assert self._watchdog.stdin
        if self._watchdog.stdin.closed:
            return
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.group, signal.SIGKILL)
        self._process.wait()
        self._watchdog.wait()
        self._watchdog.stdin.close()
