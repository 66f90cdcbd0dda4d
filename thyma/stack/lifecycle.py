"""Starting and stopping the supervisor, from the CLI or another client."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from thyma.client import config
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.home import home_dir
from thyma.stack import disk, json_files, launch, logs, paths, server, sockets, state
from thyma.stack.child import GRACE_SECONDS, POLL_SECONDS, python_module
from thyma.stack.status import is_running, is_supervised
from thyma.stack.supervisor_lock import acquire_processes_lock

ANSWER_SECONDS = 45  # Longer than the longest pause before a child's restart.

Supervisor = subprocess.Popen[bytes]


def start(wanted: launch.Launch, *, attached: bool) -> Supervisor | None:
    """Start the stack and wait until it serves.

    Returns None if it was already running. An attached supervisor exits with this process.
    """
    while not _wait_until_serving():
        if supervisor := _spawn(wanted, attached=attached, is_restart=False):
            return supervisor
    return None


def restart_if_stopped() -> bool:
    """Start the stack as `thyma up` last did, and return True once it serves.

    False if there is no stack, or the user stopped it. Raises Unreachable if it cannot start.
    """
    try:
        return _restart()
    except ThymaError as error:
        message = f"The local server is not running and could not be restarted. {error.message}"
        raise Unreachable(message) from None


def _restart() -> bool:
    while not _wait_until_serving():
        if not paths.autostart_marker().exists() or not (last := launch.load_saved()):
            return False
        if _spawn(last, attached=False, is_restart=True):
            break
    return True


def renew_token(known: config.Server) -> None:
    """Give this machine a working token for the running stack, as a start would."""
    settings = json_files.read(paths.written_settings_file()) or {}
    environment = (launch.load_saved() or launch.Launch()).process_environment()
    # The supervisor holds the processes' lock, so this child inherits none.
    with Path(os.devnull).open() as no_lock:
        server.Server(environment | settings, no_lock.fileno()).renew_token(known)


def stop() -> bool:
    """Stop everything, until the next `thyma up`. False if it was not running."""
    if not paths.stack_dir().is_dir():
        return False
    paths.autostart_marker().unlink(missing_ok=True)
    was_running = is_supervised()
    while (lock := acquire_processes_lock()) is None:
        _stop_supervisor()
    paths.autostart_marker().unlink(missing_ok=True)  # A concurrent start may have recreated it.
    sockets.remove()  # A killed supervisor leaves them behind.
    os.close(lock)
    return was_running


def _stop_supervisor() -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if not (current := state.read()):
            raise ThymaError(
                f"{paths.state_file()} is gone, so the supervisor cannot be found. "
                f"`lsof {paths.supervisor_lock()}` names the process to stop."
            )
        with suppress(ProcessLookupError):
            os.kill(current.supervisor, number)
            os.kill(current.supervisor, signal.SIGCONT)
        deadline = time.monotonic() + 3 * GRACE_SECONDS
        while time.monotonic() < deadline:
            if not is_supervised():
                return
            time.sleep(POLL_SECONDS)


def _wait_until_serving() -> bool:
    """Wait until the server answers. False if no supervisor is running, or if it exits.

    The timeout begins only once the stack has finished starting.
    """
    deadline = time.monotonic() + ANSWER_SECONDS
    while is_supervised():
        if not is_running():
            deadline = time.monotonic() + ANSWER_SECONDS
        elif (current := state.read()) and server.is_serving(current.url):
            return True
        if time.monotonic() > deadline:
            raise ThymaError(
                f"Thyma is running but does not answer. See the logs in {paths.logs_dir()}, "
                "or run `thyma down` and then `thyma up`."
            )
        time.sleep(POLL_SECONDS)
    return False


def _spawn(wanted: launch.Launch, *, attached: bool, is_restart: bool) -> Supervisor | None:
    """Start a supervisor. Returns None if another supervisor or `thyma down` came first."""
    try:
        supervisor = _open_supervisor(wanted, is_restart=is_restart)
    except OSError as error:
        raise disk.start_error(error) from None
    request = {"launch": asdict(wanted), "attached": attached, "is_restart": is_restart}
    reply = _send_request(supervisor, request, keep_stdin_open=attached)
    if reply.get("outcome") == "serving":
        if not attached:
            # Reap it, or a long-lived client would be left with a zombie.
            threading.Thread(target=supervisor.wait, daemon=True).start()
        return supervisor
    supervisor.wait()
    if reply.get("outcome") == "declined":
        return None
    stopped = f"The stack was stopped while it started. Its logs are in {paths.logs_dir()}"
    raise ThymaError(reply.get("message", stopped), code=reply.get("code"))


def _open_supervisor(wanted: launch.Launch, *, is_restart: bool) -> Supervisor:
    home_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    paths.stack_dir().mkdir(mode=0o700, exist_ok=True)
    with os.fdopen(logs.open_for_appending(paths.log_file("supervisor")), "wb") as log:
        return subprocess.Popen(
            python_module("thyma.stack.supervisor"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log if is_restart or sys.stderr is None else None,
            env=wanted.process_environment(),
            cwd="/",
            start_new_session=True,
        )


def _send_request(
    supervisor: Supervisor, request: object, *, keep_stdin_open: bool
) -> dict[str, str]:
    assert supervisor.stdin
    assert supervisor.stdout
    try:
        with suppress(BrokenPipeError):
            os.write(supervisor.stdin.fileno(), json.dumps(request).encode() + b"\n")
        if not keep_stdin_open:
            supervisor.stdin.close()
        with supervisor.stdout as replies:
            return dict(json.loads(replies.readline() or "{}"))
    except KeyboardInterrupt:
        supervisor.terminate()
        supervisor.wait()
        raise
