"""Django middleware that gives the API JSON errors even where no route ran."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse

from thyma_web.api.errors import error_response

_ERRORS_BY_STATUS = {
    400: ("bad_request", "Bad request. Is this host name in THYMA_ALLOWED_HOSTS?"),
    404: ("no_such_route", "No such route. /api/v1/openapi.json lists them."),
    405: ("method_not_allowed", "This route takes another method; see the Allow header."),
    500: ("server_error", "The server failed; its log has the cause. Retrying is safe."),
}


def json_errors_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Replace the HTML error pages that Django itself generates under /api/ with JSON."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if (
            response.status_code not in _ERRORS_BY_STATUS
            or not request.path.startswith("/api/")
            or isinstance(response, JsonResponse)
        ):
            return response
        replacement = error_response(response.status_code, *_ERRORS_BY_STATUS[response.status_code])
        if "Allow" in response:
            replacement["Allow"] = response["Allow"]
        return replacement

    return middleware
