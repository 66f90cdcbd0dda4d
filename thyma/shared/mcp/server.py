"""The MCP server, built on the official SDK and independent of the transport."""

import json
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from anyio import to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import ValidationError

from thyma import __version__
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.mcp.tools import END_USER_TOOLS, TOOLS, Client, Tool
from thyma.shared.text.display import shorten, terminal_safe_json

INSTRUCTIONS = (
    "The memory that this project's agents share. Call `context` before each task, and `close` "
    "at the end. A `thyma` command in a reply is the tool of that name."
)
# Without the two negative hints, a client takes a tool for dangerous, and asks at every call.
_ANNOTATIONS = {
    "reads": types.ToolAnnotations(read_only_hint=True),
    "adds": types.ToolAnnotations(destructive_hint=False, open_world_hint=False),
}

# Builds an API client from a tool call's arguments and the MCP client's self-reported name.
ClientFactory = Callable[[Tool, str], Client]


def _schema(tool: type[Tool], known: frozenset[str]) -> Json:
    """Plain types only: some models' APIs reject `anyOf`, which is how None is spelled."""
    schema = tool.model_json_schema()
    properties = {}
    for name, field in schema["properties"].items():
        if name in known:
            continue
        merged = field | field.get("anyOf", [{}])[0]
        properties[name] = {
            k: v for k, v in merged.items() if k not in ("anyOf", "title", "default")
        }
    required = schema.get("required", [])
    in_order = dict(sorted(properties.items(), key=lambda each: each[0] not in required))
    return {"type": "object", "properties": in_order, "required": required}


@cache
def _listing(known: frozenset[str]) -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=" ".join((tool.__doc__ or "").split()),
            input_schema=_schema(tool, known),
            annotations=_ANNOTATIONS[tool.effect],
        )
        for name, tool in TOOLS.items()
    ]


def _parse(name: str, arguments: Json) -> Tool:
    if name not in TOOLS:
        known = ", ".join(TOOLS)
        raise ThymaError(f"No tool {shorten(name, 40)}. There are: {known}.", code="no_such_tool")
    try:
        # Some models fill in every argument, with null for those that they mean to leave out.
        present = {key: value for key, value in arguments.items() if value is not None}
        return TOOLS[name].model_validate(present)
    except ValidationError as error:
        problems = (f"{shorten(str(e['loc'][0]), 40)}: {e['msg']}" for e in error.errors()[:5])
        raise ThymaError("; ".join(problems), code="invalid") from None


def _run(call: Tool, client: Client) -> Json:
    if client.whose and not isinstance(call, END_USER_TOOLS):
        raise ThymaError(
            "A connection for an end user cannot use this tool.", code="wrong_end_user"
        )
    return call.run(client)


def _result(reply: Json, *, is_error: bool = False) -> types.CallToolResult:
    text = terminal_safe_json(json.dumps(reply, ensure_ascii=False))
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, structured_content=reply, is_error=is_error)


def build_server(make_client: ClientFactory, known: Collection[str]) -> Server[Any]:
    """`known` names the arguments that the connection supplies. They are accepted, not listed."""

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_listing(frozenset(known)))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client_params = context.session.client_params
        client_name = client_params.client_info.name if client_params else ""
        try:
            call = _parse(params.name, params.arguments or {})
            return _result(
                await to_thread.run_sync(lambda: _run(call, make_client(call, client_name)))
            )
        except ThymaError as error:
            return _result({"code": error.code, "message": error.message}, is_error=True)

    return Server(
        "thyma",
        version=__version__,
        title="Thyma",
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
