"""Connecting to the server as whoever is calling: the user, or a coding tool's agent."""

import os
from pathlib import Path

from thyma.client.connection import Connection, Target, locate
from thyma.client.project_file import find_project_file
from thyma.client.tool_session import ToolSession, enclosing_session
from thyma.client.tool_token import use_tool_token


def connect(
    *,
    project: str | None = None,
    autostart: bool = True,
    use_project_file: bool = True,
    near: Path | None = None,
) -> Connection:
    """Connect for a CLI command. The project of the file `near` wins over the current folder's."""
    folder = near.parent if near and find_project_file(near.parent) else Path.cwd()
    target = locate(folder, os.environ, project=project, use_project_file=use_project_file)
    if not use_project_file:
        return target.connect(autostart=autostart)
    return connect_as_caller(target, autostart=autostart)


def connect_as_tool(
    target: Target, agent: str | None, session: ToolSession | None, *, autostart: bool = True
) -> Connection:
    api = target.connect(autostart=autostart)
    use_tool_token(api)
    api.set_identity(
        target.setting("THYMA_AGENT") or agent,
        target.setting("THYMA_SESSION") or (session.key if session else None),
    )
    return api


def connect_as_caller(target: Target, *, autostart: bool = True) -> Connection:
    """Connect as the coding tool if one is running this command, and otherwise as the user."""
    if session := enclosing_session(target):
        return connect_as_tool(target, session.agent, session, autostart=autostart)
    return target.connect(autostart=autostart)
