"""One stack to a home: becoming its only supervisor."""

import signal
import time

from thyma import locks
from thyma.shared.errors import ThymaError
from thyma.stack import paths, state
from thyma.stack.child import GRACE_SECONDS, POLL_SECONDS

_SECONDS_FOR_LIFELINES = 2


def is_supervised() -> bool:
    return locks.is_held(paths.supervisor_lock())


def acquire_processes_lock() -> int | None:
    """Take the processes lock once an earlier run is gone. None if a supervisor is running."""
    steps = (
        (_SECONDS_FOR_LIFELINES, signal.SIGINT),  # Every one of our children stops at this.
        (GRACE_SECONDS, signal.SIGKILL),
        (GRACE_SECONDS, None),
    )
    for seconds, then_send in steps:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if (lock := locks.try_acquire(paths.processes_lock())) is not None:
                paths.state_file().unlink(missing_ok=True)
                return lock
            if is_supervised():
                return None
            time.sleep(POLL_SECONDS)
        if then_send:
            state.signal_leftovers(then_send)
    raise ThymaError(
        f"A process of an earlier run will not end. `lsof {paths.processes_lock()}` names it.",
        code="leftover_process",
    )
