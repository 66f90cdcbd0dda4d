"""The agent's name for hooks and MCP tools, which have no AGENT argument."""

import re
from pathlib import Path
from typing import NamedTuple

from thyma.client.connection import Target
from thyma.client.project_file import repository_of
from thyma.client.records import read_record, short_digest, write_record
from thyma.client.tool_session import ToolSession, enclosing_session
from thyma.client.tool_token import Grant, load_grant
from thyma.locks import locked
from thyma.shared.home import home_dir
from thyma.shared.text.names import NAME_LENGTH

_ANY_HOST = "*"


class AgentName(NamedTuple):
    name: str
    source: str
    # The worktree or repository for which to save the new name when the agent is renamed on the
    # server. None if the name is fixed.
    saved_for: Path | None = None

    @property
    def follows_renames(self) -> bool:
        return self.saved_for is not None


def _file(worktree: Path) -> Path:
    return home_dir() / "tools" / "agents" / f"{short_digest(worktree)}.json"


def configured_name(target: Target, host: str | None, began_in: str = "") -> AgentName | None:
    if name_from_env := target.setting("THYMA_AGENT"):
        return AgentName(name_from_env, "THYMA_AGENT")
    worktree = target.worktree
    for folder in dict.fromkeys([worktree, Path(began_in or worktree), repository_of(worktree)]):
        saved = read_record(_file(folder))
        if name := saved.get(host or _ANY_HOST) or saved.get(_ANY_HOST):
            return AgentName(name, "thyma install --agent", folder)
    return None


def agent_name(target: Target, host: str | None, session: ToolSession | None = None) -> AgentName:
    grant = load_grant(target)
    if grant and grant.agent:
        return AgentName(grant.agent, "the token")
    if configured := configured_name(target, host, session.began_in if session else ""):
        return configured
    repository = repository_of(target.worktree)
    is_bare = repository != target.worktree and not (repository / ".git").exists()
    folder = repository.name.removesuffix(".git") if is_bare else repository.name
    name = _default_name(grant, host, folder)
    return AgentName(name, "the tool, the member and the repository", repository)


def earlier_name(target: Target, session: ToolSession) -> str:
    """The name that 0.1 gave to the agent of this linked worktree, which keeps it if it exists."""
    worktree = target.worktree
    # Some tools give each new worktree's folder the repository's name.
    if worktree.name == repository_of(worktree).name or Path(session.began_in) != worktree:
        return ""
    if agent_name(target, session.host, session).saved_for in (None, worktree):
        return ""
    return _default_name(load_grant(target), session.host, worktree.name)


def _default_name(grant: Grant | None, host: str | None, folder: str) -> str:
    # The user's name is unknown until the server has been reached once.
    member = grant.user.partition("@")[0] if grant else ""
    parts = f"{host or 'mcp'}-{member[:20]}-{folder}"
    return re.sub(r"[^\w.]+", "-", parts)[:NAME_LENGTH].strip("-.")


def current_agent_name(target: Target) -> AgentName | None:
    """The agent of the coding tool that runs this command, or else the configured one."""
    session = enclosing_session(target)
    return agent_name(target, session.host, session) if session else configured_name(target, None)


def save_agent_name(worktree: Path, host: str, name: str, *, as_default: bool) -> None:
    """The name is stored outside the repository, so that it is never committed."""
    with locked(_file(worktree)):
        names = dict.fromkeys([host, _ANY_HOST] if as_default else [host], name)
        write_record(_file(worktree), read_record(_file(worktree)) | names)
