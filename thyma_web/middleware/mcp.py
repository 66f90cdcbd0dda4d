"""ASGI middleware that authenticates requests to /mcp and passes them to the MCP SDK."""

import asyncio
import json
from importlib import import_module
from urllib.parse import parse_qsl, urlsplit

from thyma_web.asgi_types import Application, Message, Receive, Send
from thyma_web.mcp.loopback import call_api


def mcp_middleware(api: Application) -> Application:
    async def route(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].removesuffix("/") != "/mcp":
            return await api(scope, receive, send)
        if _is_from_another_site(scope):
            return await _refuse_origin(send)
        query = parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
        # /whoami takes no parameter, so it refuses the unknown ones as every route does.
        unknown = {name: "" for name, _ in query if name not in ("project", "agent", "user_id")}
        identity = await call_api(api, scope, "/whoami", query=unknown)
        if not identity.is_ok:
            await send(identity.start)
            return await send({"type": "http.response.body", "body": identity.body})
        # Imported lazily, to save the SDK's load time and memory where no client uses MCP.
        handler = await asyncio.to_thread(import_module, "thyma_web.mcp.handler")
        await handler.serve(api, json.loads(identity.body), scope, receive, send)
        return None

    return route


def _is_from_another_site(scope: Message) -> bool:
    headers = dict(scope["headers"])
    try:
        return b"origin" in headers and urlsplit(headers[b"origin"]).netloc != headers.get(b"host")
    except ValueError:
        return True


async def _refuse_origin(send: Send) -> None:
    error = {"code": "forbidden", "message": "Pages of other sites may not call /mcp."}
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 403, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(error).encode()})
