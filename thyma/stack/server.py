"""The server's processes: Django's commands, the web server and Celery."""

import json
import os
import socket
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from thyma.client import config
from thyma.shared import processes
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.stack import backups, logs, paths
from thyma.stack.child import Child, Command, python_module

START_SECONDS = 120


def is_serving(url: str) -> bool:
    # A long timeout: after a crash, this request queues behind every agent's retry.
    connection = HTTPConnection(urlsplit(url).netloc, timeout=15)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


class Server:
    def __init__(self, settings: Mapping[str, str], lock: int) -> None:
        # By default glibc gives each thread an arena, which keeps the memory of its largest batch.
        self._environment = {"MALLOC_ARENA_MAX": "2", **os.environ, **settings}
        self._lock = lock

    def check_external(self, name: str) -> None:
        child = Child(self._command("setup", "thyma.stack.probe", name), self._lock)
        if not child.succeeds():
            raise ThymaError(
                f"Cannot use the server that {name} names: {child.cause().rstrip('.')}.\n"
                f"To use Thyma's own instead, run `{name}= thyma up`.",
                code="external_unusable",
            )

    def start_fetching_model(self) -> Child:
        arguments = python_module("thyma_web.manage", "fetch_model")
        log = paths.log_file("setup")
        command = Command("fetch_model", arguments, log, self._environment, shows_progress=True)
        return Child(command, self._lock)

    def prepare(self, url: str, *, back_up_first: bool) -> None:
        """Migrate, create the first owner if needed, and point this machine's CLI at the server."""
        reply = self._prepare_local(ask_to_upgrade=back_up_first)
        if reply.get("needs_upgrade"):
            logs.report("Backing up before the upgrade...")
            logs.report(
                f"Wrote {backups.take(backups.BEFORE_UPGRADE, self._environment['DATABASE_URL'])}"
            )
            self.prepare(url, back_up_first=False)
            return
        config.save_local_server(url=url, token=reply["token"], project_id=reply["project"]["id"])

    def renew_token(self, known: config.Server) -> None:
        """Replace this machine's token if it no longer works. The running server is left alone."""
        reply = self._prepare_local(ask_to_upgrade=True)
        if reply.get("needs_upgrade"):
            raise ThymaError("An older Thyma is running. Run `thyma down`, then `thyma up`.")
        project_id = known.project or reply["project"]["id"]
        config.save_local_server(url=known.url, token=reply["token"], project_id=project_id)

    def _prepare_local(self, *, ask_to_upgrade: bool) -> Json:
        known = config.local_server()
        sent = {"token": known.token if known else None, "ask_to_upgrade": ask_to_upgrade}
        command = self._command("setup", "thyma_web.manage", "prepare_local")
        with tempfile.TemporaryFile(dir=paths.stack_dir()) as output:
            Child(command, self._lock, stdin=json.dumps(sent).encode(), stdout=output).finish()
            output.seek(0)
            return dict(json.loads(output.readlines()[-1]))

    def web(self, listener: socket.socket) -> Command:
        arguments = python_module(*processes.WEB, f"--fd={listener.fileno()}")
        log = paths.log_file("web")
        return Command("web", arguments, log, self._environment, descriptors=[listener.fileno()])

    def worker(self) -> Command:
        return self._celery("worker", *processes.WORKER)

    def beat(self) -> Command:
        schedule = paths.stack_dir() / "beat-schedule"
        return self._celery("beat", *processes.BEAT, f"--schedule={schedule}")

    def _celery(self, role: str, *module_and_arguments: str) -> Command:
        command = self._command(role, *module_and_arguments)
        # Each has one thread, and a larger pool would keep a second connection open for nothing.
        return replace(command, environment=self._environment | {"THYMA_WEB_THREADS": "1"})

    def _command(self, name: str, module: str, *arguments: str) -> Command:
        return Command(
            name, python_module(module, *arguments), paths.log_file(name), self._environment
        )
