"""The container files, as far as no engine is needed. test_scale_out.py runs their commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import ROOT


def program(name):
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return found or pytest.skip(f"needs {name}")


def test_hadolint_finds_nothing():
    command = [program("hadolint"), "--failure-threshold=style", ROOT / "Dockerfile"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_compose_needs_its_secrets_and_publishes_only_the_web_server(tmp_path):
    shutil.copy(ROOT / "compose.yaml", tmp_path)

    def config(settings):
        (tmp_path / ".env").write_text(settings)
        command = [program("docker-compose"), "config", "--format=json"]
        environment = {"HOME": str(tmp_path)}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)

    assert b"Put a long random key in .env" in config("POSTGRES_PASSWORD=abc\n").stderr
    done = config("POSTGRES_PASSWORD=abc\nTHYMA_SECRET_KEY=key\nTHYMA_EMBEDDING_MODEL=a/b\n")
    assert (done.returncode, done.stderr) == (0, b"")
    services = json.loads(done.stdout)["services"]
    assert services.keys() == {"web", "worker", "beat", "postgres", "redis"}
    ports = [(name, p["host_ip"]) for name, each in services.items() for p in each.get("ports", [])]
    assert ports == [("web", "127.0.0.1")]
    assert services["worker"]["environment"]["DATABASE_URL"].endswith(":abc@postgres/thyma")
    assert services["web"]["build"]["args"] == {"THYMA_EMBEDDING_MODEL": "a/b"}
