"""The servers that this machine set up or logged in to, and its token for each."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thyma.locks import locked
from thyma.shared.errors import ThymaError
from thyma.shared.home import home_dir, write_private

FORMAT_VERSION = 1
# The local stack is stored under this key instead of its URL, because its port may change.
LOCAL = "local"


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    # The project that commands use outside a repository.
    project: str | None = None
    is_local: bool = False
    allow_http: bool = False
    # A paired token is valid for one project. Maps each project ID to its name and token.
    paired: dict[str, dict[str, str]] = field(default_factory=dict)

    def token_for(self, project: str | None) -> str:
        wanted = (project or self.project or "").lower()
        for project_id, pairing in self.paired.items():
            if wanted in (project_id, pairing["name"].lower()):
                return pairing["token"]
        return self.token


def credentials_file() -> Path:
    return home_dir() / "credentials.json"


def _load() -> dict[str, Any]:
    path = credentials_file()
    try:
        stored = json.loads(path.read_bytes())
        version = stored["version"]
        if version > FORMAT_VERSION:
            raise ThymaError(f"{path} was written by a newer Thyma. Upgrade this one.")
        if not all(entry["url"] and entry["token"] for entry in stored["servers"].values()):
            raise ValueError("a server lacks its URL or token")
    except FileNotFoundError:
        return {"version": FORMAT_VERSION, "default": None, "servers": {}}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ThymaError(
            f"{path} is damaged ({error}). Delete it, then run `thyma up` or `thyma login URL`."
        ) from None
    return dict(stored)


@contextmanager
def _editing() -> Iterator[dict[str, Any]]:
    with locked(credentials_file()):
        stored = _load()
        yield stored
        write_private(credentials_file(), json.dumps(stored, indent=2) + "\n")


def _servers(stored: dict[str, Any]) -> dict[str, Server]:
    return {
        name: Server(
            url=entry["url"],
            token=entry["token"],
            project=entry.get("project"),
            is_local=name == LOCAL,
            allow_http=entry.get("allow_http", False),
            paired=entry.get("paired", {}),
        )
        for name, entry in stored["servers"].items()
    }


def local_server() -> Server | None:
    return _servers(_load()).get(LOCAL)


def default_server() -> Server | None:
    stored = _load()
    return _servers(stored).get(stored.get("default") or LOCAL)


def server_at(url: str) -> Server | None:
    return next((server for server in _servers(_load()).values() if server.url == url), None)


def server_paired_for(project_id: str) -> Server | None:
    return next((each for each in _servers(_load()).values() if project_id in each.paired), None)


def save_local_server(*, url: str, token: str, project_id: str) -> None:
    with _editing() as stored:
        entry = stored["servers"].setdefault(LOCAL, {})
        # An unchanged token means the same database, so the default project is still valid.
        if entry.get("token") != token:
            entry["project"] = project_id
        entry.update(url=url, token=token)


def save_default_server(server: Server) -> None:
    """Store a server, and use it and its project wherever a repository names none."""
    name = LOCAL if server.is_local else server.url
    with _editing() as stored:
        stored["default"] = name
        stored["servers"].setdefault(name, {}).update(
            url=server.url,
            token=server.token,
            project=server.project,
            allow_http=server.allow_http,
            paired=server.paired,
        )


def save_pairing(server: Server, project_id: str, project_name: str, token: str) -> None:
    """Make the project the default, and keep the tokens of projects that were paired before."""
    with _editing() as stored:
        stored["default"] = server.url
        entry = stored["servers"].setdefault(server.url, {})
        entry.update(url=server.url, token=token, project=project_id, allow_http=server.allow_http)
        entry.setdefault("paired", {})[project_id] = {"name": project_name, "token": token}
