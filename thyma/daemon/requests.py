"""The daemon's request handlers."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path

from thyma import __version__
from thyma.client.caller import connect_as_caller
from thyma.client.connection import Connection, Target, locate
from thyma.context import context_for
from thyma.daemon import wire
from thyma.daemon.polling import Watchers
from thyma.hooks.dispatch import Hooks
from thyma.offline.delivery import deliver_first
from thyma.shared.errors import ThymaError
from thyma.shared.text.display import terminal_safe_json


def _json_line(reply: object) -> bytes:
    text = terminal_safe_json(json.dumps(reply, ensure_ascii=False))
    return f"{text}\n".encode()


class Requests:
    def __init__(self, watchers: Watchers) -> None:
        self._watchers = watchers
        self._hooks = Hooks(watchers.watch)
        self._started_at = datetime.now(UTC).isoformat(timespec="seconds")
        self.last_used = time.monotonic()

    def answer(self, arguments: list[str], environment: dict[str, str], payload: bytes) -> bytes:
        if arguments == ["status"]:
            return _json_line(self._status())
        self.last_used = time.monotonic()
        try:
            match arguments:
                case ["relay", host, moment]:
                    reply = self._hooks.answer(host, moment, environment, payload)
                    return reply + wire.END_OF_REPLY
                # Sent by a relay that release 1 installed, until the daemon has rebuilt it.
                case ["hook", host, moment]:
                    return self._hooks.answer(host, moment, environment, payload)
                case ["watch", folder, agent]:
                    self._watchers.watch(locate(Path(folder), environment), agent)
                case ["context", installation, *words] if installation == wire.installation():
                    return self._context(environment, *words)
        except ThymaError:
            pass  # Given no reply, the CLI runs the command itself and reports the error.
        return b""

    def _status(self) -> dict[str, object]:
        return {
            "pid": os.getpid(),
            "version": __version__,
            "installation": wire.installation(),
            "started_at": self._started_at,
        }

    def _context(self, environment: dict[str, str], folder: str, agent: str, task: str) -> bytes:
        target = locate(Path(folder), environment)

        def connect(target: Target) -> Connection:
            api = connect_as_caller(target)
            deliver_first(api)
            return api

        request = {"agent": agent, "task": task}
        return _json_line(context_for(target, request, connect, self._watchers.watch))
