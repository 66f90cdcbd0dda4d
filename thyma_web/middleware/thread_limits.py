"""ASGI middleware that keeps one project from taking all of a web process's threads.

Only Django can tell which project a request is for, so a view calls `claim_thread` as soon as it
knows. If the project is at its limit, the request is aborted before it has done anything. It then
waits here, with no thread and no database connection, and runs again when a thread is free. The
next request with the same token and path waits first, so that a busy server runs each only once.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

from django.conf import settings
from django.http import HttpRequest

from projects.errors import Refusal
from projects.outages import Busy
from thyma_web.asgi_types import Application, Message, Receive, Send
from thyma_web.middleware.long_polling import LONG_POLL_PATHS

_SCOPE_KEY = "thyma.thread_claim"
# Where `request.META` has the primary key of the request's project.
PROJECT_KEY = "thyma.project"
# Reads that are sent as POST. They must not queue behind writes.
_READ_PATHS = ("/context", "/recall", "/hooks/briefing", "/experience/mentions", "/files/pointers")

_semaphores: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
# The projects of requests that had to run again, by a hash of their token and path.
_known_projects: dict[int, int] = {}
_MAX_KNOWN = 10_000


def _semaphores_for(project_id: int, *, is_write: bool) -> list[asyncio.Semaphore]:
    """The semaphores to acquire, narrowest first, so that waiting blocks no other project."""
    threads = settings.WEB_THREADS
    limit = threads - max(1, threads // 3)
    sizes = {f"project {project_id}": limit}
    if is_write:
        # A project's writes take turns at its lock anyway, so more threads would only wait.
        sizes = {f"writes of {project_id}": threads // 3, **sizes, "all writes": limit}
    return [
        _semaphores.setdefault(name, asyncio.Semaphore(max(1, size)))
        for name, size in sizes.items()
    ]


class _Queued(Refusal):
    """Never sent: the request runs again. Django would log a 5xx status as an error."""


class _Claim:
    """The semaphores that one request holds. Its methods run in the event loop."""

    def __init__(self, scope: Message, held: AsyncExitStack) -> None:
        self.loop = asyncio.get_running_loop()
        self.is_granted = False
        self.has_waited = False
        self.project_id = 0
        self.semaphores: list[asyncio.Semaphore] = []
        self._held = held
        self._is_write = not (
            scope["method"] in ("GET", "HEAD") or scope["path"].endswith(_READ_PATHS)
        )

    @property
    def is_queued(self) -> bool:
        return bool(self.semaphores) and not (self.is_granted or self.has_waited)

    async def take_if_free(self, project_id: int) -> None:
        self.project_id = project_id
        self.semaphores = _semaphores_for(project_id, is_write=self._is_write)
        if not any(semaphore.locked() for semaphore in self.semaphores):
            await self._take()

    async def wait(self) -> None:
        self.has_waited = True
        with suppress(TimeoutError):
            async with asyncio.timeout(settings.WAIT_SECONDS):
                await self._take()

    async def _take(self) -> None:
        async with AsyncExitStack() as taken:
            for semaphore in self.semaphores:
                await taken.enter_async_context(semaphore)
            self._held.push_async_exit(taken.pop_all())
        self.is_granted = True


def _claim_of(request: HttpRequest) -> _Claim | None:
    claim: _Claim | None = request.META.get("asgi.scope", {}).get(_SCOPE_KEY)
    return claim


def will_run_again(request: HttpRequest) -> bool:
    claim = _claim_of(request)
    return claim is not None and claim.is_queued


def claim_thread(request: HttpRequest, project_id: int) -> None:
    """Call before the request changes anything, since a queued request runs again."""
    request.META[PROJECT_KEY] = project_id
    claim = _claim_of(request)
    if claim is None or claim.is_granted:
        return
    asyncio.run_coroutine_threadsafe(claim.take_if_free(project_id), claim.loop).result()
    if claim.is_queued:
        raise _Queued("Waiting for a thread.")
    if not claim.is_granted:
        raise Busy("Too many earlier requests are still running, so nothing was done. Try again.")


def thread_limit_middleware(django: Application) -> Application:
    async def serve(scope: Message, receive: Receive, send: Send) -> None:
        # Long polls have their own limit, in `LongPollingMiddleware`.
        if scope["type"] != "http" or scope["path"].endswith(LONG_POLL_PATHS):
            await django(scope, receive, send)
            return
        received: list[Message] = []

        async def receive_and_keep() -> Message:
            received.append(await receive())
            return received[-1]

        async def receive_again() -> Message:
            return received.pop(0) if received else await receive()

        async def send_unless_queued(message: Message) -> None:
            if not claim.is_queued:
                await send(message)

        async with AsyncExitStack() as held:
            claim = _Claim(scope, held)
            scope = scope | {_SCOPE_KEY: claim}
            token = dict(scope["headers"]).get(b"authorization")
            key = hash((token, scope["path"]))
            if token and key in _known_projects:
                await claim.take_if_free(_known_projects[key])
            else:
                await django(scope, receive_and_keep, send_unless_queued)
                if not claim.is_queued:
                    return
                if len(_known_projects) >= _MAX_KNOWN:
                    _known_projects.clear()
                _known_projects[key] = claim.project_id
            if claim.is_queued:
                await claim.wait()
            await django(scope, receive_again, send)

    return serve
