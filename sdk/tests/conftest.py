"""A real server, started by the `thyma` of the main environment. Each test has its own project."""

import json
import os
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import httpx2
import pytest
from hypothesis import settings

from tests.relay import Relay
from thyma_client import AsyncThyma, Thyma

ROOT = Path(__file__).resolve().parents[2]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Nothing may leave this machine.
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false")


@pytest.fixture(scope="session")
def server():
    """The owner's client for the API's root."""
    dropped = ("THYMA_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
    kept = {k: v for k, v in os.environ.items() if k == "THYMA_CACHE" or not k.startswith(dropped)}
    # Not under TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="thyma-test-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        environment = kept | {"THYMA_HOME": f"{folder}/home", "THYMA_FORGES": "none"}

        def thyma(*words):
            command = [ROOT / ".venv/bin/thyma", *words, "--json"]
            return json.loads(subprocess.check_output(command, cwd=folder, env=environment))

        try:
            url = thyma("up", "--detach", "--port", "0")["url"]
            headers = {"Authorization": f"Bearer {thyma('token', 'create')['token']}"}
            options = {"headers": headers, "timeout": 60, "trust_env": False}
            with httpx2.Client(base_url=f"{url}/api/v1", **options) as owner:
                yield owner
        finally:
            thyma("down")


@pytest.fixture(autouse=True)
def project(server, monkeypatch):
    """A new project, in the environment's variables with a token for one agent of it."""
    name = f"shop-{uuid.uuid4().hex[:10]}"
    server.post("projects", json={"name": name}).raise_for_status()
    scope = {"project": name, "agent": "support", "may_erase": True}
    token = server.post("tokens", json=scope).raise_for_status().json()
    monkeypatch.setenv("THYMA_URL", str(server.base_url).removesuffix("/api/v1/"))
    monkeypatch.setenv("THYMA_PROJECT", name)
    monkeypatch.setenv("THYMA_TOKEN", token["token"])
    return name


@pytest.fixture
def owner_token(server):
    return server.headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture
def memory(project):
    with Thyma("support", timeout=60) as client:
        yield client


@pytest.fixture
def async_memory(project):
    return AsyncThyma("support", timeout=60)


@pytest.fixture
def relay(memory):
    with Relay(memory.url) as running:
        yield running


@pytest.fixture
def dead_url():
    """Ours, so that nobody else answers there, but refusing every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
