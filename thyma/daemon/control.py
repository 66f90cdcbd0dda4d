"""Starting, querying and stopping the daemon from another process."""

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
# THYMA_* variables that the daemon must not inherit, because each request carries its own.
_PER_REQUEST_VARIABLES = ("URL", "TOKEN", "PROJECT", "AGENT", "SESSION", "ALLOW_HTTP")


def lock_file() -> Path:
    """Locked while the daemon runs. It contains the daemon's process ID."""
    return Path(wire.daemon_folder(), "lock")


def is_running() -> bool:
    return locks.is_held(lock_file())


def status() -> dict[str, Any] | None:
    """None if the daemon is not running or does not respond."""
    with suppress(wire.NotRunning, wire.Stalled, ValueError):
        reply = wire.ask(wire.encode(["status"], {}), timeout=1, alive_seconds=1)
        return dict(json.loads(reply))
    return None


def _start(first_request: bytes = b"") -> None:
    folder = Path(wire.daemon_folder())
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    dropped = {f"THYMA_{name}" for name in _PER_REQUEST_VARIABLES}
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    # The daemon must not inherit the caller's pipes, or a coding tool would wait for it to exit.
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
    """Start the daemon if needed, and return whether it responds."""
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
    """Ask the daemon to keep this project's local copy in sync. Does not wait for the sync."""
    if not wire.is_enabled():
        return
    variables = {
        name: value for name, value in target.environment.items() if name.startswith("THYMA_")
    }
    if target.named_project:
        variables["THYMA_PROJECT"] = target.named_project[0]
    request = wire.encode(["watch", str(target.folder), agent], variables)
    try:
        wire.ask(request, timeout=1)
    except wire.Stalled:
        pass
    except wire.NotRunning:
        # A sandbox may forbid it. The caller does not depend on the daemon.
        with suppress(OSError):
            _start(request)


def stop() -> bool:
    """Return whether the daemon was running. The next hook starts it again."""
    was_running = is_running()
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if is_running():
            with suppress(ProcessLookupError, ValueError):
                os.kill(pid := int(lock_file().read_text()), signal_number)
                os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + STOP_SECONDS
        while is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    return was_running
