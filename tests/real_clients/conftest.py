import subprocess

import psutil
import pytest

from tests.real_clients.clients import CLIENTS, PATIENCE_SECONDS
from tests.real_clients.model import ScriptedModel
from tests.support.clients import wait_for
from tests.support.machine import Machine


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    if [name for name, link in psutil.net_if_stats().items() if link.isup] != ["lo"]:
        pytest.exit("Real clients run only without a network. Use `make test-clients`.", 2)


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture
def connect(team, model, tmp_path):
    """Runs `thyma install` for a tool, in one repository of one throwaway machine."""
    machine = Machine(tmp_path).join(team)
    subprocess.run(["git", "init", "-q"], cwd=machine.folder, env=machine.environment, check=True)
    machine("login", team.url, "--token", team.owner.token)

    def connect(host, *options, agent="ops"):
        client = CLIENTS[host](machine, model)
        machine("install", host, "--agent", agent, *options)
        # A hook does not wait for a daemon or a server that a busy machine makes slow. With the
        # local copy in place, it has the memories all the same.
        wait_for(lambda: any(machine.home.glob("copies/*/*/shared.json")), PATIENCE_SECONDS)
        return client

    yield connect
    machine("daemon", "stop")
    assert not (log := machine.home / "logs" / "daemon.log").exists(), log.read_text()
