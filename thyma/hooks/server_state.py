"""What was last heard from a project's server, so that a hook need not ask it."""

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
# Long enough for a server that is back, and short enough to go unnoticed while it is not.
TIMEOUT_IN_OUTAGE_SECONDS = 0.3
_LISTENING_SECONDS = 1800


class Waiting(NamedTuple):
    """The IDs of an agent's unread messages and pending requests."""

    messages: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()

    @classmethod
    def of(cls, reply: dict[str, list[str]]) -> "Waiting":
        return cls(tuple(reply["messages"]), tuple(reply["requests"]))


def waiting_for(target: Target, agent: str) -> Waiting:
    api = connect_as_tool(target, agent, None, autostart=False)
    return Waiting.of(api.get(api.project_path("hooks", "waiting"), agent=agent))


class ServerState:
    def __init__(self) -> None:
        self.is_reachable = True
        self._waiting: dict[str, Waiting] = {}
        self._listened_at: dict[str, float] = {}

    def listen(self, agent: str) -> Waiting | None:
        """None until the server has been asked about this agent."""
        was_listening = time.monotonic() - self._listened_at.get(agent, 0) < _LISTENING_SECONDS
        self._listened_at[agent] = time.monotonic()
        return self._waiting.get(agent) if was_listening else None

    def listeners(self) -> list[str]:
        since = time.monotonic() - _LISTENING_SECONDS
        return [agent for agent, at in self._listened_at.copy().items() if at > since]

    def hear(self, agent: str, waiting: Waiting) -> None:
        self._waiting[agent] = waiting

    def in_time(
        self, ask: Callable[[], Result], if_late: Callable[[Result], object] = lambda _: None
    ) -> Result:
        """Raises Unreachable if the server takes too long. The request itself runs on."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(ask())
                self.is_reachable = True
            except Exception as error:
                outcome.set_exception(error)

        Thread(target=run, daemon=True).start()
        try:
            return outcome.result(
                TIMEOUT_SECONDS if self.is_reachable else TIMEOUT_IN_OUTAGE_SECONDS
            )
        except (TimeoutError, Unreachable):
            self.is_reachable = False
            outcome.add_done_callback(lambda done: done.exception() or if_late(done.result()))
            raise Unreachable("The server did not answer in time.") from None
