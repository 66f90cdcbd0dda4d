"""Who is at work where no AGENT is typed: in hooks and in MCP tools."""

import re
from pathlib import Path
from typing import NamedTuple

from thyma.client.connection import Target
from thyma.client.records import key_of, read_record, write_record
from thyma.client.tool_session import enclosing_session
from thyma.client.tool_token import load_grant
from thyma.locks import locked
from thyma.shared.home import home_dir
from thyma.shared.text.names import NAME_LENGTH

_ANY_HOST = "*"


class AgentName(NamedTuple):
    name: str
    source: str
    # Whether this machine may change it when the agent is renamed.
    follows_renames: bool = False


def _file(worktree: Path) -> Path:
    return home_dir() / "tools" / "agents" / f"{key_of(worktree)}.json"


def chosen_name(target: Target, host: str | None) -> AgentName | None:
    if typed := target.setting("THYMA_AGENT"):
        return AgentName(typed, "THYMA_AGENT")
    given = read_record(_file(target.worktree))
    if name := given.get(host or _ANY_HOST) or given.get(_ANY_HOST):
        return AgentName(name, "thyma install --agent", follows_renames=True)
    return None


def agent_name(target: Target, host: str | None) -> AgentName:
    grant = load_grant(target)
    if grant and grant.agent:
        return AgentName(grant.agent, "the token")
    if chosen := chosen_name(target, host):
        return chosen
    # The member is unknown only until the server has been reached once.
    member = grant.user.partition("@")[0] if grant else ""
    words = f"{host or 'mcp'}-{member[:20]}-{target.worktree.name}"
    name = re.sub(r"[^\w.]+", "-", words)[:NAME_LENGTH].strip("-.")
    return AgentName(name, "the tool, the member and the worktree", follows_renames=True)


def current_agent_name(target: Target) -> AgentName | None:
    """For a command: the agent of the tool whose shell runs it, or else one that was named."""
    session = enclosing_session(target)
    return agent_name(target, session.host) if session else chosen_name(target, None)


def save_agent_name(worktree: Path, host: str, name: str, *, as_default: bool) -> None:
    """Kept outside the repository, so that it is never committed."""
    with locked(_file(worktree)):
        names = dict.fromkeys([host, _ANY_HOST] if as_default else [host], name)
        write_record(_file(worktree), read_record(_file(worktree)) | names)
