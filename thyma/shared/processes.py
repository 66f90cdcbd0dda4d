"""The command line of each server process, for both the local stack and containers."""

WEB = (
    *("uvicorn", "thyma_web.asgi:application", "--lifespan=off", "--timeout-graceful-shutdown=5"),
    # No access log, since a query string may hold a memory's text. Django handles proxy headers.
    *("--no-access-log", "--no-proxy-headers", "--no-server-header"),
)
# Django's checks would import every view and route, only to keep them in memory.
_CELERY = ("celery", "--app=thyma_web.celery", "--quiet", "--skip-checks")
WORKER = (
    # The solo pool, because a forking pool would double the memory use.
    *(*_CELERY, "worker", "--pool=solo"),
    *("--without-gossip", "--without-mingle", "--without-heartbeat"),
)
BEAT = (*_CELERY, "beat")
