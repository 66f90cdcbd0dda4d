import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests import ROOT
from tests.support.clients import Cli
from thyma import __version__
from thyma.cli.main import cli as root
from thyma.cli.reference import reference, walk

COMMANDS = [each for each in walk() if not isinstance(each.command, click.Group)]


def test_the_reference_matches_the_help():
    written = (ROOT / "docs" / "cli.md").read_text()
    assert written == reference(), "Run `make docs`."


@pytest.mark.parametrize("context", COMMANDS, ids=lambda each: each.command_path)
def test_every_command_takes_json_and_has_examples_that_parse(context):
    assert any("--json" in parameter.opts for parameter in context.command.params)
    lines = [line.strip() for line in context.command.help.partition("Examples:")[2].splitlines()]
    examples = [line for line in lines if context.command_path in line]
    assert examples
    for example in (line for line in examples if line.startswith(context.command_path)):
        words = shlex.split(
            example.removeprefix(context.command_path).split(" < ")[0].split(" > ")[0],
            comments=True,
        )
        try:
            context.command.make_context(context.command.name, words, click.Context(root))
        except click.BadParameter as error:
            assert isinstance(error.param.type, click.Path | click.File), example  # noqa: PT017


def test_version_help_and_completion_need_no_server(tmp_path):
    machine = Cli(tmp_path)
    assert machine("--version") == f"thyma {__version__}\n"
    assert machine("--help", "prune") == machine("help", "prune") == machine("prune", "-h")
    script = machine("completion", "bash")
    ask = "COMP_WORDS=(thyma wi); COMP_CWORD=1; _thyma_completion thyma; echo ${COMPREPLY[*]}"
    path = f"{Path(sys.executable).parent}:{machine.environment['PATH']}"
    offered = subprocess.check_output(["bash", "-c", f"{script}\n{ask}"], env={"PATH": path})
    assert offered.split() == [b"wipe-type", b"wipe"]


def test_the_help_lists_a_dozen_commands_and_help_all_lists_every_one(tmp_path):
    def listed(*words):
        return re.findall(r"^  ([a-z][a-z-]+)  ", Cli(tmp_path)(*words), flags=re.M)

    assert len(listed("--help")) == 12
    assert "`thyma --help all`" in Cli(tmp_path)("--help")
    assert listed("--help", "all") == listed("help", "all") == root.list_commands(None)


def test_asking_for_context_imports_nothing_heavy(cli):
    report = cli.run("context", "ops", "a task", PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "click" in imported
    assert not imported & {"django", "pydantic", "numpy", "rattler", "httpx", "psycopg", "asyncio"}
