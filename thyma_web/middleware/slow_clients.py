"""ASGI middleware that keeps a slow or stalled client from holding a web thread."""

import asyncio
import json

from django.conf import settings

from thyma.shared.text.limits import REQUEST_BYTES
from thyma_web.asgi_types import Application, Message, Receive, Send


def upload_middleware(application: Application) -> Application:
    """Read a request's body before it gets a thread.

    A chunked body also gets a Content-Length, without which Django reads it as empty.
    """

    async def serve(scope: Message, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", []))
        is_chunked = b"transfer-encoding" in headers
        length = int(headers.get(b"content-length", 0))
        if not (is_chunked or length):
            return await application(scope, receive, send)

        body, has_more = bytearray(), True
        # Past the limit, Django refuses the request.
        while has_more and max(length, len(body)) <= REQUEST_BYTES:
            try:
                message = await asyncio.wait_for(receive(), settings.WAIT_SECONDS)
            except TimeoutError:
                return await _refuse_stalled_upload(send)
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            has_more = message.get("more_body", False)

        unread = [{"type": "http.request", "body": bytes(body), "more_body": has_more}]
        deadline = asyncio.get_running_loop().time() + settings.WAIT_SECONDS

        async def replay() -> Message:
            if unread:
                return unread.pop()
            # Django skips over the rest of an oversized form, on a thread.
            try:
                async with asyncio.timeout_at(deadline if has_more else None):
                    return await receive()
            except TimeoutError:
                return {"type": "http.disconnect"}

        if is_chunked:
            measured = [*scope["headers"], (b"content-length", b"%d" % len(body))]
            scope = scope | {"headers": measured}
        return await application(scope, replay, send)

    return serve


async def _refuse_stalled_upload(send: Send) -> None:
    error = {
        "code": "upload_stalled",
        "message": "The rest of the request did not arrive, so nothing was done. Send it again.",
    }
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": 408, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(error).encode()})


def download_middleware(application: Application) -> Application:
    """Drop the rest of a reply if the client stops reading, so that its thread can finish.

    The server then closes the connection, and the client can tell that the reply is incomplete.
    """

    async def serve(scope: Message, receive: Receive, send: Send) -> None:
        has_stalled = False

        async def send_unless_stalled(message: Message) -> None:
            nonlocal has_stalled
            if has_stalled:
                return
            try:
                async with asyncio.timeout(settings.WAIT_SECONDS):
                    await send(message)
            except TimeoutError:
                has_stalled = True

        await application(scope, receive, send_unless_stalled)

    return serve
