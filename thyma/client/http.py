"""A JSON client on `http.client`, which imports faster than any HTTP library."""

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
# Clearing a very large store takes minutes, so writes get a much longer timeout than reads.
READ_SECONDS = 30
WRITE_SECONDS = 600
RETRY_DELAYS = (0.2, 1.0, 2.0)
_GATEWAY_ERRORS = (502, 503, 504)
# A field of a body that is None is left out. One with this value is sent as null.
NULL = object()


class Refused(ThymaError):
    """An error response from the server, with its stable code."""


def normalise_url(url: str, what: str = "That") -> str:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    is_plain = url.isascii() and url.strip().isprintable() and " " not in url.strip()
    if not (is_valid and is_plain) or "@" in parts.netloc:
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
    """Quote a path segment. Slashes are quoted twice, because one decoding precedes routing."""
    quoted = quote(value, safe="", errors="surrogateescape").replace("%2F", "%252F")
    return quoted if quoted.strip(".") else f"%20{quoted}"


class Api:
    """It never follows redirects, so the token is sent only to the configured server."""

    def __init__(self, url: str, token: str | None, *, restart: Callable[[], bool] | None = None):
        self.url = url
        self.headers = {"User-Agent": f"thyma-cli/{__version__}"}
        if token:
            if not (token.isascii() and token.isprintable()):
                raise ThymaError("That is not a Thyma token: it holds unexpected characters.")
            self.headers["Authorization"] = f"Bearer {token}"
        self._restart = restart
        # Overrides READ_SECONDS and WRITE_SECONDS, for callers that have a fallback.
        self.timeout: float | None = None

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, query=query)

    def post_idempotent(self, path: str, body: dict[str, Any]) -> Any:
        """A POST that is safe to repeat: it has the read timeout and no Idempotency-Key."""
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
            # Every attempt has the same key, so the server applies a retried write only once.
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
                if delay is None or not (self._restart and self._restart()):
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
        connection_class = (
            http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        )
        connection = connection_class(parts.netloc, timeout=min(CONNECT_SECONDS, timeout))
        connection.connect()
        connection.sock.settimeout(timeout)
        connection.request(method, f"{parts.path}/api/v1{path}", payload, headers)
        return connection.getresponse()

    def _unreachable(self, error: Exception) -> Unreachable:
        cause = shorten(getattr(error, "strerror", None) or str(error) or repr(error), 200)
        advice = "Start it with `thyma up`." if self._restart else "Is it running?"
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "If its certificate is from your own authority, set SSL_CERT_FILE."
        if isinstance(error, PermissionError):
            advice = "A sandbox may be blocking the network; Thyma's MCP tools run outside it."
        return Unreachable(f"Cannot reach the server at {self.url} ({cause}). {advice}")

    def _error_message(self, reply: dict[str, Any]) -> str:
        return str(reply["message"])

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
            error_class = Unreachable if response.status in _GATEWAY_ERRORS else Refused
            advice = _upgrade_advice(str(reply["code"]), response.getheader("Thyma-Version", ""))
            raise error_class(f"{self._error_message(reply)}{advice}", code=str(reply["code"]))
        location = response.getheader("Location")
        raise Unreachable(
            f"{self.url} answered HTTP {response.status}, but not as a Thyma server does. "
            + (f"It redirects to {shorten(location, 200)}." if location else "Check the address.")
        )


def _upgrade_advice(code: str, server_version: str) -> str:
    """Extra advice for an error that a client and server version mismatch could cause."""
    if server_version and code in ("no_such_route", "method_not_allowed", "invalid"):
        versions = (
            f" The server is Thyma {shorten(server_version, 20)}, and this client is {__version__}"
        )
        if is_newer(__version__, server_version):
            condition = "if the request is right, " if code == "invalid" else ""
            return f"{versions}: {condition}upgrade the server."
        if is_newer(server_version, __version__) and code != "invalid":
            return f"{versions}: upgrade this client."
    return ""


def _with_query(path: str, query: dict[str, Any] | None) -> str:
    present = {name: value for name, value in (query or {}).items() if value is not None}
    return f"{path}?{urlencode(present)}" if present else path


def _encode(body: dict[str, Any]) -> bytes:
    present = {
        name: None if value is NULL else value for name, value in body.items() if value is not None
    }
    # A lone surrogate is sent as a JSON escape, so that the server's error can name the field.
    payload = json.dumps(present, ensure_ascii=False).encode(errors="backslashreplace")
    if len(payload) > REQUEST_BYTES:
        raise ThymaError(
            f"The request is over the limit of {describe_size(REQUEST_BYTES)}.", code="too_large"
        )
    return payload
