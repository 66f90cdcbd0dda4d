"""Every command in the skills is run, in the order in which it is written."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.clients import ok
from tests.support.git import git
from thyma.cli.main import cli as root
from thyma.install.installer import SKILLS

LONG_RULE = (
    "- Before merging scheduler changes, run the race detector on the whole package.\n"
    + "  It has caught three deadlocks that the ordinary tests missed, each of which took a day.\n"
    * 4
)


@pytest.mark.parametrize("path", sorted(SKILLS.glob("*/SKILL.md")), ids=lambda p: p.parent.name)
def test_a_skill_names_itself_and_each_file_beside_it(path):
    text = path.read_text()
    name, description = re.match(r"---\nname: (.+)\ndescription: (.+)\n---\n", text).groups()
    assert name == path.parent.name
    # A colon or a hash would change its meaning as YAML.
    assert len(description) < 1024
    assert not re.search(": | #", description)
    beside = {each.name for each in path.parent.glob("*.md")} - {path.name}
    assert set(re.findall(r"^- `(\w+\.md)`", text, re.MULTILINE)) == beside
    # Every session loads it.
    assert len(text.encode()) < 3400


@pytest.mark.parametrize(
    "path", sorted(SKILLS.glob("*/*.md")), ids=lambda p: p.parent.name + p.stem
)
def test_every_command_in_a_skill_works(path, cli, api, monkeypatch):
    text = path.read_text()
    fact = api.learn("ops", "Acme Corp pays Net-15")
    for twin in ("Refunds take five days", "Refunds take five days."):
        api.learn("ops", twin)
    ok(api.post("agents", json={"name": "other"}))
    values = {
        "AGENT": "ops",
        "OTHER_AGENT": "other",
        "NEW_AGENT": "successor",
        "MEMORY_ID": fact["id"],
        "MESSAGE_ID": ok(api.post("messages", json={"to": "ops", "text": "A limit?"}))["id"],
        "REQUEST_ID": ok(api.post("requests", json={"agent": "ops", "kind": "tidy"}))["request"][
            "id"
        ],
    }
    monkeypatch.chdir(cli.folder)
    Path("MEMORY.md").write_text(LONG_RULE)
    Path("AGENTS.md").write_text("- Run the linter before each commit.\n")
    git(cli.folder, "init")
    git(cli.folder, "add", "AGENTS.md")
    git(cli.folder, "commit", "--message", "Add a rule")
    environment = cli.environment | {"HOME": str(cli.folder), "CLAUDE_CONFIG_DIR": None}
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    assert len(commands) > 3
    for line in commands:
        command, _, output_file = line.partition(" > ")
        program, *words = (values.get(word, word) for word in shlex.split(command))
        if "--plan" in words:
            Path("MEMORY.md").write_text(LONG_RULE)
        result = CliRunner().invoke(root, words, env=environment, catch_exceptions=False)
        assert (program, result.exit_code) == ("thyma", 0), f"{line}\n{result.output}"
        if output_file:
            Path(output_file).write_text(result.stdout)
    assert Path("MEMORY.md").read_text() == LONG_RULE
    # No command hides in the prose, where this test would not run it.
    assert "`thyma " not in text
