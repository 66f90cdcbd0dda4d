"""The module and arguments of each server process, in the local stack and in a container alike."""

WEB = (
    *("uvicorn", "thyma_web.asgi:application", "--lifespan=off", "--timeout-graceful-shutdown=5"),
    # Query strings may hold a memory's text, and Django counts the proxies itself.
    *("--no-access-log", "--no-proxy-headers", "--no-server-header"),
)
# Django's checks would import every view and route, only to keep them in memory.
_CELERY = ("celery", "--app=thyma_web.celery", "--quiet", "--skip-checks")
WORKER = (
    # One process and no chatter between workers: a forking pool would double the memory.
    *(*_CELERY, "worker", "--pool=solo"),
    *("--without-gossip", "--without-mingle", "--without-heartbeat"),
)
BEAT = (*_CELERY, "beat")
