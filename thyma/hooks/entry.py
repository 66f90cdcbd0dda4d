"""`thyma-hook HOST MOMENT` in Python: the slowest relay, and the fallback of the other two.

They pass `--stalled` when the daemon is running but does not respond. The hook then runs in this
process.
"""

import os
import select
import signal
import sys
from contextlib import suppress

from thyma.daemon import wire

# `Moment.BEFORE_COMMAND`, which is too slow to import here.
_BEFORE_COMMAND = "before-command"
# Below every tool's own hook timeout.
_DEADLINE_SECONDS = 9


def _read_payload() -> bytes:
    chunks: list[bytes] = []
    while select.select([0], [], [], wire.PAYLOAD_SECONDS)[0]:
        if not (chunk := os.read(0, 1 << 20)):
            return b"".join(chunks)
        chunks.append(chunk)
    return b""


def _is_enabled() -> bool:
    from thyma.hooks.pause import paused_until

    # A machine without a Thyma home was never connected, and a hook must not create one.
    has_home = os.access(wire.daemon_folder().removesuffix("/daemon"), os.F_OK)
    return bool(has_home or os.environ.get("THYMA_URL")) and not paused_until()


def _ask_daemon(host: str, moment: str, payload: bytes) -> bytes:
    is_guard = moment == _BEFORE_COMMAND
    request = wire.encode(["relay", host, moment], dict(os.environ), payload)
    reply = wire.ask(request, wire.GUARD_SECONDS if is_guard else wire.HOOK_SECONDS)
    if reply.endswith(wire.END_OF_REPLY):
        return reply.removesuffix(wire.END_OF_REPLY)
    # The daemon may still process the request, and only the guard's check is safe to run twice.
    if is_guard:
        raise wire.Stalled
    return b""


def _answer_in_process(host: str, moment: str, payload: bytes, *, may_wait: bool = True) -> bytes:
    from thyma.hooks.dispatch import Hooks
    from thyma.hooks.server_state import ServerState

    server_state = ServerState()
    server_state.is_reachable = may_wait
    return Hooks(lambda *_: server_state).answer(host, moment, os.environ, payload)


def _answer(host: str, moment: str, payload: bytes) -> bytes:
    """Answer through the daemon, starting it if needed. Raises `wire.Stalled`."""
    with suppress(wire.NotRunning):
        if wire.is_enabled():
            return _ask_daemon(host, moment, payload)

    from thyma.daemon.control import ensure_running

    if host != "ping" and not _is_enabled():
        return b""
    with suppress(wire.NotRunning):
        if ensure_running():
            return _ask_daemon(host, moment, payload)
    return _answer_in_process(host, moment, payload)


def _run(host: str, moment: str, *options: str) -> bytes:
    payload = _read_payload()
    if not (payload.rstrip().endswith(b"}") and b"{" in payload[:100]):
        return b""
    if "--stalled" not in options:
        with suppress(wire.Stalled):
            return _answer(host, moment, payload)
    # The command has waited long enough, so the guard reads only the local copy.
    return _answer_in_process(host, moment, payload, may_wait=moment != _BEFORE_COMMAND)


def main() -> None:
    # Always exit 0: some tools treat any other exit code as a denial.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_DEADLINE_SECONDS)
    with suppress(Exception):
        sys.stdout.buffer.write(_run(*sys.argv[1:]))
        sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
