"""Failures that the CLI reports as one short message and an exit code."""


class ThymaError(Exception):
    """An expected failure. Its message names the cause and the fix."""

    exit_code = 1
    code = "failed"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class Unreachable(ThymaError):
    exit_code = 3
    code = "unreachable"
