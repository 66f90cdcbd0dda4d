"""`thyma-hook HOST MOMENT` in Python: the relay of last resort, and the other relays' fallback.

They add `--stalled` when the daemon runs but does not answer. The hook then runs in this process.
"""

import os
import select
import signal
import sys
from contextlib import suppress

from thyma.daemon import wire

# `Moment.BEFORE_COMMAND`, which costs too much to import here.
_BEFORE_COMMAND = "before-command"
# Under every tool's own limit.
_DEADLINE_SECONDS = 9


def _read_payload() -> bytes:
    chunks: list[bytes] = []
    while select.select([0], [], [], wire.PAYLOAD_SECONDS)[0]:
        if not (chunk := os.read(0, 1 << 20)):
            return b"".join(chunks)
        chunks.append(chunk)
    return b""


def _is_wanted() -> bool:
    from thyma.hooks.pause import paused_until

    # Without a home, this machine has never been connected, and a hook must not give it one.
    has_home = os.access(wire.daemon_folder().removesuffix("/daemon"), os.F_OK)
    return bool(has_home or os.environ.get("THYMA_URL")) and not paused_until()


def _ask_daemon(host: str, moment: str, payload: bytes) -> bytes:
    is_guard = moment == _BEFORE_COMMAND
    request = wire.encode(["relay", host, moment], dict(os.environ), payload)
    reply = wire.ask(request, wire.GUARD_SECONDS if is_guard else wire.HOOK_SECONDS)
    if reply.endswith(wire.END_OF_REPLY):
        return reply.removesuffix(wire.END_OF_REPLY)
    # The daemon may yet act on it, and only the guard's check is safe to do twice.
    if is_guard:
        raise wire.Stalled
    return b""


def _answer_here(host: str, moment: str, payload: bytes, *, may_wait: bool = True) -> bytes:
    from thyma.hooks.dispatch import Hooks
    from thyma.hooks.server_state import ServerState

    news = ServerState()
    news.is_reachable = may_wait
    return Hooks(lambda *_: news).answer(host, moment, os.environ, payload)


def _answer(host: str, moment: str, payload: bytes) -> bytes:
    """Raises Stalled."""
    with suppress(wire.NotRunning):
        if wire.is_enabled():
            return _ask_daemon(host, moment, payload)

    from thyma.daemon.control import ensure_running

    if host != "ping" and not _is_wanted():
        return b""
    with suppress(wire.NotRunning):
        if ensure_running():
            return _ask_daemon(host, moment, payload)
    return _answer_here(host, moment, payload)


def _run(host: str, moment: str, *options: str) -> bytes:
    payload = _read_payload()
    if not (payload.rstrip().endswith(b"}") and b"{" in payload[:100]):
        return b""
    if "--stalled" not in options:
        with suppress(wire.Stalled):
            return _answer(host, moment, payload)
    # The command has waited long enough, so the guard reads only the local copy.
    return _answer_here(host, moment, payload, may_wait=moment != _BEFORE_COMMAND)


def main() -> None:
    # Some tools take any other exit code for a denial.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_DEADLINE_SECONDS)
    with suppress(Exception):
        sys.stdout.buffer.write(_run(*sys.argv[1:]))
        sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
