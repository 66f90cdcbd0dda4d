import pytest
from django.utils import timezone

from projects.models import Token
from tests.support.gate import Gate
from tests.support.machine import Machine


@pytest.fixture(scope="module")
def hook_home(tmp_path_factory):
    """One home, with its relay and its daemon, which serves every test of a file."""
    owner = Machine(tmp_path_factory.mktemp("hooks"))
    owner("install", "claude-code", "--user")
    yield owner.home
    owner("daemon", "stop")
    assert not (log := owner.home / "logs" / "daemon.log").exists(), log.read_text()


@pytest.fixture
def machine(team, hook_home, tmp_path):
    """In a repository of the team's project, as the agent "ops"."""
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token, "THYMA_AGENT": "ops"}
    yield Machine(tmp_path, hook_home, **environment).join(team)
    # The shared daemon would go on polling every finished test's project.
    Token.objects.filter(user=team.user).update(revoked_at=timezone.now())


@pytest.fixture
def gate(team):
    gate = Gate(team.url)
    yield gate
    gate.close()


@pytest.fixture
def laptop(team, gate, tmp_path):
    """With a home of its own, logged in through the gate, and nothing installed yet."""
    made = Machine(tmp_path)
    made("login", gate.url, "--token", team.owner.token)
    (made.folder / ".thyma").mkdir()
    (made.folder / ".thyma/project.toml").write_text(
        f'id = "{team.project.public_id}"\nserver = "{gate.url}"\n'
    )
    yield made
    if (made.home / "daemon").exists():
        made("daemon", "stop")
    assert not (log := made.home / "logs" / "daemon.log").exists(), log.read_text()


@pytest.fixture
def alone(laptop):
    """Without the daemon, so that only commands deliver."""
    laptop.environment["THYMA_DAEMON"] = "off"
    return laptop
