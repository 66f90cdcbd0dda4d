"""The sync and async clients, which differ only in how they send and wait.

Both are given their transport, so that they ignore the proxy variables, as the CLI does. Neither
follows redirects. The token therefore goes only to the configured server.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2

from thyma_client import commands
from thyma_client.calls import Attempts, Call
from thyma_client.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


def _sync(
    command: Callable[Concatenate[Settings, P], Call[T]],
) -> Callable[Concatenate["Thyma", P], T]:
    @wraps(command)
    def method(self: "Thyma", /, *args: P.args, **kwargs: P.kwargs) -> T:
        attempts = Attempts(self, command(self, *args, **kwargs))
        while True:
            outcome = self._send(attempts.request())
            if (delay := attempts.retry_delay(outcome)) is None:
                return attempts.result(outcome)
            time.sleep(delay)

    return method


def _async(
    command: Callable[Concatenate[Settings, P], Call[T]],
) -> Callable[Concatenate["AsyncThyma", P], Coroutine[Any, Any, T]]:
    @wraps(command)
    async def method(self: "AsyncThyma", /, *args: P.args, **kwargs: P.kwargs) -> T:
        attempts = Attempts(self, command(self, *args, **kwargs))
        while True:
            outcome = await self._send(attempts.request())
            if (delay := attempts.retry_delay(outcome)) is None:
                return attempts.result(outcome)
            await asyncio.sleep(delay)

    return method


class Thyma(Settings):
    """One agent's access to a project. Make one, and share it between threads."""

    learn = _sync(commands.learn)
    observe = _sync(commands.observe)
    practice = _sync(commands.practice)
    note = _sync(commands.note)
    edit = _sync(commands.edit)
    context = _sync(commands.context)
    recall = _sync(commands.recall)
    open = _sync(commands.open)
    memories = _sync(commands.memories)
    export = _sync(commands.export)
    feedback = _sync(commands.feedback)
    delete = _sync(commands.delete)
    forget = _sync(commands.forget)
    restore = _sync(commands.restore)
    undo = _sync(commands.undo)
    purge = _sync(commands.purge)
    erase = _sync(commands.erase)
    request = _sync(commands.request)

    @cached_property
    def _http(self) -> httpx2.Client:
        return httpx2.Client(transport=httpx2.HTTPTransport())

    def _send(self, request: httpx2.Request) -> httpx2.Response | httpx2.RequestError:
        try:
            return self._http.send(request)
        except httpx2.RequestError as error:
            return error

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncThyma(Settings):
    """`Thyma` for asyncio. Make one, and share it between tasks."""

    learn = _async(commands.learn)
    observe = _async(commands.observe)
    practice = _async(commands.practice)
    note = _async(commands.note)
    edit = _async(commands.edit)
    context = _async(commands.context)
    recall = _async(commands.recall)
    open = _async(commands.open)
    memories = _async(commands.memories)
    export = _async(commands.export)
    feedback = _async(commands.feedback)
    delete = _async(commands.delete)
    forget = _async(commands.forget)
    restore = _async(commands.restore)
    undo = _async(commands.undo)
    purge = _async(commands.purge)
    erase = _async(commands.erase)
    request = _async(commands.request)

    @cached_property
    def _by_loop(self) -> dict[asyncio.AbstractEventLoop, httpx2.AsyncClient]:
        # A connection works only in the loop that opened it, and each `asyncio.run` has its own.
        return {}

    async def _send(self, request: httpx2.Request) -> httpx2.Response | httpx2.RequestError:
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for closed in [other for other in list(self._by_loop) if other.is_closed()]:
                self._by_loop.pop(closed, None)
            self._by_loop[loop] = httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport())
        try:
            return await self._by_loop[loop].send(request)
        except httpx2.RequestError as error:
            return error

    async def aclose(self) -> None:
        """Close the connections of the running event loop."""
        if http := self._by_loop.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
