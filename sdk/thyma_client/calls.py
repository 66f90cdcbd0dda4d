"""A call to the API: its request, its retries and its result. Nothing here does I/O."""

import json
import random
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

import httpx2
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from thyma_client.errors import BY_STATUS, Refused, ThymaError, Unavailable
from thyma_client.settings import Settings, segment

T = TypeVar("T")

CONNECT_SECONDS = 3
FIRST_DELAY = 0.25
MAX_DELAY = 4
# A 500 or a full disk would only happen again.
RETRIED_STATUSES = (408, 502, 503, 504)

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def json_as(kind: type[T]) -> Callable[[bytes], T]:
    return _adapter(kind).validate_json


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    # Relative to the project.
    path: str
    parse: Callable[[bytes], T]
    body: Mapping[str, Any] | None = None
    query: Mapping[str, Any] = field(default_factory=dict)


def without_none(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


class Attempts(Generic[T]):
    """The attempts at one call. All send the same idempotency key, so a write happens once."""

    def __init__(self, settings: Settings, call: Call[T]) -> None:
        self._settings = settings
        self._call = call
        self._deadline = time.monotonic() + settings.timeout
        self._retries = 0
        self._headers = settings._headers | {
            "Content-Type": "application/json",
            "Idempotency-Key": uuid.uuid4().hex,
        }
        self._content = None if call.body is None else _encode(call.body)

    def request(self) -> httpx2.Request:
        settings, call = self._settings, self._call
        left = max(self._deadline - time.monotonic(), 0.001)
        timeout = httpx2.Timeout(left, connect=min(left, CONNECT_SECONDS))
        return httpx2.Request(
            call.method,
            f"{settings.url}/api/v1/projects/{segment(settings.project)}/{call.path}",
            params=without_none(**call.query) or None,
            headers=self._headers,
            content=self._content,
            extensions={"timeout": timeout.as_dict()},
        )

    def retry_delay(self, outcome: httpx2.Response | httpx2.RequestError) -> float | None:
        """The seconds to wait before the next attempt, or None if this outcome is final."""
        if isinstance(outcome, httpx2.Response) and outcome.status_code not in RETRIED_STATUSES:
            return None
        # Random, so that clients that failed together do not all return together.
        delay = min(FIRST_DELAY * 2.0**self._retries, MAX_DELAY) * random.uniform(1, 2)
        self._retries += 1
        if self._retries > self._settings.retries or time.monotonic() + delay >= self._deadline:
            return None
        return delay

    def result(self, outcome: httpx2.Response | httpx2.RequestError) -> T:
        url = self._settings.url
        if isinstance(outcome, httpx2.RequestError):
            raise Unavailable(
                f"Cannot reach Thyma at {url}: {outcome!r}", "unreachable"
            ) from outcome
        try:
            if outcome.status_code == 200:
                return self._call.parse(outcome.content)
            raise json_as(_Problem)(outcome.content).error(outcome.status_code)
        except ValueError as error:
            location = outcome.headers.get("Location")
            raise Unavailable(
                f"{url} answered HTTP {outcome.status_code}, but not as this client expects of "
                "Thyma. "
                + (
                    f"It redirects to {location}." if location else "Check its address and release."
                ),
                "unexpected_reply",
            ) from error


@dataclass(frozen=True)
class _Problem:
    code: str
    message: str

    def error(self, status: int) -> ThymaError:
        kind = Unavailable if status >= 500 else BY_STATUS.get(status, Refused)
        return kind(self.message, self.code)


def _encode(body: Mapping[str, Any]) -> bytes:
    # A lone surrogate is sent as a JSON escape, so that the server's error can name the field.
    text = json.dumps(body, ensure_ascii=False, default=to_jsonable_python)
    return text.encode(errors="backslashreplace")
