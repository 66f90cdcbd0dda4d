"""What an operator watches: readiness, Prometheus metrics, and a log line for each request."""

import hmac
import logging
import time
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from memories import search
from projects.models import Project
from thyma import __version__
from thyma_web.middleware.thread_limits import will_run_again
from thyma_web.operations import jobs
from thyma_web.operations.schema import read_schema

logger = logging.getLogger("thyma.requests")

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_PROBES = {"/healthz", "/readyz", "/metrics"}
_registry = CollectorRegistry()
_seconds = Histogram(
    "thyma_request_seconds",
    "Time to answer a request, in this process",
    ["method", "route", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=_registry,
)
_has_seen_current_schema = False


def request_metrics_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Time and log each request by its route pattern, since a path may hold a secret or a name."""

    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - started
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        method = request.method if request.method in _METHODS else "other"
        if route not in _PROBES and not will_run_again(request):
            _seconds.labels(method, route, response.status_code).observe(seconds)
            fields = {"method": method, "route": route, "status": response.status_code}
            fields["milliseconds"] = round(seconds * 1000, 1)
            logger.info("%s %s %s %s ms", *fields.values(), extra={"fields": fields})
        return response

    return middleware


def readyz(request: HttpRequest) -> JsonResponse:
    """The readiness probe. It does not check Redis, which no request needs."""
    global _has_seen_current_schema
    try:
        connection.ensure_connection()
        _has_seen_current_schema = _has_seen_current_schema or not read_schema().is_behind
    except Error:
        return JsonResponse({"status": "database_unavailable"}, status=503)
    if not _has_seen_current_schema:
        return JsonResponse({"status": "migrations_pending"}, status=503)
    return JsonResponse({"status": "ok"})


class _DatabaseCollector(Collector):
    """Metrics that are read from the database at each scrape."""

    def collect(self) -> Iterator[Metric]:
        release = GaugeMetricFamily("thyma_info", "This process's release", labels=["version"])
        release.add_metric([__version__], 1)
        yield release
        try:
            stored = list(self._stored())
        except Error:
            stored = []
        yield GaugeMetricFamily("thyma_database_up", "Whether Postgres answers", bool(stored))
        yield from stored

    def _stored(self) -> Iterator[Metric]:
        projects = list(Project.objects.values_list("pk", flat=True))
        yield GaugeMetricFamily("thyma_projects", "Projects", len(projects))
        waiting = search.status(projects).pending
        yield GaugeMetricFamily("thyma_embeddings_pending", "Memories not yet embedded", waiting)
        finished = GaugeMetricFamily(
            "thyma_job_finished_timestamp_seconds", "When a job's last run ended", labels=["job"]
        )
        failed = GaugeMetricFamily("thyma_job_failed", "Whether that run failed", labels=["job"])
        for record in (job.record for job in jobs.all_jobs()):
            name = [record.task.rpartition(".")[2]]
            finished.add_metric(name, record.finished_at.timestamp() if record.finished_at else 0)
            failed.add_metric(name, bool(record.error))
        yield from (finished, failed)


_registry.register(_DatabaseCollector())
ProcessCollector(registry=_registry)


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        message = "Metrics are off. Set THYMA_METRICS_TOKEN on the server."
        return JsonResponse({"code": "metrics_off", "message": message}, status=404)
    sent = request.headers.get("Authorization", "")
    if not hmac.compare_digest(sent.encode(), f"Bearer {settings.METRICS_TOKEN}".encode()):
        message = "Send THYMA_METRICS_TOKEN as `Authorization: Bearer TOKEN`."
        error = {"code": "invalid_token", "message": message}
        return JsonResponse(error, status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(_registry), "text/plain; version=0.0.4; charset=utf-8")
