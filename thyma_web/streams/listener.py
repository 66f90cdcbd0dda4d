"""Postgres LISTEN for mailbox changes, on one connection per web process."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from django.db import connections

logger = logging.getLogger(__name__)

# How often versions are also polled, in case notifications are lost, as they are behind PgBouncer.
POLL_SECONDS = 2.0
RETRY_SECONDS = 0.5
# A notification is kept this long, for requests that were still running when it arrived.
RETENTION_SECONDS = 30.0


@dataclass(eq=False)
class _Waiter:
    version: int
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Listener:
    """Connects on first use and disconnects when idle. All methods run in the event loop."""

    def __init__(self) -> None:
        self.is_closed = False
        self._waiters: defaultdict[int, set[_Waiter]] = defaultdict(set)
        self._notified_at: dict[int, float] = {}
        self._last_wait_at = 0.0
        self._task: asyncio.Task[None] | None = None

    async def wait(self, mailbox: int, version: int, since: float, seconds: float) -> bool:
        """Wait up to `seconds`, and return whether the mailbox may have changed.

        `version` must have been read after the monotonic time `since`.
        """
        if self._notified_at.get(mailbox, 0) >= since:
            return True
        waiter = _Waiter(version)
        self._waiters[mailbox].add(waiter)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._listen())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(waiter.woken.wait(), seconds)
            return waiter.woken.is_set()
        finally:
            self._last_wait_at = time.monotonic()
            self._waiters[mailbox].discard(waiter)
            if not self._waiters[mailbox]:
                del self._waiters[mailbox]

    def close(self) -> None:
        self.is_closed = True
        for mailbox in self._waiters:
            self._wake(mailbox)

    def _wake(self, mailbox: int) -> None:
        self._notified_at[mailbox] = time.monotonic()
        for waiter in self._waiters.get(mailbox, ()):
            waiter.woken.set()

    def _is_needed(self) -> bool:
        return bool(self._waiters) or time.monotonic() - self._last_wait_at < RETENTION_SECONDS

    async def _listen(self) -> None:
        # `asgi` imports this module before Django is set up, when models cannot be imported yet.
        from inbox.delivery import CHANNEL

        was_failing = False
        while self._is_needed():
            try:
                async with await _connect() as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    was_failing = False
                    while self._is_needed():
                        await self._poll_versions(connection)
                        async for notification in connection.notifies(timeout=POLL_SECONDS):
                            self._wake(int(notification.payload))
            except psycopg.Error as error:
                if not was_failing:
                    logger.warning("Live updates wait for the database: %s", error)
                was_failing = True
                await asyncio.sleep(RETRY_SECONDS)

    async def _poll_versions(self, connection: psycopg.AsyncConnection) -> None:
        recent = time.monotonic() - RETENTION_SECONDS
        self._notified_at = {
            key: moment for key, moment in self._notified_at.items() if moment > recent
        }
        query = "SELECT id, version FROM inbox_mailbox WHERE id = ANY(%s)"
        cursor = await connection.execute(query, [list(self._waiters)])
        for mailbox, version in await cursor.fetchall():
            for waiter in self._waiters.get(mailbox, ()):
                if waiter.version != version:
                    waiter.woken.set()


async def _connect() -> psycopg.AsyncConnection:
    parameters = connections["default"].get_connection_params()
    # These two are Django's own, and are not asynchronous.
    del parameters["cursor_factory"], parameters["context"]
    # Keepalives end a connection whose server vanished without closing it.
    defaults: dict[str, Any] = {
        "application_name": "thyma listener",
        "keepalives_idle": 10,
        "tcp_user_timeout": 10_000,
    }
    return await psycopg.AsyncConnection.connect(autocommit=True, **defaults | parameters)
