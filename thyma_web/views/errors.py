"""Error responses: a page, or for htmx requests, plain text that is shown as a toast."""

from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import is_valid_path

from projects.errors import Refusal
from thyma.shared.text.limits import REQUEST_BYTES, describe_size

_TITLES = {402: "This needs Pro", 403: "Not allowed", 404: "Not found", 500: "Something broke"}


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def show_error(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if is_htmx(request):
        return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
    # Without the request's context, whose user is read from a database that may be down.
    title = _TITLES.get(status, HTTPStatus(status).phrase.capitalize())
    context = {"title": title, "message": message, "theme": request.COOKIES.get("thyma_theme")}
    return HttpResponse(render_to_string("layout/error.html", context), status=status)


def refusal_response(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    # To htmx, 422 means a form to swap in.
    return show_error(
        request, 400 if refusal.status == 422 else refusal.status, refusal.page_message
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return show_error(
            request, 413, f"That is over the limit of {describe_size(REQUEST_BYTES)}."
        )
    return show_error(request, 400, "Bad request. Is this host name in THYMA_ALLOWED_HOSTS?")


def _toggle_trailing_slash(path: str) -> str:
    return path[:-1] if path.endswith("/") else f"{path}/"


def page_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    is_stray = request.method == "GET" and not request.resolver_match
    if is_stray and is_valid_path(_toggle_trailing_slash(request.path_info)):
        path, mark, query = request.get_full_path().partition("?")
        return redirect(_toggle_trailing_slash(path) + mark + query)
    return show_error(request, 404, "There is no page at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return show_error(request, 500, "The server failed; its log has the cause.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return show_error(
        request,
        403,
        "That form was out of date or came from another site, so nothing was done. Reload the "
        "page and try again. If this repeats, check THYMA_PUBLIC_URL and that cookies are allowed.",
    )
