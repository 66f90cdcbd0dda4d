"""In-process calls to the API, with the credentials of an outer request."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from thyma import __version__
from thyma_web.asgi_types import Application, Message

# The headers that identify the caller. The others describe the outer request's body and protocol.
_FORWARDED_HEADERS = (b"authorization", b"host", b"thyma-agent", b"thyma-session", b"x-forwarded-")


@dataclass(frozen=True)
class Reply:
    start: Message
    body: bytes

    @property
    def is_ok(self) -> bool:
        return bool(self.start["status"] == 200)


async def call_api(
    api: Application,
    outer: Message,
    path: str,
    *,
    query: dict[str, str] | None = None,
    body: dict[str, Any] | None = None,
) -> Reply:
    payload = b"" if body is None else json.dumps(body).encode()
    headers = [
        *(header for header in outer["headers"] if header[0].startswith(_FORWARDED_HEADERS)),
        (b"user-agent", f"thyma-mcp/{__version__}".encode()),
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(payload)),
    ]
    scope = outer | {
        "method": "GET" if body is None else "POST",
        "path": f"/api/v1{path}".encode(errors="replace").decode(),
        "query_string": urlencode(query or {}, errors="replace").encode(),
        "headers": headers,
    }
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": payload}

    async def send(message: Message) -> None:
        sent.append(message)

    await api(scope, receive, send)
    return Reply(sent[0], b"".join(message.get("body", b"") for message in sent[1:]))
