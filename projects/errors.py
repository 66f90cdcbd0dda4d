"""Errors that are shown to the caller. The code is stable; the message says what to do."""

from typing import Any


class Refusal(Exception):
    """Base class of errors that are shown to the caller.

    API clients get `message` followed by `advice`, which may name a CLI command. The dashboard
    shows `message` followed by `on_page`.
    """

    status = 400
    code = "bad_request"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        advice: str = "",
        on_page: str = "",
        **details: Any,
    ) -> None:
        self.message = f"{message} {advice}".rstrip()
        self.page_message = f"{message} {on_page}".rstrip()
        super().__init__(self.message)
        self.code = code or self.code
        self.details = details


class Unauthenticated(Refusal):
    status = 401
    code = "invalid_token"


class ProRequired(Refusal):
    status = 402
    code = "pro_required"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Invalid(Refusal):
    status = 422
    code = "invalid"


class Throttled(Refusal):
    status = 429
    code = "throttled"
