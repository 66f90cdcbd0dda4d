"""Keeping up with each project in use: its local copy, its agents' mail, and its spooled writes."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from thyma.client import config
from thyma.client.connection import Target
from thyma.guard.environment import prepare_guard
from thyma.hooks.log import log_failure
from thyma.hooks.server_state import ServerState, waiting_for
from thyma.offline.delivery import deliver
from thyma.offline.sync import Syncer
from thyma.shared.errors import ThymaError, Unreachable

POLL_SECONDS = 2
# A refusal does not pass by itself, and each bad token counts against a throttle.
POLL_SECONDS_WHEN_REFUSED = 20
_TIMEOUT_SECONDS = 15
_LAST_SYNC_SECONDS = 2
_READER_SECONDS = 1800


def _with_current_login(target: Target) -> Target:
    """The local stack may be back on another port, and the old one is then anybody's."""
    known = config.local_server() if target.server.is_local else config.server_at(target.server.url)
    return replace(target, server=known or target.server)


class Watcher:
    """One thread for each project, so that a slow server holds up no other."""

    def __init__(self, target: Target, syncer: Syncer) -> None:
        self.target = target
        self.news = ServerState()
        self.last_used = time.monotonic()
        # By an agent's name: when it was last at work.
        self.readers: dict[str, float] = {}
        self.wake = threading.Event()
        self._syncer = syncer

    def run(self, idle_seconds: float) -> None:
        while time.monotonic() - self.last_used < idle_seconds:
            self.wake.wait(POLL_SECONDS if self.poll() else POLL_SECONDS_WHEN_REFUSED)
            self.wake.clear()

    def poll(self) -> bool:
        """False if the server refused."""
        try:
            target = replace(_with_current_login(self.target), timeout=_TIMEOUT_SECONDS)
            deliver(target)
            self._syncer.sync(target.connect(autostart=False), self._recent_readers())
            prepare_guard(target)
            self.news.is_reachable = True
            for agent in self.news.listeners():
                with suppress(ThymaError):
                    self.news.hear(agent, waiting_for(target, agent))
        except Unreachable:
            self.news.is_reachable = False
        except ThymaError:
            return False
        except Exception as error:
            log_failure(error)
            return False
        return True

    def _recent_readers(self) -> list[str]:
        since = time.monotonic() - _READER_SECONDS
        for agent in [agent for agent, at in self.readers.copy().items() if at < since]:
            self.readers.pop(agent, None)
        return list(self.readers)


class Watchers:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._syncer = Syncer()
        self._lock = threading.Lock()
        self._running: dict[tuple[str, str | None], tuple[Watcher, threading.Thread]] = {}

    def watch(self, target: Target, agent: str) -> ServerState:
        key = (target.account, target.project)
        with self._lock:
            watcher, thread = self._running.get(key, (None, None))
            if watcher is None or thread is None or not thread.is_alive():
                watcher = Watcher(target, self._syncer)
                watcher.readers[agent] = time.monotonic()
                thread = threading.Thread(
                    target=watcher.run, args=[self._idle_seconds], daemon=True
                )
                thread.start()
                self._running[key] = watcher, thread
            is_new = agent not in watcher.readers or target.server != watcher.target.server
            watcher.target, watcher.last_used = target, time.monotonic()
            watcher.readers[agent] = watcher.last_used
            if is_new:
                watcher.wake.set()
        return watcher.news

    def sync_once_more(self) -> None:
        """`thyma down` stops the daemon first, so the copy then holds the very latest."""
        polls = [
            threading.Thread(target=watcher.poll, daemon=True)
            for watcher, thread in self._running.values()
            if thread.is_alive()
        ]
        for poll in polls:
            poll.start()
        deadline = time.monotonic() + _LAST_SYNC_SECONDS
        for poll in polls:
            poll.join(max(0, deadline - time.monotonic()))
