"""Handles one request to /mcp. It keeps no state, so any web process can answer."""

import json
import re
from functools import cached_property, partial
from typing import Any, cast
from urllib.parse import parse_qsl, unquote

from anyio import from_thread
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from projects.validation import NAME_LENGTH
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.mcp.server import build_server
from thyma.shared.mcp.tools import Client, Tool
from thyma.shared.text.limits import REQUEST_BYTES
from thyma_web.asgi_types import Application, Message, Receive, Send
from thyma_web.mcp.loopback import call_api


def _connection_values(scope: Message, token: Json) -> Json:
    """The agent, project and end user that the token, the URL or a header names."""
    # A blank user_id must be refused, not taken for the project.
    query = scope["query_string"].decode(errors="replace")
    asked = dict(parse_qsl(query, keep_blank_values=True))
    header = dict(scope["headers"]).get(b"thyma-agent", b"").decode(errors="replace")
    return {
        "agent": token["agent"] or asked.get("agent") or unquote(header),
        "project": asked.get("project") or token["project_id"],
        "user_id": asked.get("user_id"),
    }


class LoopbackClient(Client):
    def __init__(self, api: Application, scope: Message, token: Json, call: Tool) -> None:
        self._call_api = partial(call_api, api, scope)
        self._token = token
        named = _connection_values(scope, token)
        self.user_id = named["user_id"]
        self._agent = call.agent or named["agent"]
        self._named_project = call.project or named["project"]

    @property
    def agent(self) -> str:
        member = re.sub(r"[^\w.]+", "-", self._token["user"].partition("@")[0])
        return self._agent or f"mcp-{member}"[:NAME_LENGTH]

    @cached_property
    def _project(self) -> str:
        if self._named_project:
            return str(self._named_project)
        projects = self._request("/projects")["projects"]
        if len(projects) == 1:
            return str(projects[0]["id"])
        names = ", ".join(project["name"] for project in projects[:20]) or "none"
        raise ThymaError(
            f"Name a project (yours: {names}), or connect to /mcp?project=NAME.", code="no_project"
        )

    def get(self, *segments: str, **query: str) -> Json:
        return self._request(self._path(segments), query=query)

    def post(self, *segments: str, body: Json) -> Json:
        return self._request(self._path(segments), body=body)

    def _path(self, segments: tuple[str, ...]) -> str:
        # An argument must stay one segment, whatever it holds.
        parts = (part.replace("/", "%2F") or " " for part in (self._project, *segments))
        return "/projects/" + "/".join(parts)

    def _request(self, path: str, **options: Any) -> Json:
        reply = from_thread.run(partial(self._call_api, path, **options))
        content = json.loads(reply.body)
        if not reply.is_ok:
            raise ThymaError(content["message"], code=content["code"])
        return dict(content)


async def serve(
    api: Application, token: Json, scope: Message, receive: Receive, send: Send
) -> None:
    known = [name for name, value in _connection_values(scope, token).items() if value]
    server = build_server(lambda call, _: LoopbackClient(api, scope, token, call), known)
    manager = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive, cast(Any, send))
