"""Django middleware that adds the Thyma-Version header to API responses."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from thyma import __version__


def version_header_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.path.startswith("/api/"):
            response["Thyma-Version"] = __version__
        return response

    return middleware
