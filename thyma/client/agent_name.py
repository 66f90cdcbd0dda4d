"""The agent's name for hooks and MCP tools, which have no AGENT argument."""

import re
from pathlib import Path
from typing import NamedTuple

from thyma.client.connection import Target
from thyma.client.records import read_record, short_digest, write_record
from thyma.client.tool_session import enclosing_session
from thyma.client.tool_token import load_grant
from thyma.locks import locked
from thyma.shared.home import home_dir
from thyma.shared.text.names import NAME_LENGTH

_ANY_HOST = "*"


class AgentName(NamedTuple):
    name: str
    source: str
    # Whether to adopt the new name when the agent is renamed on the server.
    follows_renames: bool = False


def _file(worktree: Path) -> Path:
    return home_dir() / "tools" / "agents" / f"{short_digest(worktree)}.json"


def configured_name(target: Target, host: str | None) -> AgentName | None:
    if name_from_env := target.setting("THYMA_AGENT"):
        return AgentName(name_from_env, "THYMA_AGENT")
    saved = read_record(_file(target.worktree))
    if name := saved.get(host or _ANY_HOST) or saved.get(_ANY_HOST):
        return AgentName(name, "thyma install --agent", follows_renames=True)
    return None


def agent_name(target: Target, host: str | None) -> AgentName:
    grant = load_grant(target)
    if grant and grant.agent:
        return AgentName(grant.agent, "the token")
    if configured := configured_name(target, host):
        return configured
    # The user's name is unknown until the server has been reached once.
    member = grant.user.partition("@")[0] if grant else ""
    parts = f"{host or 'mcp'}-{member[:20]}-{target.worktree.name}"
    name = re.sub(r"[^\w.]+", "-", parts)[:NAME_LENGTH].strip("-.")
    return AgentName(name, "the tool, the member and the worktree", follows_renames=True)


def current_agent_name(target: Target) -> AgentName | None:
    """The agent of the coding tool that runs this command, or else the configured one."""
    session = enclosing_session(target)
    return agent_name(target, session.host) if session else configured_name(target, None)


def save_agent_name(worktree: Path, host: str, name: str, *, as_default: bool) -> None:
    """The name is stored outside the repository, so that it is never committed."""
    with locked(_file(worktree)):
        names = dict.fromkeys([host, _ANY_HOST] if as_default else [host], name)
        write_record(_file(worktree), read_record(_file(worktree)) | names)
