"""The embedded Redis. It stores nothing on disk, since pending work is recorded in Postgres."""

import socket
from pathlib import Path

from thyma.stack.child import Child, Command

START_SECONDS = 30


class Redis:
    def __init__(self, *, programs: Path, sockets: Path, log: Path) -> None:
        self._socket = sockets / "redis.sock"
        self.url = f"unix://{self._socket}"
        settings = {
            "port": "0",
            "unixsocket": str(self._socket),
            "unixsocketperm": "600",
            "dir": str(sockets),
            "save": "",
            "maxmemory": "128mb",
            "maxmemory-policy": "noeviction",  # Celery breaks if its keys vanish.
        }
        options = [part for name, value in settings.items() for part in (f"--{name}", value)]
        self.command = Command("redis", [str(programs / "redis-server"), *options], log)

    def wait_until_ready(self, child: Child) -> None:
        child.wait_until(self._accepts, START_SECONDS)

    def _accepts(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            return connection.connect_ex(str(self._socket)) == 0
