"""The daemon's protocol. This module imports almost nothing, since start-up time dominates.

The daemon first sends one byte, because a frozen or exiting one accepts connections too. A request
is NUL-terminated fields (the protocol, the number of arguments, the arguments, the environment's
entries, an empty field) followed by the payload. The daemon replies and closes. A hook's reply ends
with a NUL, so that a lost reply is never mistaken for "allow". relay.c and relay.pl implement the
same protocol.
"""

import _socket
import os
import sys

PROTOCOL = b"thyma1"
SOCKET_NAME = "socket"
END_OF_REPLY = b"\0"
# How long a coding tool may pause while it writes a payload.
PAYLOAD_SECONDS = 0.7
# A daemon that takes longer to send its first byte is stalled.
ALIVE_SECONDS = 0.3
# A responsive daemon may be waiting for the server. The guard's timeout is shorter, which leaves
# time to check the command without the daemon.
HOOK_SECONDS = 5
GUARD_SECONDS = 3
_MAX_ADDRESS_BYTES = 100


class NotRunning(Exception):
    pass


class Stalled(Exception):
    """The daemon is running but does not respond."""


def daemon_folder() -> str:
    """A folder in `home_dir()`. Its logic is repeated here because that module imports slowly."""
    home = os.environ.get("THYMA_HOME")
    if not home:
        default = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
        xdg_home = os.environ.get("XDG_DATA_HOME", "").strip()
        home = f"{xdg_home if xdg_home.startswith('/') else default}/thyma"
    return os.path.abspath(os.path.expanduser(f"{home}/daemon"))


def is_enabled() -> bool:
    return os.environ.get("THYMA_DAEMON", "").strip().lower() not in ("off", "0", "false", "no")


def installation() -> str:
    return os.path.dirname(os.path.dirname(__file__))


def encode(arguments: list[str], environment: dict[str, str], payload: bytes = b"") -> bytes:
    entries = [f"{name}={value}" for name, value in environment.items()]
    fields = "\0".join([str(len(arguments)), *arguments, *entries])
    return b"%s\0%s\0\0%s" % (PROTOCOL, os.fsencode(fields), payload)


def decode(request: bytes) -> tuple[list[str], dict[str, str], bytes]:
    protocol, count, rest = request.split(b"\0", 2)
    if protocol != PROTOCOL:
        raise ValueError("an unknown protocol")
    *arguments, rest = rest.split(b"\0", int(count))
    entries, _, payload = (b"\0" + rest).partition(b"\0\0")
    pairs = (entry.partition("=") for entry in os.fsdecode(entries).split("\0"))
    return list(map(os.fsdecode, arguments)), {name: value for name, _, value in pairs}, payload


def ask(request: bytes, timeout: float, *, alive_seconds: float = ALIVE_SECONDS) -> bytes:
    """Return the reply, or b"" if the daemon accepted the request but did not answer in time."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(alive_seconds)
        _connect(connection)
        if not connection.recv(1):
            raise NotRunning
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        return _read_reply(connection, timeout)
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        raise NotRunning from None
    except OSError:
        raise Stalled from None
    finally:
        connection.close()


def _read_reply(connection: _socket.socket, timeout: float) -> bytes:
    connection.settimeout(timeout)
    try:
        return b"".join(iter(lambda: connection.recv(65536), b""))
    except OSError:
        return b""


def _connect(connection: _socket.socket) -> None:
    folder = daemon_folder()
    if os.stat(folder).st_uid != os.geteuid():
        raise PermissionError(folder)
    if len(os.fsencode(address := f"{folder}/{SOCKET_NAME}")) <= _MAX_ADDRESS_BYTES:
        return connection.connect(address)
    previous_cwd = os.getcwd()
    os.chdir(folder)
    try:
        return connection.connect(SOCKET_NAME)
    finally:
        os.chdir(previous_cwd)


def print_context(words: list[str]) -> bool:
    """Run a plain `thyma context` in the daemon. False means the caller must run it itself."""
    words = [word for word in words if word != "--json"]
    if len(words) != 2 or any(word.startswith("-") for word in words) or not is_enabled():
        return False
    try:
        request = encode(["context", installation(), os.getcwd(), *words], dict(os.environ))
        reply = ask(request, timeout=120)
    except (NotRunning, Stalled, OSError):
        return False
    if not reply.endswith(b"}\n") or sys.stdout is None:
        return False
    sys.stdout.buffer.write(reply)
    return True
