"""The supervisor's long-running children: restarting those that exit, and stopping all in order."""

import time
from dataclasses import dataclass
from typing import Self

from thyma.stack import logs
from thyma.stack.child import Child, Command
from thyma.stack.state import Process

MAX_BACKOFF_SECONDS = 30
STORES = {"postgres", "redis"}


@dataclass
class _Member:
    child: Child
    restarts: int = 0
    backoff: float = 0
    restart_at: float | None = None


class ProcessGroup:
    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._members: dict[str, _Member] = {}

    def start(self, command: Command) -> Child:
        child = Child(command, self._lock)
        self._members[command.name] = _Member(child)
        return child

    def restart_exited(self) -> None:
        for member in self._members.values():
            if member.restart_at is None and not member.child.is_alive():
                member.child.stop()
                self._schedule(member, member.child.describe_exit())
            if member.restart_at is not None and time.monotonic() >= member.restart_at:
                self._restart(member)

    def _schedule(self, member: _Member, cause: str) -> None:
        now = time.monotonic()
        # Back off exponentially, but never give up: the cause may be temporary.
        if member.restart_at is None and now - member.child.started_at > MAX_BACKOFF_SECONDS:
            member.backoff = 0
        member.restart_at = now + member.backoff
        member.backoff = min(max(member.backoff * 2, 0.5), MAX_BACKOFF_SECONDS)
        command = member.child.command
        logs.report(
            f"{time.strftime('%F %T')} {command.name} ended ({cause}) and will be restarted. "
            f"Its log is {command.log}"
        )

    def _restart(self, member: _Member) -> None:
        try:
            member.child = Child(member.child.command, self._lock)
        except OSError as error:
            self._schedule(member, str(error))
        else:
            member.restart_at = None
            member.restarts += 1

    def describe(self) -> list[Process]:
        return [
            Process(name, m.child.pid, m.child.group, m.restart_at is None, m.restarts)
            for name, m in self._members.items()
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Postgres and Redis stop last, so that requests in progress can still commit.
        for names in (self._members.keys() - STORES, self._members.keys() & STORES):
            children = [self._members[name].child for name in names]
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.stop()
