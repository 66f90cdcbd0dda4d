"""Django middleware that logs each request and records its duration for Prometheus."""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from thyma_web.middleware.thread_limits import will_run_again
from thyma_web.operations.monitoring import request_seconds

logger = logging.getLogger("thyma.requests")

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_PROBES = {"/healthz", "/readyz", "/metrics"}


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
            request_seconds.labels(method, route, response.status_code).observe(seconds)
            fields = {"method": method, "route": route, "status": response.status_code}
            fields["milliseconds"] = round(seconds * 1000, 1)
            logger.info("%s %s %s %s ms", *fields.values(), extra={"fields": fields})
        return response

    return middleware
