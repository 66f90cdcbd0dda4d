"""ASGI middleware that holds long polls and event streams open. See `streams.subscriptions`."""

import asyncio
import json
import signal
import threading
import time
from functools import partial
from types import FrameType
from typing import Any

from django.conf import settings

from thyma_web.asgi_types import Application, Message, Receive, Send
from thyma_web.streams.listener import Listener
from thyma_web.streams.subscriptions import HEADER, Subscription

# Path suffixes of the views that may subscribe.
LONG_POLL_PATHS = ("/inbox", "/inbox/stream", "/inbox/changes")
# Proxies cut a connection that stays silent.
HEARTBEAT_SECONDS = 20


class _BufferedResponse:
    def __init__(self) -> None:
        self.started_at = time.monotonic()
        self.start: Message = {}
        self.body = b""
        self.subscription: Subscription | None = None

    async def collect(self, message: Message) -> None:
        if message["type"] != "http.response.start":
            self.body += message.get("body", b"")
            return
        self.start = message | {"headers": _without(message, HEADER, "content-length")}
        if header := dict(message["headers"]).get(HEADER.encode()):
            self.subscription = Subscription(**json.loads(header))

    async def send_to(self, send: Send) -> None:
        await send(self.start)
        await send({"type": "http.response.body", "body": self.body})


def _without(message: Message, *names: str) -> list[tuple[bytes, bytes]]:
    return [pair for pair in message["headers"] if pair[0].decode("latin-1") not in names]


async def _no_body() -> Message:
    return {"type": "http.request", "body": b""}


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class LongPollingMiddleware:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._listener = Listener()
        # However many connect or wake at once, half the threads stay free for other requests.
        self._thread_limit = asyncio.Semaphore(max(1, settings.WEB_THREADS // 2))
        self._handles_signals = False

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not scope["path"].endswith(LONG_POLL_PATHS):
            return await self._application(scope, receive, send)
        reply = await self._run_request(scope, receive)
        if reply.subscription is None:
            return await reply.send_to(send)
        self._close_on_signals()
        seconds = reply.subscription.seconds
        hold = self._stream if seconds is None else partial(self._poll, seconds=seconds)
        work = asyncio.create_task(hold(scope, reply, send))
        disconnected = asyncio.create_task(_wait_for_disconnect(receive))
        try:
            await asyncio.wait([work, disconnected], return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()
            disconnected.cancel()

    async def _poll(
        self, scope: Message, reply: _BufferedResponse, send: Send, seconds: float
    ) -> None:
        deadline = reply.started_at + seconds
        while reply.subscription and await self._wait_for_change(
            reply, deadline - time.monotonic()
        ):
            reply = await self._run_request(scope)
        await reply.send_to(send)

    async def _stream(self, scope: Message, reply: _BufferedResponse, send: Send) -> None:
        async def write(body: bytes) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": True})

        await send(reply.start)
        await write(reply.body)
        # An error ends the stream silently. The client gets the reason when it reconnects.
        while (subscription := reply.subscription) and not self._listener.is_closed:
            if subscription.is_behind or await self._wait_for_change(reply, HEARTBEAT_SECONDS):
                cursor = (b"last-event-id", b"%d" % subscription.cursor)
                headers = [*_without(scope, "last-event-id"), cursor]
                reply = await self._run_request(scope | {"headers": headers})
                await write(reply.body if reply.subscription else b"")
            else:
                await write(b":\n\n")
        await send({"type": "http.response.body", "body": b""})

    async def _wait_for_change(self, reply: _BufferedResponse, seconds: float) -> bool:
        subscription, listener = reply.subscription, self._listener
        if subscription is None or seconds <= 0 or listener.is_closed:
            return False
        notified = await listener.wait(
            subscription.mailbox, subscription.version, reply.started_at, seconds
        )
        return notified and not listener.is_closed

    async def _run_request(self, scope: Message, receive: Receive = _no_body) -> _BufferedResponse:
        async def run() -> _BufferedResponse:
            async with self._thread_limit:
                reply = _BufferedResponse()
                await self._application(scope, receive, reply.collect)
                return reply

        # Cancelling a request halfway would leave its thread with nobody to send to.
        return await asyncio.shield(run())

    def _close_on_signals(self) -> None:
        """End streams on shutdown: uvicorn gives no notice of it, and would wait for them."""
        if self._handles_signals or threading.current_thread() is not threading.main_thread():
            return
        self._handles_signals = True
        loop = asyncio.get_running_loop()

        def close(previous_handler: Any, number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(self._listener.close)
            previous_handler(number, frame)

        for number in (signal.SIGTERM, signal.SIGINT):
            if callable(handler := signal.getsignal(number)):
                signal.signal(number, partial(close, handler))
