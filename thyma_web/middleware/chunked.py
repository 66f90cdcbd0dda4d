"""ASGI middleware that buffers a chunked body and adds its Content-Length.

Without that header, Django's WSGI handler reads the body as empty.
"""

from thyma.shared.text.limits import REQUEST_BYTES
from thyma_web.asgi_types import Application, Message, Receive, Send


def content_length_middleware(application: Application) -> Application:
    async def measure(scope: Message, receive: Receive, send: Send) -> None:
        headers = scope.get("headers", [])
        if not any(name == b"transfer-encoding" for name, _ in headers):
            return await application(scope, receive, send)

        body = bytearray()
        # One byte past the limit is enough for Django to refuse it.
        while len(body) <= REQUEST_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            if not message.get("more_body"):
                break

        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        measured = [*headers, (b"content-length", b"%d" % len(body))]
        return await application(scope | {"headers": measured}, replay, send)

    return measure
