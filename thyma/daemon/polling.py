"""Polling each project in use: delivering its spool, syncing its copy and checking for mail."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from thyma.client import config
from thyma.client.connection import Target
from thyma.daemon.verifier import Verifier
from thyma.guard.environment import prepare_guard
from thyma.hooks.log import log_failure
from thyma.hooks.server_state import ServerState, fetch_pending_mail
from thyma.offline.delivery import deliver
from thyma.offline.sync import Syncer
from thyma.shared.errors import ThymaError, Unreachable

POLL_SECONDS = 2
# A refusal is unlikely to clear up soon, and each bad token counts against the server's throttle.
POLL_SECONDS_WHEN_REFUSED = 20
_TIMEOUT_SECONDS = 15
_LAST_SYNC_SECONDS = 2
_AGENT_ACTIVE_SECONDS = 1800


def _with_current_login(target: Target) -> Target:
    """Reload the login: the local stack may have moved, and any process may own its old port."""
    known = config.local_server() if target.server.is_local else config.server_at(target.server.url)
    return replace(target, server=known or target.server)


class Watcher:
    """Polls one project in its own thread, so that a slow server delays no other project."""

    def __init__(self, target: Target, syncer: Syncer) -> None:
        self.target = target
        self.server_state = ServerState()
        self.last_used = time.monotonic()
        # When each agent was last active, by name.
        self.active_agents: dict[str, float] = {}
        self.wake = threading.Event()
        self.verifier = Verifier()
        self._syncer = syncer

    def run(self, idle_seconds: float) -> None:
        while time.monotonic() - self.last_used < idle_seconds:
            self.wake.wait(POLL_SECONDS if self.poll() else POLL_SECONDS_WHEN_REFUSED)
            self.wake.clear()

    def poll(self) -> bool:
        """Return False to back off: after a refusal or an unexpected error, but not an outage."""
        try:
            target = replace(_with_current_login(self.target), timeout=_TIMEOUT_SECONDS)
            deliver(target)
            self._syncer.sync(target.connect(autostart=False), self._recently_active_agents())
            prepare_guard(target)
            self.verifier.start_if_due(target)
            self.server_state.is_reachable = True
            for agent in self.server_state.watched_agents():
                with suppress(ThymaError):
                    self.server_state.set_pending_mail(agent, fetch_pending_mail(target, agent))
        except Unreachable:
            self.server_state.is_reachable = False
        except ThymaError:
            return False
        except Exception as error:
            log_failure(error)
            return False
        return True

    def _recently_active_agents(self) -> list[str]:
        since = time.monotonic() - _AGENT_ACTIVE_SECONDS
        for agent in [agent for agent, at in self.active_agents.copy().items() if at < since]:
            self.active_agents.pop(agent, None)
        return list(self.active_agents)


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
                watcher.active_agents[agent] = time.monotonic()
                thread = threading.Thread(
                    target=watcher.run, args=[self._idle_seconds], daemon=True
                )
                thread.start()
                self._running[key] = watcher, thread
            is_new = agent not in watcher.active_agents or target.server != watcher.target.server
            watcher.target, watcher.last_used = target, time.monotonic()
            watcher.active_agents[agent] = watcher.last_used
            watcher.verifier.watch(target.worktree)
            if is_new:
                watcher.wake.set()
        return watcher.server_state

    def sync_once_more(self) -> None:
        """`thyma down` stops the daemon before the server, so this leaves the copy up to date."""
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
