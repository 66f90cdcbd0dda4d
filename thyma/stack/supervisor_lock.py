"""The lock that allows only one supervisor for each home."""

import signal
import time

from thyma import locks
from thyma.shared.errors import ThymaError
from thyma.stack import paths, state
from thyma.stack.child import GRACE_SECONDS, POLL_SECONDS
from thyma.stack.status import is_supervised

_WATCHDOG_SECONDS = 2


def acquire_processes_lock() -> int | None:
    """Acquire the lock once an earlier run has exited. Returns None if a supervisor is running."""
    steps = (
        (_WATCHDOG_SECONDS, signal.SIGINT),  # Every child exits on SIGINT.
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
