"""The listening socket. The supervisor holds it, so the port stays reserved across web restarts."""

import errno
import socket
from ipaddress import ip_address

from thyma.shared.errors import ThymaError

DEFAULT_PORT = 8470


def listen(host: str, port: int | None) -> socket.socket:
    """Open the listening socket. Without `port`, try the default and then any free one."""
    try:
        return _listen(host, DEFAULT_PORT if port is None else port)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            raise ThymaError(
                f"Cannot listen on {host}, port {DEFAULT_PORT if port is None else port}: {error}. "
                "Choose another --host or --port.",
                code="cannot_listen",
            ) from None
    if port is None:
        return listen(host, 0)
    raise ThymaError(
        f"Port {port} on {host} is taken by another program. Stop that program, "
        "or run `thyma up --port N` (0 picks a free port).",
        code="port_taken",
    )


def _listen(host: str, port: int) -> socket.socket:
    # Prefer IPv4, which every client can reach, when a name has both kinds of address.
    family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    listener = socket.create_server(
        address, family=family, backlog=2048, dualstack_ipv6=address[0] == "::"
    )
    # uvicorn takes an inherited socket for a Unix one and skips this, which costs 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """Where this machine's clients find the server."""
    host, port = listener.getsockname()[:2]
    return _url("127.0.0.1" if ip_address(host).is_unspecified else host, port)


def host_settings(host: str, listener: socket.socket) -> dict[str, str]:
    bound, port = listener.getsockname()[:2]
    if ip_address(bound).is_unspecified:
        # Bound to every address. Host names behind NAT or port mapping cannot be known here.
        return {"THYMA_PUBLIC_URL": _url(socket.gethostname(), port), "THYMA_ALLOWED_HOSTS": "*"}
    return {"THYMA_PUBLIC_URL": _url(host, port), "THYMA_ALLOWED_HOSTS": _bracketed(bound)}


def _url(host: str, port: int) -> str:
    return f"http://{_bracketed(host)}:{port}"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
