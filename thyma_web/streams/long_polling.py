"""Streams and long polls that hold no thread and no database connection while they wait.

A view responds at once, and marks its response with `subscribe`. `LongPollingMiddleware` keeps the
connection open, waits for the mailbox to change, and runs the same request again. So every delivery
passes through Django's authentication, and a revoked token gets nothing more.
"""

import asyncio
import json
import signal
import threading
import time
from dataclasses import asdict, dataclass
from functools import partial
from types import FrameType
from typing import Any

from django.conf import settings
from django.http import HttpResponse

from thyma_web.middleware.chunked import Application, Message, Receive, Send
from thyma_web.streams.listener import Listener

HEADER = "thyma-parking"
# Path suffixes of the views that may subscribe.
PATHS = ("/inbox", "/inbox/stream", "/inbox/changes")
# Proxies cut a connection that stays silent.
HEARTBEAT_SECONDS = 20


@dataclass(frozen=True)
class Subscription:
    mailbox: int
    # Read before anything else, so that a change made meanwhile is noticed.
    version: int
    # A long poll's timeout. None means a stream, which stays open.
    seconds: float | None = None
    # Where a stream resumes, and whether it already has more to send.
    cursor: int = 0
    is_behind: bool = False


def subscribe(response: HttpResponse, parking: Subscription) -> HttpResponse:
    response[HEADER] = json.dumps(asdict(parking))
    return response


def event_stream(events: str, parking: Subscription) -> HttpResponse:
    response = HttpResponse(f"retry: 1000\n{events}", content_type="text/event-stream")
    response["Cache-Control"] = "no-store"
    response["X-Accel-Buffering"] = "no"
    return subscribe(response, parking)


class _Reply:
    """A buffered response."""

    def __init__(self) -> None:
        self.asked_at = time.monotonic()
        self.start: Message = {}
        self.body = b""
        self.parking: Subscription | None = None

    async def collect(self, message: Message) -> None:
        if message["type"] != "http.response.start":
            self.body += message.get("body", b"")
            return
        self.start = message | {"headers": _without(message, HEADER, "content-length")}
        if marked := dict(message["headers"]).get(HEADER.encode()):
            self.parking = Subscription(**json.loads(marked))

    async def send_to(self, send: Send) -> None:
        await send(self.start)
        await send({"type": "http.response.body", "body": self.body})


def _without(message: Message, *names: str) -> list[tuple[bytes, bytes]]:
    return [pair for pair in message["headers"] if pair[0].decode("latin-1") not in names]


async def _no_body() -> Message:
    return {"type": "http.request", "body": b""}


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class LongPollingMiddleware:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._doorbell = Listener()
        # However many connect or wake at once, half the threads stay free for other requests.
        self._turns = asyncio.Semaphore(max(1, settings.WEB_THREADS // 2))
        self._hears_signals = False

    async def serve(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not scope["path"].endswith(PATHS):
            return await self._application(scope, receive, send)
        reply = await self._ask(scope, receive)
        if reply.parking is None:
            return await reply.send_to(send)
        self._close_on_signals()
        seconds = reply.parking.seconds
        hold = self._stream if seconds is None else partial(self._poll, seconds=seconds)
        work = asyncio.create_task(hold(scope, reply, send))
        gone = asyncio.create_task(_disconnection(receive))
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()
            gone.cancel()

    async def _poll(self, scope: Message, reply: _Reply, send: Send, seconds: float) -> None:
        deadline = reply.asked_at + seconds
        while reply.parking and await self._changed(reply, deadline - time.monotonic()):
            reply = await self._ask(scope)
        await reply.send_to(send)

    async def _stream(self, scope: Message, reply: _Reply, send: Send) -> None:
        async def write(body: bytes) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": True})

        await send(reply.start)
        await write(reply.body)
        # An error ends the stream silently. The client gets the reason when it reconnects.
        while (parking := reply.parking) and not self._doorbell.is_closed:
            if parking.is_behind or await self._changed(reply, HEARTBEAT_SECONDS):
                cursor = (b"last-event-id", b"%d" % parking.cursor)
                headers = [*_without(scope, "last-event-id"), cursor]
                reply = await self._ask(scope | {"headers": headers})
                await write(reply.body if reply.parking else b"")
            else:
                await write(b":\n\n")
        await send({"type": "http.response.body", "body": b""})

    async def _changed(self, reply: _Reply, seconds: float) -> bool:
        parking, bell = reply.parking, self._doorbell
        if parking is None or seconds <= 0 or bell.is_closed:
            return False
        rang = await bell.wait(parking.mailbox, parking.version, reply.asked_at, seconds)
        return rang and not bell.is_closed

    async def _ask(self, scope: Message, receive: Receive = _no_body) -> _Reply:
        async def run() -> _Reply:
            async with self._turns:
                reply = _Reply()
                await self._application(scope, receive, reply.collect)
                return reply

        # Cancelling a request halfway would leave its thread with nobody to send to.
        return await asyncio.shield(run())

    def _close_on_signals(self) -> None:
        """End streams on shutdown: uvicorn gives no notice of it, and would wait for them."""
        if self._hears_signals or threading.current_thread() is not threading.main_thread():
            return
        self._hears_signals = True
        loop = asyncio.get_running_loop()

        def close(then: Any, number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(self._doorbell.close)
            then(number, frame)

        for number in (signal.SIGTERM, signal.SIGINT):
            if callable(handler := signal.getsignal(number)):
                signal.signal(number, partial(close, handler))


def with_parking(application: Application) -> Application:
    return LongPollingMiddleware(application).serve
