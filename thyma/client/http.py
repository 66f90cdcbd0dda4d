"""JSON over HTTP, with the standard library because it starts quickest."""

import http.client
import ipaddress
import json
import os
import ssl
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from thyma import __version__
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.text.display import shorten
from thyma.shared.text.limits import REQUEST_BYTES, describe_size
from thyma.shared.text.releases import is_newer

CONNECT_SECONDS = 5
# Clearing out a very large store takes minutes; a frozen server must not hold up a read as long.
READ_SECONDS = 30
WRITE_SECONDS = 600
RETRY_DELAYS = (0.2, 1.0, 2.0)
_GATEWAY_ERRORS = (502, 503, 504)


class Refused(ThymaError):
    """The server's own answer, with its stable code."""


def normalise_url(typed: str, what: str = "That") -> str:
    try:
        parts = urlsplit(typed.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    plain = typed.isascii() and typed.strip().isprintable() and " " not in typed.strip()
    if not (valid and plain) or "@" in parts.netloc:
        raise ThymaError(
            f"{what} is not a server's address. Give one like https://thyma.example.com, "
            "without a user name or password."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def is_private_channel(url: str) -> bool:
    """Whether a token sent there stays off the network, or is encrypted on it."""
    parts = urlsplit(url)
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


def segment(value: str) -> str:
    """One part of a path. A slash would be decoded before routing, so it is quoted twice."""
    quoted = quote(value, safe="", errors="surrogateescape").replace("%2F", "%252F")
    return quoted if quoted.strip(".") else f"%20{quoted}"


class Api:
    """Follows no redirect, so a token goes only where it was meant to."""

    def __init__(self, url: str, token: str | None, *, revive: Callable[[], bool] | None = None):
        self.url = url
        self.headers = {"User-Agent": f"thyma-cli/{__version__}"}
        if token:
            if not (token.isascii() and token.isprintable()):
                raise ThymaError("That is not a Thyma token: it holds unexpected characters.")
            self.headers["Authorization"] = f"Bearer {token}"
        self._revive = revive
        # Seconds to wait for any reply, for a caller that has something better to do than wait.
        self.timeout: float | None = None

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, query=query)

    def read(self, path: str, body: dict[str, Any]) -> Any:
        """A POST that changes nothing."""
        return self._parse(self._send("POST", path, body, is_write=False))

    def post(self, path: str, body: dict[str, Any] | None = None) -> Any:
        return self.request("POST", path, body or {})

    def request(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        query: dict[str, Any] | None = None,
    ) -> Any:
        return self._parse(self._send(method, _with_query(path, query), body, method != "GET"))

    def stream(self, path: str, **query: Any) -> Iterator[bytes]:
        response = self._send("GET", _with_query(path, query), None, is_write=False)
        if response.status != 200:
            self._parse(response)
        try:
            while chunk := response.read(64 * 1024):
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"The reply from {self.url} broke off: {error!r}.") from None

    def _send(
        self, method: str, path: str, body: dict[str, Any] | None, is_write: bool
    ) -> http.client.HTTPResponse:
        headers = dict(self.headers)
        payload = None
        if body is not None:
            payload = _encode(body)
            headers["Content-Type"] = "application/json"
        if is_write:
            # The same key on every attempt, so that a retry acts once.
            headers["Idempotency-Key"] = os.urandom(16).hex()
        timeout = self.timeout or (WRITE_SECONDS if is_write else READ_SECONDS)
        delays = (delay for delay in RETRY_DELAYS if 2 * delay < timeout)
        while True:
            delay = next(delays, None)
            try:
                response = self._attempt(method, path, payload, headers, timeout)
                if response.status not in _GATEWAY_ERRORS or delay is None:
                    return response
                response.close()
            except ConnectionRefusedError as error:
                if delay is None or not (self._revive and self._revive()):
                    raise self._unreachable(error) from None
            except (ConnectionError, http.client.IncompleteRead) as error:
                if delay is None:
                    raise self._unreachable(error) from None
            except (OSError, UnicodeError, http.client.HTTPException) as error:
                raise self._unreachable(error) from None
            time.sleep(delay)

    def _attempt(
        self,
        method: str,
        path: str,
        payload: bytes | None,
        headers: dict[str, str],
        timeout: float,
    ) -> http.client.HTTPResponse:
        parts = urlsplit(self.url)
        kind = (
            http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        )
        connection = kind(parts.netloc, timeout=min(CONNECT_SECONDS, timeout))
        connection.connect()
        connection.sock.settimeout(timeout)
        connection.request(method, f"{parts.path}/api/v1{path}", payload, headers)
        return connection.getresponse()

    def _unreachable(self, error: Exception) -> Unreachable:
        cause = shorten(getattr(error, "strerror", None) or str(error) or repr(error), 200)
        advice = "Start it with `thyma up`." if self._revive else "Is it running?"
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "If its certificate is from your own authority, set SSL_CERT_FILE."
        if isinstance(error, PermissionError):
            advice = "A sandbox may be blocking the network; Thyma's MCP tools run outside it."
        return Unreachable(f"Cannot reach the server at {self.url} ({cause}). {advice}")

    def _parse(self, response: http.client.HTTPResponse) -> Any:
        try:
            with response:
                reply = json.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            raise self._unreachable(error) from None
        except ValueError:
            reply = None
        if isinstance(reply, dict) and response.status == 200:
            return reply
        if isinstance(reply, dict) and "code" in reply and "message" in reply:
            kind = Unreachable if response.status in _GATEWAY_ERRORS else Refused
            advice = _upgrade_advice(str(reply["code"]), response.getheader("Thyma-Version", ""))
            raise kind(f"{reply['message']}{advice}", code=str(reply["code"]))
        moved = response.getheader("Location")
        raise Unreachable(
            f"{self.url} answered HTTP {response.status}, but not as a Thyma server does. "
            + (f"It redirects to {shorten(moved, 200)}." if moved else "Check the address.")
        )


def _upgrade_advice(code: str, release: str) -> str:
    """For a refusal that may only mean that one side does not know what the other does."""
    if release and code in ("no_such_route", "method_not_allowed", "invalid"):
        both = f" The server is Thyma {shorten(release, 20)}, and this client is {__version__}"
        if is_newer(__version__, release):
            return f"{both}: {'if the request is right, ' * (code == 'invalid')}upgrade the server."
        if is_newer(release, __version__) and code != "invalid":
            return f"{both}: upgrade this client."
    return ""


def _with_query(path: str, query: dict[str, Any] | None) -> str:
    given = {name: value for name, value in (query or {}).items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def _encode(body: dict[str, Any]) -> bytes:
    given = {name: value for name, value in body.items() if value is not None}
    # A lone surrogate travels as its JSON escape, so that the server can name its field.
    payload = json.dumps(given, ensure_ascii=False).encode(errors="backslashreplace")
    if len(payload) > REQUEST_BYTES:
        raise ThymaError(
            f"The request is over the limit of {describe_size(REQUEST_BYTES)}.", code="too_large"
        )
    return payload
