"""The liveness and readiness probes, and Prometheus metrics."""

import hmac
from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from memories import search
from projects.models import Project
from thyma import __version__
from thyma_web.operations import jobs
from thyma_web.operations.schema import read_schema

registry = CollectorRegistry()
request_seconds = Histogram(
    "thyma_request_seconds",
    "Time to answer a request, in this process",
    ["method", "route", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=registry,
)
_has_seen_current_schema = False


def healthz(request: HttpRequest) -> JsonResponse:
    """The liveness probe. It does not touch the database."""
    return JsonResponse({"status": "ok"})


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


registry.register(_DatabaseCollector())
ProcessCollector(registry=registry)


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        message = "Metrics are off. Set THYMA_METRICS_TOKEN on the server."
        return JsonResponse({"code": "metrics_off", "message": message}, status=404)
    sent = request.headers.get("Authorization", "")
    if not hmac.compare_digest(sent.encode(), f"Bearer {settings.METRICS_TOKEN}".encode()):
        message = "Send THYMA_METRICS_TOKEN as `Authorization: Bearer TOKEN`."
        error = {"code": "invalid_token", "message": message}
        return JsonResponse(error, status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")
