"""The token that coding tools use in place of their person's own."""

import socket
from dataclasses import asdict, dataclass
from pathlib import Path

from thyma.client.connection import Connection, Target
from thyma.client.records import key_of, read_record, write_record
from thyma.locks import locked
from thyma.shared.errors import Unreachable
from thyma.shared.home import home_dir


@dataclass(frozen=True)
class Grant:
    user: str
    # The agent that the token is bound to, if any.
    agent: str | None
    # None where the caller's own token is used: it is narrowed already, or is THYMA_TOKEN.
    token: str | None
    # Stands for the token that it came from, so that a new login leads to a new grant.
    parent: str


def _file(target: Target) -> Path:
    return home_dir() / "tools" / "tokens" / f"{key_of(target.account, target.project)}.json"


def load_grant(target: Target) -> Grant | None:
    try:
        return Grant(**read_record(_file(target)))
    except TypeError:
        return None


def use_tool_token(api: Connection) -> None:
    """Narrow a connection to its project. A revoked token stays so until `forget_grant`."""
    parent = key_of(api.headers["Authorization"])
    grant = load_grant(api.target)
    if grant is None or grant.parent != parent:
        grant = _grant_for(api, parent)
    if grant.token:
        api.headers["Authorization"] = f"Bearer {grant.token}"


def _grant_for(api: Connection, parent: str) -> Grant:
    try:
        with locked(_file(api.target), api.timeout):
            grant = load_grant(api.target)
            if grant is None or grant.parent != parent:
                grant = _issue(api, parent)
                write_record(_file(api.target), asdict(grant))
            return grant
    except TimeoutError:  # Whoever holds the lock is waiting for the server.
        raise Unreachable(f"The server at {api.url} did not answer in time.") from None


def token_digest(target: Target, *, by_tool: bool) -> str:
    """Stands for the token that a request would carry, as far as is known without the server."""
    parent = key_of(f"Bearer {target.token}")
    grant = load_grant(target) if by_tool else None
    return key_of(grant.token) if grant and grant.token and grant.parent == parent else parent


def delete_grant(target: Target) -> None:
    _file(target).unlink(missing_ok=True)


def _issue(api: Connection, parent: str) -> Grant:
    own = api.get("/whoami")
    token = None
    if own["personal"] and not api.target.setting("THYMA_TOKEN"):
        name = f"Coding tools on {socket.gethostname()}"[:100]
        token = api.post("/tokens", {"name": name, "project": api.project[0]})["token"]
    return Grant(user=own["user"], agent=own["agent"], token=token, parent=parent)
