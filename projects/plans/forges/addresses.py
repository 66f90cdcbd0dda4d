"""Parsing THYMA_FORGES and repository URLs. `settings` imports this, so it uses no models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

DEFAULT_FORGES = "github=https://github.com,gitlab=https://gitlab.com"
# The length of `AuditEvent.target`.
MAX_URL_LENGTH = 200

_HOST = r"[a-z0-9][a-z0-9.-]*"
_SEGMENT = re.compile(r"(?!\.+$)[\w.+-]+", re.ASCII)
_SCP_STYLE = re.compile(rf"[\w.-]+@({_HOST}):/?(.*)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Forge:
    kind: Literal["github", "gitlab"]
    url: str

    @property
    def name(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def api_url(self) -> str:
        if self.kind == "gitlab":
            return f"{self.url}/api/v4"
        return "https://api.github.com" if self.name == "github.com" else f"{self.url}/api/v3"


@dataclass(frozen=True)
class Repository:
    url: str
    path: str
    # None where its host is not on the list.
    forge: Forge | None


def parse_forges(setting: str) -> list[Forge]:
    if setting.strip().lower() == "none":
        return []
    forges = []
    for entry in filter(None, map(str.strip, setting.split(","))):
        kind, _, url = (part.strip() for part in entry.partition("="))
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.port != 0 and parts.hostname
        if kind.lower() not in ("github", "gitlab") or not is_web or "@" in parts.netloc:
            raise ValueError(entry)
        address = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
        forges.append(Forge("github" if kind.lower() == "github" else "gitlab", address))
    return forges


def parse_repository(typed: str, forges: Sequence[Forge]) -> Repository:
    """Parse a web or clone URL. For a listed forge, only the path is taken from the input."""
    text = typed.strip()
    if len(text) > 2000:
        raise ValueError("it is too long")
    if scp_style := _SCP_STYLE.fullmatch(text):
        text = f"ssh://{scp_style[1]}/{scp_style[2]}"
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        host, port = (parts.hostname or "").removeprefix("www."), parts.port
    except ValueError:
        raise ValueError("its host or port is not valid") from None
    if parts.scheme not in ("https", "http", "ssh", "git") or not re.fullmatch(_HOST, host):
        raise ValueError("it has no host name")
    is_web = parts.scheme.startswith("http")
    path = "/" + parts.path.strip("/")

    for forge in forges:
        listed = urlsplit(forge.url)
        # An SSH URL has its own port, and omits the path prefix of a forge hosted under one.
        if (listed.hostname or "").removeprefix("www.") == host and (
            not is_web
            or (
                _non_default_port(port) == _non_default_port(listed.port)
                and _under(path, listed.path)
            )
        ):
            return _repository(forge.url, path.removeprefix(listed.path) if is_web else path, forge)
    site = f"{parts.scheme}://{host}{f':{port}' if port else ''}" if is_web else f"https://{host}"
    return _repository(site, path, None)


def _non_default_port(port: int | None) -> int | None:
    return None if port in (80, 443) else port


def _under(path: str, folder: str) -> bool:
    return path.startswith(f"{folder}/")


def _repository(site: str, path: str, forge: Forge | None) -> Repository:
    # Drop the path of a page within the repository: /tree/main on GitHub, /-/tree/main on GitLab.
    segments = path.partition("/-/")[0].strip("/").split("/")
    if forge and forge.kind == "github":
        segments = segments[:2]
    segments[-1] = segments[-1].removesuffix(".git")
    if len(segments) < 2 or not all(_SEGMENT.fullmatch(segment) for segment in segments):
        raise ValueError("it does not name an owner and a repository")
    name = "/".join(segments)
    if len(url := f"{site}/{name}") > MAX_URL_LENGTH:
        raise ValueError("it is too long")
    return Repository(url, name, forge)
