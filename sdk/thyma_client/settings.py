"""Which server, project and agent a client uses."""

import os
from importlib.metadata import version
from urllib.parse import quote

import httpx2

from thyma_client.errors import ConfigurationError


def segment(value: str) -> str:
    """Quote text as one segment of a path, so that no ID can lead to another route."""
    # The server decodes once before routing, and a segment of dots would be resolved.
    quoted = quote(value, safe="", errors="replace").replace("%2F", "%252F")
    return quoted if quoted.strip(".") else f"%20{quoted}"


class Settings:
    def __init__(
        self,
        agent: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        project: str | None = None,
        timeout: float = 10,
        retries: int = 2,
    ) -> None:
        """The first four default to THYMA_AGENT, THYMA_URL, THYMA_TOKEN and THYMA_PROJECT.

        `timeout` is the seconds to wait for a reply. No retry starts after it has passed.
        """
        self.agent = _required("agent", agent)
        self.url = _clean_url(_required("url", url))
        self.project = _required("project", project)
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise ConfigurationError("The timeout must be a number of seconds above zero.")
        self.timeout = timeout
        self.retries = retries
        token = _required("token", token)
        if not (token.isascii() and token.isprintable()):
            raise ConfigurationError("That is not a Thyma token: it holds unexpected characters.")
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Thyma-Agent": quote(self.agent),
            "User-Agent": f"thyma-client/{version('thyma-client')}",
        }


def _required(name: str, given: str | None) -> str:
    variable = f"THYMA_{name.upper()}"
    if value := (os.environ.get(variable, "") if given is None else given).strip():
        return value
    raise ConfigurationError(f"The {name} is missing. Pass {name}=, or set {variable}.")


def _clean_url(url: str) -> str:
    try:
        parts = httpx2.URL(url)
    except httpx2.InvalidURL:
        parts = httpx2.URL()
    has_extras = parts.userinfo or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.host or has_extras:
        raise ConfigurationError(
            "The url is not a server's address. Give one like https://thyma.example.com, "
            "without a user name or password."
        )
    return str(parts).rstrip("/")
