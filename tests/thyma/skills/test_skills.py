"""Every command in the skills is run, in the order in which it is written."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.clients import ok
from thyma.cli.main import cli as root
from thyma.install.installer import SKILLS

LONG_RULE = (
    "- Before merging scheduler changes, run the race detector on the whole package.\n"
    + "  It has caught three deadlocks that the ordinary tests missed, each of which took a day.\n"
    * 4
)


@pytest.mark.parametrize("path", sorted(SKILLS.glob("*/SKILL.md")), ids=lambda p: p.parent.name)
def test_every_command_in_a_skill_works(path, cli, api, monkeypatch):
    text = path.read_text()
    name, description = re.match(r"---\nname: (.+)\ndescription: (.+)\n---\n", text).groups()
    assert name == path.parent.name
    # A colon or a hash would change its meaning as YAML.
    assert len(description) < 1024
    assert not re.search(": | #", description)

    fact = api.learn("ops", "Acme Corp pays Net-15")
    api.learn("ops", "Acme Corp pays Net-15.")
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
    environment = cli.environment | {"HOME": str(cli.folder), "CLAUDE_CONFIG_DIR": None}
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    assert len(commands) > 5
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
    assert len(api.export("ops")) > 2
    # No command hides in the prose, where this test would not run it.
    assert "`thyma " not in text
