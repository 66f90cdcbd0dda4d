"""Memories at a file and at an error, and seeded rules, as each real client gets them."""

import re
import subprocess

import pytest

from tests.real_clients.clients import CLIENTS, PATIENCE_SECONDS, write
from tests.support.clients import wait_for

AT_FILE = "Keep the jitter in every back-off"
AT_NEW_FILE = "Name each index after its table"
AT_ERROR = "wait for the month's closing job"
INSTRUCTION_FILES = {
    "AGENTS.md": "",
    "CLAUDE.md": "@docs/imported.md\n\n",
    "GEMINI.md": "",
    "docs/imported.md": "",
    ".github/copilot-instructions.md": "",
    ".claude/rules/general.md": "",
    "db/AGENTS.md": "",
    "db/CLAUDE.md": "",
    "db/GEMINI.md": "",
    ".claude/rules/sql.md": "---\npaths:\n  - db/*.sql\n---\n",
    ".cursor/rules/sql.mdc": "---\nglobs: db/*.sql\n---\n",
    ".github/instructions/sql.instructions.md": "---\napplyTo: db/*.sql\n---\n",
}


def wait_for_copy(client, text):
    wait_for(lambda: client.machine.files_containing(text), PATIENCE_SECONDS)


@pytest.mark.parametrize("host", CLIENTS)
def test_a_rule_for_a_path_and_a_rule_for_an_error_reach_the_model(host, connect, api):
    api.learn("lead", AT_FILE, paths=["billing/retries.py"])
    api.learn("lead", AT_NEW_FILE, paths=["*.sql"])
    last = api.practice("lead", "LedgerLockedError", AT_ERROR)
    client = connect(host)
    write(client.folder / "billing/retries.py", "DELAY = 1\n")
    write(client.folder / "close.sh", "echo 'LedgerLockedError: 2031-04' >&2; exit 3\n")
    wait_for_copy(client, last["id"])
    requests = client.run(
        "Carry on",
        client.read("billing/retries.py"),
        client.write("index.sql", "-- To do\n"),
        client.shell("sh close.sh"),
        client.shell("cat billing/retries.py index.sql; sh close.sh"),
    )
    shown = [[each.count(rule) for rule in (AT_FILE, AT_NEW_FILE, AT_ERROR)] for each in requests]
    assert shown[:5] == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 1, 1]]


@pytest.mark.parametrize("opening", ["read", "write"])
@pytest.mark.parametrize(
    ("host", "only"), [*((host, ".md") for host in CLIENTS), ("claude-code", "AGENTS.md")]
)
def test_each_seeded_rule_comes_either_from_the_tool_or_from_thyma(host, only, opening, connect):
    client = connect(host)
    rules = {name: f"Refund as {name} says" for name in INSTRUCTION_FILES if only in name}
    for name, rule in rules.items():
        write(client.folder / name, f"{INSTRUCTION_FILES[name]}{rule}.\n")
    write(client.folder / "db/old.sql", "-- Empty\n")
    subprocess.run(["git", "add", *rules], cwd=client.folder, check=True)
    added = client.machine.json("seed")["added"]
    wait_for_copy(client, added[-1]["id"])
    requests = client.run(
        "Carry on",
        client.read("db/old.sql") if opening == "read" else client.write("db/new.sql", "-- A\n"),
        client.shell("thyma context ops 'refund as it says' --file db/old.sql --limit 20"),
    )
    served = re.findall(r"thyma-mem-[^\\]{0,200}?Refund as (\S+) says", requests[2])
    loaded = {name for name, rule in rules.items() if requests[2].count(rule) > served.count(name)}
    assert set(served) == set(rules) - loaded
    assert loaded
