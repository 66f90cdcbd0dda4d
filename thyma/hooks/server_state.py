"""The last known state of a project's server, cached so that hooks rarely have to ask it."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import NamedTuple, TypeVar

from thyma.client.caller import connect_as_tool
from thyma.client.connection import Target
from thyma.shared.errors import Unreachable

Result = TypeVar("Result")

TIMEOUT_SECONDS = 2.0
# Long enough for a server that has recovered, and short enough to go unnoticed during an outage.
TIMEOUT_IN_OUTAGE_SECONDS = 0.3
_WATCH_SECONDS = 1800


class PendingMail(NamedTuple):
    """The IDs of an agent's unread messages and pending requests."""

    messages: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()

    @classmethod
    def of(cls, reply: dict[str, list[str]]) -> "PendingMail":
        return cls(tuple(reply["messages"]), tuple(reply["requests"]))


def fetch_pending_mail(target: Target, agent: str) -> PendingMail:
    api = connect_as_tool(target, agent, None, autostart=False)
    return PendingMail.of(api.get(api.project_path("hooks", "waiting"), agent=agent))


class ServerState:
    def __init__(self) -> None:
        self.is_reachable = True
        self._pending_mail: dict[str, PendingMail] = {}
        self._watched_at: dict[str, float] = {}

    def watch_mail(self, agent: str) -> PendingMail | None:
        """Have the daemon poll this agent's mail. Return the cached mail, or None if unknown."""
        was_watched = time.monotonic() - self._watched_at.get(agent, 0) < _WATCH_SECONDS
        self._watched_at[agent] = time.monotonic()
        return self._pending_mail.get(agent) if was_watched else None

    def watched_agents(self) -> list[str]:
        since = time.monotonic() - _WATCH_SECONDS
        return [agent for agent, at in self._watched_at.copy().items() if at > since]

    def set_pending_mail(self, agent: str, mail: PendingMail) -> None:
        self._pending_mail[agent] = mail

    def with_timeout(
        self, request: Callable[[], Result], if_late: Callable[[Result], object] = lambda _: None
    ) -> Result:
        """Run `request`, and raise Unreachable if it takes too long.

        The request then continues in the background, and `if_late` receives its result.
        """
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(request())
                self.is_reachable = True
            except Exception as error:
                future.set_exception(error)

        Thread(target=run, daemon=True).start()
        try:
            return future.result(
                TIMEOUT_SECONDS if self.is_reachable else TIMEOUT_IN_OUTAGE_SECONDS
            )
        except (TimeoutError, Unreachable):
            self.is_reachable = False
            future.add_done_callback(lambda done: done.exception() or if_late(done.result()))
            raise Unreachable("The server did not answer in time.") from None
