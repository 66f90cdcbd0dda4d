"""The process that owns the stack: `python -m thyma.stack.supervisor`.

It reads one JSON request on stdin, reports progress on stderr, and answers with one JSON line
on stdout once the stack serves or cannot. Then it watches its children until told to stop.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from thyma import locks
from thyma.shared.errors import ThymaError
from thyma.shared.home import home_dir
from thyma.stack import address, backups, disk, logs, paths, startup
from thyma.stack.launch import Launch
from thyma.stack.process_group import ProcessGroup
from thyma.stack.source import source_digest
from thyma.stack.state import State
from thyma.stack.supervisor_lock import acquire_processes_lock

TICK_SECONDS = 0.25
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def main() -> None:
    request = json.loads(sys.stdin.readline())
    os.umask(0o077)
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    if request["attached"]:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        _run(Launch(**request["launch"]), request["attached"], request["is_restart"])
    except (ThymaError, OSError) as error:
        failure = disk.start_error(error) if isinstance(error, OSError) else error
        _reply(outcome="failed", message=failure.message, code=failure.code)
        sys.exit(1)


def _run(launch: Launch, attached: bool, is_restart: bool) -> None:
    lock = acquire_processes_lock()
    if lock is None or (is_restart and not paths.autostart_marker().exists()):
        _reply(outcome="declined")
        return
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(address.listen(launch.host, launch.port))
        state = State(
            supervisor=os.getpid(), url=address.local_url(listener), source=source_digest()
        )
        state.publish()
        cleanup.callback(os.close, locks.acquire(paths.supervisor_lock()))
        try:
            children = startup.start(launch, listener, lock, cleanup, is_restart=is_restart)
        except ThymaError as error:
            if error.code == "start_failed":
                # On a full disk, the child cannot even log why it failed.
                disk.require_space(home_dir(), startup.BYTES_TO_RUN)
            raise
        state.processes = children.describe()
        state.publish()
        cleanup.callback(os.close, locks.acquire(paths.running_lock()))
        if not attached:
            os.dup2(logs.open_for_appending(paths.log_file("supervisor")), sys.stderr.fileno())
        _reply(outcome="serving")
        daily = backups.Schedule(lock)
        cleanup.callback(daily.stop)
        _watch(children, state, lock, None if launch.database_url else daily)


def _watch(children: ProcessGroup, state: State, lock: int, daily: backups.Schedule | None) -> None:
    # Exit if the home is deleted, since `thyma down` could no longer find this stack.
    while _is_still_our_home(lock):
        children.restart_exited()
        if (processes := children.describe()) != state.processes:
            with suppress(OSError):  # On a full disk, try again at the next tick.
                replace(state, processes=processes).publish()
                state.processes = processes
        if daily:
            with suppress(OSError):
                daily.tick()
        logs.rotate(paths.logs_dir())
        time.sleep(TICK_SECONDS)


def _is_still_our_home(lock: int) -> bool:
    try:
        return os.path.samestat(os.fstat(lock), paths.processes_lock().stat())
    except FileNotFoundError:
        return False


def _reply(**reply: str) -> None:
    with suppress(BrokenPipeError):  # A detached start continues if its parent has exited.
        os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")


def _stop(*_: object) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # Do not interrupt the shutdown.
    sys.exit(0)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main()
