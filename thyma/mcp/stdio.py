"""`thyma mcp`: the tools on stdio. They work offline as the CLI does."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import anyio
from mcp.server.stdio import stdio_server

from thyma import __version__
from thyma.client.agent_name import agent_name
from thyma.client.caller import connect_as_tool
from thyma.client.connection import Connection, Target, locate
from thyma.client.project_file import worktree_of
from thyma.client.tool_session import ToolSession, latest_session
from thyma.client.tool_token import load_grant, use_tool_token
from thyma.context import TIMEOUT_SECONDS, context_for
from thyma.files.rule_copies import RuleCopies
from thyma.hosts import HOSTS
from thyma.offline.delivery import deliver_first
from thyma.offline.writing import write_or_queue
from thyma.repository.marks import with_marks
from thyma.repository.seeding.loaded import loaded_at_start
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.mcp.server import build_server
from thyma.shared.mcp.tools import Client, Tool


class LocalClient(Client):
    """Created for each call, since the login, agent name or session may change between calls."""

    def __init__(
        self, folder: Path, project: str | None, user_id: str | None, call: Tool, client_name: str
    ) -> None:
        self._folder, self._project = folder, call.project or project
        self._given_agent, self.user_id = call.agent, user_id
        # Coding tools share configuration files, so only the MCP client's name identifies the tool.
        lowered = client_name.lower()
        self._host = next((name for name in HOSTS if name.partition("-")[0] in lowered), None)

    @cached_property
    def _target(self) -> Target:
        return locate(self._folder, os.environ, project=self._project)

    @cached_property
    def agent(self) -> str:
        if self._given_agent:
            return self._given_agent
        if load_grant(self._target) is None:
            with suppress(Unreachable):
                use_tool_token(replace(self._target, timeout=TIMEOUT_SECONDS).connect())
        return agent_name(self._target, self._host).name

    @cached_property
    def _session(self) -> ToolSession | None:
        return latest_session(self._target.worktree, self._host) if self._host else None

    def _connect(self, target: Target) -> Connection:
        api = connect_as_tool(target, self.agent, self._session)
        api.headers["User-Agent"] = f"thyma-mcp/{__version__}"
        deliver_first(api)
        return api

    def get(self, *segments: str, **query: str) -> Json:
        api = self._connect(self._target)
        return dict(api.get(api.project_path(*segments), **query))

    def post(self, *segments: str, body: Json) -> Json:
        api = self._connect(self._target)
        return dict(api.post(api.project_path(*segments), body))

    def context(self, request: Json) -> Json:
        if self._host:
            target, session = self._target, self._session
            loaded = (session and session.loaded) or loaded_at_start(
                self._host, target.worktree, target.folder, target.environment
            )
            request = request | {"loaded": loaded}
        return context_for(self._target, request, self._connect)

    def open(self, memory_id: str) -> Json:
        try:
            return super().open(memory_id)
        except ThymaError as error:
            copy = RuleCopies.around(self._folder).read(memory_id)
            if copy is None:
                raise
            return copy.as_json() | {"notice": f"{error.message} This is the repository's copy."}

    def with_marks(self, memories: list[Json]) -> list[Json]:
        return with_marks(worktree_of(self._folder), memories)

    def write(self, memory: Json) -> Json:
        return write_or_queue(
            self._target, memory, self._connect, tool_agent=self.agent, session=self._session
        )


def serve(folder: Path, project: str | None, user_id: str | None) -> None:
    server = build_server(
        lambda call, client_name: LocalClient(folder, project, user_id, call, client_name),
        known=("agent", "project"),
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
