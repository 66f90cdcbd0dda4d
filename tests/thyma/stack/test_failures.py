"""A start that cannot succeed names its cause."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests import ROOT
from tests.thyma.stack.homes import wait_until_gone
from thyma.stack import address


def test_a_taken_port_is_named(home, taken_port):
    message = home.run("up", "--port", str(taken_port), expect=1).stderr
    assert f"Port {taken_port} on 127.0.0.1 is taken" in message


def test_a_taken_default_port_gives_way_to_a_free_one(taken_port, monkeypatch):
    monkeypatch.setattr(address, "DEFAULT_PORT", taken_port)
    with address.listen("127.0.0.1", None) as listener:
        assert listener.getsockname()[1] != taken_port


def test_no_network_at_the_first_start_is_named(home, dead_port, public_folder):
    proxy = f"http://127.0.0.1:{dead_port}"
    offline = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
    result = home.run("up", "--port", "0", expect=1, THYMA_CACHE=str(public_folder), **offline)
    assert "Could not download Postgres" in result.stderr
    assert "network" in result.stderr


def test_data_of_another_major_version_is_named_and_left_alone(home):
    version = home.path / "postgres" / "PG_VERSION"
    version.parent.mkdir(parents=True)
    version.write_text("16\n")
    assert "from Postgres 16" in home.run("up", "--port", "0", expect=1).stderr
    assert list(version.parent.iterdir()) == [version]


def test_a_full_disk_is_named(home, tmp_path):
    # Mounting a small disk needs root, so every Python process is told that no byte is free.
    (tmp_path / "sitecustomize.py").write_text(
        "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free=0)"
    )
    message = home.run("up", "--port", "0", expect=1, PYTHONPATH=str(tmp_path)).stderr
    assert f"The disk is full: {home.path}" in message


@pytest.mark.parametrize("content", ['{"THYMA_SECRET_KEY": "kept",}', "[]", '{"THYMA_DEBUG": 1}'])
def test_damaged_settings_are_named_and_not_overwritten(home, content):
    home.path.mkdir()
    settings = home.path / "server.json"
    settings.write_text(content)
    assert f"Cannot read {settings}" in home.run("up", "--port", "0", expect=1).stderr
    assert settings.read_text() == content


def test_a_home_that_is_a_file_is_named(home):
    home.path.touch()
    assert "Not a directory" in home.run("up", expect=1).stderr


def test_before_any_up_nothing_is_started_or_created(home):
    assert home.json("status", expect=3)["running"] is False
    assert "not running" in home.run("down").stdout
    assert not home.path.exists()


def test_the_suites_own_services_vanish_when_it_is_killed():
    script = (
        "from tests.support.services import running_services\n"
        "with running_services() as services: input(services.redis_url + '\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as suite:
        folder = Path(suite.stdout.readline().removeprefix("unix://")).parent
        processes = psutil.Process(suite.pid).children(recursive=True)
        assert folder.is_dir()
        suite.kill()
    wait_until_gone(processes)
    assert not folder.exists()
