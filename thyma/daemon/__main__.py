"""`python -m thyma.daemon`. Standard input may hold a first request."""

import os
import sys
import time

from thyma import locks
from thyma.daemon import control, wire

_LOCK_SECONDS = 3


def main() -> None:
    first_request = sys.stdin.buffer.read()
    os.umask(0o077)
    os.chdir(wire.daemon_folder())
    control.lock_file().parent.chmod(0o700)
    # The lock's holder is either a daemon that is exiting, or one that won the race to start.
    deadline = time.monotonic() + _LOCK_SECONDS
    while (lock := locks.try_acquire(control.lock_file())) is None:
        if control.status():
            if first_request:
                wire.ask(first_request, timeout=1)
            return
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)
    os.ftruncate(lock, 0)
    os.write(lock, b"%d\n" % os.getpid())

    from thyma.daemon.server import Daemon

    Daemon().run(first_request)


if __name__ == "__main__":
    main()
