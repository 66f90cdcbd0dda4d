"""The daemon's socket server. It exits when idle, after an upgrade, or on SIGTERM."""

import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from thyma.client.records import stamp_of
from thyma.client.tool_session import delete_old_sessions
from thyma.daemon import relays, wire
from thyma.daemon.polling import Watchers
from thyma.daemon.requests import Requests
from thyma.hooks.log import log_failure
from thyma.shared.text.durations import parse_duration

DEFAULT_IDLE = "30m"
MAX_REQUEST_BYTES = 64 * 1024 * 1024
_THREADS = 64
_CHECK_SECONDS = 1


def _idle_seconds() -> float:
    try:
        idle = parse_duration(os.environ.get("THYMA_DAEMON_IDLE") or DEFAULT_IDLE)
    except ValueError:
        idle = parse_duration(DEFAULT_IDLE)
    return idle.total_seconds()


class Daemon:
    def __init__(self) -> None:
        self._idle_seconds = _idle_seconds()
        self._watchers = Watchers(self._idle_seconds)
        self._requests = Requests(self._watchers)
        self._is_stopping = False
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._socket_file = f"{wire.daemon_folder()}/{wire.SOCKET_NAME}"
        self._stamps: dict[str, tuple[int, ...]] = {}

    def run(self, first_request: bytes) -> None:
        # A hook must not wait for a thread that is busy with a large sync.
        sys.setswitchinterval(0.0005)
        signal.signal(signal.SIGTERM, self._stop)
        Path(self._socket_file).unlink(missing_ok=True)
        self._listener.bind(wire.SOCKET_NAME)
        self._listener.listen(256)
        self._listener.settimeout(_CHECK_SECONDS)
        with ThreadPoolExecutor(_THREADS) as pool:
            threading.Thread(target=relays.rebuild_if_outdated, daemon=True).start()
            if first_request:
                pool.submit(self._reply_to, first_request)
            self._accept_until_done(pool)
            if stamp_of(Path(self._socket_file)) == self._stamps[self._socket_file]:
                Path(self._socket_file).unlink(missing_ok=True)
            # Serve the connections that are already in the backlog.
            self._listener.setblocking(False)
            with suppress(OSError):
                while True:
                    pool.submit(self._serve, self._listener.accept()[0])
        if self._is_stopping:
            self._watchers.sync_once_more()
        delete_old_sessions()

    def _stop(self, *_: object) -> None:
        self._is_stopping = True
        # Python retries an interrupted `accept`, so wake it with a connection.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as wakeup:
            wakeup.setblocking(False)
            wakeup.connect(wire.SOCKET_NAME)

    def _accept_until_done(self, pool: ThreadPoolExecutor) -> None:
        checked_at = 0.0
        self._is_outdated()
        while not self._is_stopping:
            try:
                pool.submit(self._serve, self._listener.accept()[0])
                # The checks below would delay the request that has just arrived.
                if time.monotonic() - checked_at < 10 * _CHECK_SECONDS:
                    continue
            except TimeoutError:
                pass
            checked_at = time.monotonic()
            if checked_at - self._requests.last_used > self._idle_seconds or self._is_outdated():
                return

    def _is_outdated(self) -> bool:
        """Whether Thyma was upgraded, or the home removed, since this process started."""
        modules = [
            module for name, module in sys.modules.copy().items() if name.startswith("thyma")
        ]
        files = [self._socket_file, *(getattr(module, "__file__", None) for module in modules)]
        stamps = {file: stamp_of(Path(file)) for file in files if file}
        self._stamps = stamps | self._stamps
        return stamps != self._stamps

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.settimeout(wire.HOOK_SECONDS)
            connection.sendall(b"+")
            request = bytearray()
            while chunk := connection.recv(1 << 18):
                request += chunk
                if len(request) > MAX_REQUEST_BYTES:
                    return
            if request:
                connection.sendall(self._reply_to(bytes(request)))

    def _reply_to(self, request: bytes) -> bytes:
        try:
            return self._requests.answer(*wire.decode(request))
        except Exception as error:
            log_failure(error)
            return b""
