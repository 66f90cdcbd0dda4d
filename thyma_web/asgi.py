"""The server's entry point: `uvicorn thyma_web.asgi:application`."""

import gc
import os
import threading
from importlib import import_module
from typing import Any, cast

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

from thyma_web.asgi_types import Message, Receive, Send
from thyma_web.middleware.long_polling import LongPollingMiddleware
from thyma_web.middleware.mcp import mcp_middleware
from thyma_web.middleware.slow_clients import download_middleware, upload_middleware
from thyma_web.middleware.thread_limits import thread_limit_middleware

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "thyma_web.settings")

if not settings.HAS_SECRET_KEY:
    raise ImproperlyConfigured("Set THYMA_SECRET_KEY, or start the server with `thyma up`.")

# Django's WSGI handler on a thread pool serves about four times as many requests as its ASGI one.
_wsgi = cast(Any, get_wsgi_application())
_threads = cast(Any, WSGIMiddleware(_wsgi, workers=settings.WEB_THREADS))
_django = download_middleware(thread_limit_middleware(_threads))
_requests = upload_middleware(mcp_middleware(LongPollingMiddleware(_django)))
# /healthz has its own thread, so it answers even if all the others wait for the database.
_health = upload_middleware(cast(Any, WSGIMiddleware(_wsgi, workers=1)))


def _fetch_model() -> None:
    from memories.search import backfill  # It needs the apps to be loaded.

    backfill.keep_fetching_model()


threading.Thread(target=_fetch_model, daemon=True).start()
# A full collection would otherwise walk all that has been imported, and stall every request.
import_module(settings.ROOT_URLCONF)
gc.freeze()


async def application(scope: Message, receive: Receive, send: Send) -> None:
    is_probe = scope.get("path") == "/healthz" and scope.get("method") in ("GET", "HEAD")
    await (_health if is_probe else _requests)(scope, receive, send)
