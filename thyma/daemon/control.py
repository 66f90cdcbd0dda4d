"""Starting, asking and stopping the daemon, from outside it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thyma import locks
from thyma.daemon import wire

if TYPE_CHECKING:
    from thyma.client.connection import Target

START_SECONDS = 4
STOP_SECONDS = 4
_POLL_SECONDS = 0.01
# These describe one caller. Each request brings its own.
_CALLERS_OWN = ("URL", "TOKEN", "PROJECT", "AGENT", "SESSION", "ALLOW_HTTP")


def lock_file() -> Path:
    """Held for as long as the daemon lives. It holds the daemon's process ID."""
    return Path(wire.daemon_folder(), "lock")


def is_running() -> bool:
    return locks.is_held(lock_file())


def status() -> dict[str, Any] | None:
    """None if it is not running, or is frozen."""
    with suppress(wire.NotRunning, wire.Stalled, ValueError):
        reply = wire.ask(wire.encode(["status"], {}), timeout=1, alive_seconds=1)
        return dict(json.loads(reply))
    return None


def _start(first_request: bytes = b"") -> None:
    folder = Path(wire.daemon_folder())
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    dropped = {f"THYMA_{name}" for name in _CALLERS_OWN}
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    # It must hold none of the caller's pipes, or a coding tool would wait for it to end.
    with subprocess.Popen(
        [
            "/bin/sh",
            "-c",
            'exec 3<&0; "$@" <&3 &',
            "sh",
            sys.executable,
            "-P",
            "-m",
            "thyma.daemon",
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment | {"THYMA_HOME": str(folder.parent)},
        cwd=folder,
        start_new_session=True,
    ) as starter:
        starter.communicate(first_request)


def ensure_running() -> bool:
    """Whether it answers, after starting it if need be."""
    if not wire.is_enabled():
        return False
    if status():
        return True
    with suppress(OSError):
        _start()
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if status():
                return True
            time.sleep(_POLL_SECONDS)
    return False


def watch_project(target: "Target", agent: str) -> None:
    """Have the daemon keep this project's local copy fresh. It does not wait for the result."""
    if not wire.is_enabled():
        return
    ours = {name: value for name, value in target.environment.items() if name.startswith("THYMA_")}
    if target.named_project:
        ours["THYMA_PROJECT"] = target.named_project[0]
    request = wire.encode(["watch", str(target.folder), agent], ours)
    try:
        wire.ask(request, timeout=1)
    except wire.Stalled:
        pass
    except wire.NotRunning:
        with suppress(OSError):  # A sandbox may forbid it, and the caller has its answer already.
            _start(request)


def stop() -> bool:
    """False if it was not running. The next hook starts it again."""
    was_running = is_running()
    for number in (signal.SIGTERM, signal.SIGKILL):
        if is_running():
            with suppress(ProcessLookupError, ValueError):
                os.kill(process := int(lock_file().read_text()), number)
                os.kill(process, signal.SIGCONT)
        deadline = time.monotonic() + STOP_SECONDS
        while is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    return was_running
