"""Every error is JSON with a stable `code` and a `message` that says what to do."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from projects.errors import Invalid, Refusal, TooLarge
from thyma.shared.text.limits import REQUEST_BYTES, describe_size
from thyma_web.api.unknown_fields import describe_unknown
from thyma_web.database_errors import explain_database_error

# pydantic's error types for an unknown field in a model and in a dataclass.
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")


def error_response(status: int, code: str, message: str, **details: Any) -> JsonResponse:
    response = JsonResponse({"code": code, "message": message, **details}, status=status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if "retry_after" in details:
        response["Retry-After"] = details["retry_after"]
    return response


def _as_refusal(request: HttpRequest, error: BaseException | None) -> Refusal | None:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Error):
        return explain_database_error(request, error)
    if isinstance(error, HttpError):
        return _as_refusal(request, error.__cause__) or Refusal(error.message)
    if isinstance(error, RequestDataTooBig):
        return TooLarge(
            f"The request is over the limit of {describe_size(REQUEST_BYTES)}. Split it.",
            limit=REQUEST_BYTES,
        )
    if isinstance(error, ValidationError):
        # A misspelt name also shows as a missing field, so it is named first.
        problems = sorted(error.errors, key=lambda problem: problem["type"] not in _UNKNOWN_FIELD)
        return Invalid("; ".join(map(_describe, problems[:5])))
    return None


def _dotted(location: Sequence[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).lstrip(".")


def _describe(problem: dict[str, Any]) -> str:
    # Skip the source (body, query or path) and, for a body, the view's parameter name.
    location = problem["loc"][2 if problem["loc"][0] == "body" else 1 :]
    if problem["type"] in _UNKNOWN_FIELD:
        return describe_unknown(str(location[-1]), _dotted(location[:-1]) or "this body")
    field = _dotted(location)
    if problem["type"] == "missing" and not field:
        return "The body is missing. Send a JSON object, even an empty one: {}"
    return f"{field or 'JSON body'}: {problem['msg'].removeprefix('Value error, ')}"


def _respond(request: HttpRequest, error: Any) -> HttpResponse:
    if refusal := _as_refusal(request, error):
        return error_response(refusal.status, refusal.code, refusal.message, **refusal.details)
    raise error


def add_error_handlers(api: NinjaAPI) -> None:
    for kind in (Exception, HttpError, ValidationError):
        api.add_exception_handler(kind, _respond)
