"""One call of a hook, with everything that its handlers need."""

import os
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from thyma.client.caller import connect_as_tool
from thyma.client.connection import Connection, Target
from thyma.client.records import short_digest
from thyma.client.tool_session import ToolSession
from thyma.hooks.server_state import ServerState
from thyma.hosts.base import Host
from thyma.hosts.events import Event
from thyma.offline import spool


@dataclass
class LiveSession:
    """A session's stored record, plus state that is kept only in memory."""

    record: ToolSession
    lock: threading.Lock = field(default_factory=threading.Lock)
    # Text held back until a moment at which the tool shows hook output to the model.
    pending: list[str] = field(default_factory=list)
    # When each recent event fired, by its digest.
    recent: dict[int, float] = field(default_factory=dict)
    # The stamp of the record's file when this process last wrote it.
    stamp: tuple[int, ...] = ()
    # The tasks given to subagents. A dictionary, as a hook that is installed twice fires twice.
    tasks: dict[str, None] = field(default_factory=dict)
    command_started_ns: int = 0
    used_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class HookCall:
    host: Host
    event: Event
    target: Target
    live: LiveSession
    server_state: ServerState
    # The same event has just been handled, so its side effects must not be repeated.
    is_duplicate: bool = False

    @property
    def session(self) -> ToolSession:
        return self.live.record

    @property
    def is_subagent(self) -> bool:
        return self.event.is_subagent or self.session.is_subagent

    @cached_property
    def command_folder(self) -> Path:
        """Where the command or edit runs, which may be outside the project."""
        folder = Path(self.event.folder or self.target.folder, self.event.command_folder)
        return Path(os.path.realpath(folder))

    def connect(self) -> Connection:
        return connect_as_tool(self.target, self.session.agent, self.session)

    def report(self, kind: str, **body: object) -> None:
        """Queue a report for the server. The caller must redact `body`."""
        spool.add(spool.new_entry(self.target, kind, body, by_tool=True))

    def report_in_session(self, kind: str, **body: object) -> str:
        """Queue a report of what this session's agent was told, and return the report's ID."""
        agent, key = self.session.agent, self.session.key
        body |= {"agent": agent}
        entry = spool.new_entry(self.target, kind, body, by_tool=True, agent=agent, session=key)
        spool.add(entry)
        return entry.id

    def if_unseen(self, text: str) -> list[str]:
        """Return [text] and mark it as seen, or [] if it is already in the agent's context."""
        if not text or (digest := short_digest(text)) in self.session.known:
            return []
        self.session.known.append(digest)
        return [text]
