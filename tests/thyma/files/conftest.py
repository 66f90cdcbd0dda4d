import subprocess

import pytest

from tests.thyma.files.support import RACE_RULE
from thyma.client.connection import locate
from thyma.files.remote import Remote
from thyma.files.rewriting import tidy_file


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    """The real home's settings could change a tool's limit."""
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))


@pytest.fixture
def repo(empty_home, cli):
    subprocess.run(["git", "init", "-q"], cwd=cli.folder, check=True)
    return cli.folder


@pytest.fixture
def rules(repo):
    path = repo / "AGENTS.md"
    path.write_text(f"# Rules\n\n- Be brief.\n{RACE_RULE}\n")
    return path


@pytest.fixture
def remote(team, tmp_path):
    """What the commands use, in this process: quicker, and open to interruption."""
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token}
    return Remote(locate(tmp_path, environment, project=team.project.public_id).connect(), "ops")


@pytest.fixture
def moved(rules, remote):
    return {"id": tidy_file(rules, remote).ids[0]}
