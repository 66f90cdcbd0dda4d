"""Starts a temporary Thyma with `thyma up`, and calls its HTTP API."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import httpx
import psutil

Json = dict[str, Any]

_BATCH = 1000
_KEPT = ("THYMA_CACHE", "THYMA_EMBEDDING_MODEL")
_DROPPED = ("THYMA_", "DATABASE_URL", "REDIS_URL", "DJANGO_")


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _KEPT or not name.startswith(_DROPPED)
        }
        self._environment = inherited | {"THYMA_HOME": str(path)}

    def run(self, *words: str, folder: Path) -> subprocess.CompletedProcess[bytes]:
        command = [sys.executable, "-P", "-m", "thyma", *words]
        return subprocess.run(
            command, env=self._environment, cwd=folder, stdout=subprocess.PIPE, check=False
        )

    def thyma(self, *words: str) -> Json:
        done = self.run(*words, "--json", folder=self.path)
        if done.returncode:
            sys.exit(f"`thyma {' '.join(words)}` failed.")
        return dict(json.loads(done.stdout))

    def enter(self) -> None:
        """Make this process use the home, and no database that its environment named."""
        os.environ.clear()
        os.environ.update(self._environment)

    def shell(self, code: str) -> str:
        """Run Python in the server's settings, and return what it prints."""
        command = [sys.executable, "-P", "-m", "thyma_web.manage", "shell", "-v0", "-c", code]
        return subprocess.check_output(command, env=self._environment, text=True)

    def finish_comparing(self) -> None:
        """Build the vector indexes and look for duplicates now, which the worker does slowly."""
        self.shell(
            "from memories.search.hnsw import update_indexes; update_indexes();"
            "from memories.upkeep.checking import check_stores; check_stores(float('inf'))"
        )

    def megabytes(self) -> float:
        """Sum the processes' proportional set sizes, so shared pages count once. Linux only."""
        pids = {each["name"]: each["pid"] for each in self.thyma("status")["processes"]}
        supervisor = psutil.Process(pids["supervisor"])
        total = 0
        for process in (supervisor, *supervisor.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):  # Postgres starts and ends workers.
                total += process.memory_full_info().pss
        return total / 1e6


class Stack:
    def __init__(self, home: Home, http: httpx.Client) -> None:
        self.home = home
        self._http = http
        self.url = http.base_url
        self.authorization = http.headers["Authorization"]
        self._of_thread = threading.local()

    def get(self, path: str) -> Json:
        return _reply(self._http.get(path))

    def post(self, path: str, **body: Any) -> Json:
        return _reply(self._http.post(path, json=body))

    def post_lightly(self, path: str, body: Json) -> None:
        """POST with http.client. In a load test, httpx would take CPU time from the server."""
        if not hasattr(self._of_thread, "connection"):
            self._of_thread.connection = HTTPConnection(self.url.host, self.url.port, timeout=60)
        headers = {"Authorization": self.authorization, "Content-Type": "application/json"}
        connection, address = self._of_thread.connection, self.url.path.rstrip("/") + path
        connection.request("POST", address, json.dumps(body).encode(), headers)
        response = connection.getresponse()
        if not response.read() or response.status != HTTPStatus.OK:
            raise HTTPException(f"{path} answered {response.status}")

    def new_project(self, name: str) -> str:
        """Create a project, and return its path in the API."""
        return f"/projects/{self.post('/projects', name=name)['id']}"

    def load(self, project: str, memories: Sequence[Json]) -> list[str]:
        ids: list[str] = []
        for start in range(0, len(memories), _BATCH):
            batch = memories[start : start + _BATCH]
            ids += self.post(f"{project}/memories/batch", memories=batch)["ids"]
            if len(memories) > _BATCH:
                print(f"Loaded {len(ids):,} of {len(memories):,}", file=sys.stderr)
        self.wait_for_embeddings()
        return ids

    def wait_for_embeddings(self) -> None:
        while (search := self.get("/status")["search"])["mode"] == "hybrid" and search["pending"]:
            time.sleep(1)

    def describe(self) -> str:
        search = self.get("/status")["search"]
        return f"Search: {search['mode']}, model {search['model']}. {os.cpu_count()} cores."


def _reply(response: httpx.Response) -> Json:
    if response.is_error:
        sys.exit(f"{response.request.url} answered {response.status_code}: {response.text}")
    return dict(response.json())


@contextmanager
def running_stack(kept_home: Path | None = None) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        path = kept_home or Path(cleanup.enter_context(tempfile.TemporaryDirectory("-thyma")))
        path.mkdir(parents=True, exist_ok=True)
        if kept_home is None:
            # Under root, Postgres runs as another user, who must be able to enter it.
            path.chmod(0o711)
        home = Home(path.absolute())
        cleanup.callback(home.thyma, "down")
        home.thyma("up", "--detach", "--port", "0")
        http = httpx.Client(
            base_url=f"{home.thyma('status')['url']}/api/v1",
            headers={"Authorization": f"Bearer {home.thyma('token', 'create')['token']}"},
            timeout=1800,
            trust_env=False,
        )
        yield Stack(home, cleanup.enter_context(http))
