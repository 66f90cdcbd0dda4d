"""What a call can raise."""


class ThymaError(Exception):
    """`code` is stable, and listed in the API's documentation. The message may change."""

    def __init__(self, message: str, code: str = "error") -> None:
        super().__init__(message)
        self.code = code


class ConfigurationError(ThymaError):
    """A setting is missing or malformed. Nothing was sent."""


class Unavailable(ThymaError):
    """The server gave no usable answer. A write may or may not have been stored."""


class Refused(ThymaError):
    """The server refused the request, and changed nothing."""


class Unauthenticated(Refused):
    """The token is unknown, revoked or expired."""


class ProRequired(Refused):
    """The project's plan does not allow this."""


class Forbidden(Refused):
    """The token or the `user_id` does not allow this."""


class NotFound(Refused):
    """It does not exist, or is not the caller's to see."""


class Conflict(Refused):
    """The memory is not in the state that the request assumes."""


class Invalid(Refused):
    """An argument is malformed or too large."""


class Throttled(Refused):
    """There were too many requests, such as with a bad token."""


BY_STATUS: dict[int, type[ThymaError]] = {
    400: Invalid,
    401: Unauthenticated,
    402: ProRequired,
    403: Forbidden,
    404: NotFound,
    408: Unavailable,
    409: Conflict,
    413: Invalid,
    422: Invalid,
    429: Throttled,
}
