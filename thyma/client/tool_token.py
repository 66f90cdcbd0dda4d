"""The project-scoped token that coding tools use instead of the user's personal one."""

import socket
from dataclasses import asdict, dataclass
from pathlib import Path

from thyma.client.connection import Connection, Target
from thyma.client.records import read_record, short_digest, write_record
from thyma.locks import locked
from thyma.shared.errors import Unreachable
from thyma.shared.home import home_dir


@dataclass(frozen=True)
class Grant:
    user: str
    # The agent that the token is bound to, if any.
    agent: str | None
    # None if the caller's own token is used, because it is already scoped or is THYMA_TOKEN.
    token: str | None
    # A digest of the token that issued it, so that a new login gets a new grant.
    parent: str


def _file(target: Target) -> Path:
    return home_dir() / "tools" / "tokens" / f"{short_digest(target.account, target.project)}.json"


def load_grant(target: Target) -> Grant | None:
    try:
        return Grant(**read_record(_file(target)))
    except TypeError:
        return None


def use_tool_token(api: Connection) -> None:
    """Switch to the tool token. A revoked one is not replaced until `delete_grant` is called."""
    parent = short_digest(api.headers["Authorization"])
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
    except TimeoutError:  # The lock's holder is waiting for the server.
        raise Unreachable(f"The server at {api.url} did not answer in time.") from None


def token_digest(target: Target, *, by_tool: bool) -> str:
    """A digest of the token that a request would use, judging by local state only."""
    parent = short_digest(f"Bearer {target.token}")
    grant = load_grant(target) if by_tool else None
    return short_digest(grant.token) if grant and grant.token and grant.parent == parent else parent


def delete_grant(target: Target) -> None:
    _file(target).unlink(missing_ok=True)


def _issue(api: Connection, parent: str) -> Grant:
    whoami = api.get("/whoami")
    token = None
    if whoami["personal"] and not api.target.setting("THYMA_TOKEN"):
        name = f"Coding tools on {socket.gethostname()}"[:100]
        scope = {"project": api.project[0], "with_personal": True}
        token = api.post("/tokens", {"name": name} | scope)["token"]
    return Grant(user=whoami["user"], agent=whoami["agent"], token=token, parent=parent)
