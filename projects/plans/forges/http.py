"""Anonymous GET requests to the listed forges, with limits on size and redirects."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import httpx2

from projects.plans.forges.addresses import Forge
from thyma import __version__

MAX_REPLY_BYTES = 256 * 1024
MAX_REDIRECTS = 3
MAX_RETRY_AFTER = timedelta(days=1)


class ForgeUnavailable(Exception):
    """An outage, rate limit or unexpected reply, which says nothing about the repository."""

    def __init__(self, cause: str, wait: timedelta = timedelta()) -> None:
        super().__init__(cause)
        self.wait = wait


@dataclass(frozen=True)
class Reply:
    status: int
    # Cut off just past the limit.
    body: bytes

    @property
    def is_too_large(self) -> bool:
        return len(self.body) > MAX_REPLY_BYTES

    def json(self) -> dict[str, Any]:
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise ForgeUnavailable(
                "its reply was too large"
                if self.is_too_large
                else "its reply was not a valid API response"
            )
        return value


def new_client() -> httpx2.AsyncClient:
    # Uncompressed, so that the size limit holds for what is read into memory.
    headers = {"User-Agent": f"thyma/{__version__}", "Accept-Encoding": "identity"}
    return httpx2.AsyncClient(headers=headers, follow_redirects=False, timeout=None)


async def fetch(
    client: httpx2.AsyncClient, url: str, headers: dict[str, str], allowed: Sequence[Forge]
) -> Reply:
    """A reply with status 200 or 404. The caller sets the deadline."""
    try:
        target = httpx2.URL(url)
        for _ in range(MAX_REDIRECTS + 1):
            async with client.stream("GET", target, headers=headers) as response:
                if not response.has_redirect_location:
                    return await _read(response)
                target = target.join(response.headers["Location"])
            if not _is_listed(target, allowed):
                raise ForgeUnavailable(
                    "it redirected to an address that is not on the list of forges"
                )
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise ForgeUnavailable("it could not be reached") from None
    raise ForgeUnavailable("it redirected too many times")


def _is_listed(target: httpx2.URL, allowed: Sequence[Forge]) -> bool:
    return not target.userinfo and any(
        (target.scheme, target.host, target.port) == (api.scheme, api.host, api.port)
        and target.path.startswith(f"{api.path.rstrip('/')}/")
        for api in (httpx2.URL(forge.api_url) for forge in allowed)
    )


async def _read(response: httpx2.Response) -> Reply:
    if response.status_code not in (200, 404):
        wait = _retry_after(response.headers)
        if wait or response.status_code == 429:
            raise ForgeUnavailable("its rate limit was reached", wait)
        raise ForgeUnavailable(f"it answered HTTP {response.status_code}")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            break
    return Reply(response.status_code, bytes(body))


def _retry_after(headers: httpx2.Headers) -> timedelta:
    try:
        if "Retry-After" in headers:
            seconds = int(headers["Retry-After"])
        elif headers.get("X-RateLimit-Remaining") == "0":
            seconds = int(headers.get("X-RateLimit-Reset", "")) - int(time.time())
        else:
            return timedelta()
    except ValueError:
        return timedelta()
    return timedelta(seconds=min(max(seconds, 1), MAX_RETRY_AFTER.total_seconds()))
