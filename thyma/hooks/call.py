"""One firing of a hook, with all that its handlers may want to know."""

import threading
import time
from dataclasses import dataclass, field

from thyma.client.caller import connect_as_tool
from thyma.client.connection import Connection, Target
from thyma.client.records import key_of
from thyma.client.tool_session import ToolSession
from thyma.hooks.server_state import ServerState
from thyma.hosts.base import Host
from thyma.hosts.events import Event
from thyma.offline import spool


@dataclass
class LiveSession:
    """A session's record, and what is only ever kept in memory."""

    record: ToolSession
    lock: threading.Lock = field(default_factory=threading.Lock)
    # Text that came at a moment when the tool would not have shown it to the model.
    pending: list[str] = field(default_factory=list)
    # By a digest of the event: when it fired.
    recent: dict[int, float] = field(default_factory=dict)
    # The record's file as this process left it.
    stamp: tuple[int, ...] = ()
    command_started_ns: int = 0
    used_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class HookCall:
    host: Host
    event: Event
    target: Target
    live: LiveSession
    news: ServerState
    # The same event came a moment ago, so whatever it did must not be done again.
    is_echo: bool = False

    @property
    def session(self) -> ToolSession:
        return self.live.record

    def connect(self) -> Connection:
        return connect_as_tool(self.target, self.session.agent, self.session)

    def report(self, kind: str, **body: object) -> None:
        """Queue it for the server. Whatever is given must have been redacted."""
        spool.add(spool.new_entry(self.target, kind, body, by_tool=True))

    def once(self, text: str) -> list[str]:
        """The text, unless the agent has been told it and still remembers."""
        if not text or (digest := key_of(text)) in self.session.known:
            return []
        self.session.known.append(digest)
        return [text]
