"""A tool is served the seeded rules that it has not loaded by itself, and no others."""

import re

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from tests.support.clients import ok, wait_for
from thyma.hosts.settings import mcp_entry

FILES = {
    "AGENTS.md": "Refunds need approval in amber.",
    "CLAUDE.md": "Refunds are logged in cyan.\n\n@docs/more.md",
    "docs/more.md": "Refunds are retried in indigo.",
    "db/CLAUDE.md": "Tables are named in nickel.",
    ".cursor/rules/sql.mdc": "---\nglobs: *.sql\n---\nQueries are written in violet.",
    "db/a.sql": "",
}


def colours(told):
    return set(re.findall(r" in (amber|cyan|indigo|nickel|violet)\.", str(told)))


@pytest.fixture
def seeded(laptop, repo):
    repo.commit(FILES)
    laptop("seed")
    laptop("install", "claude-code", "codex", "--agent", "ops")
    laptop.fire("codex", "session-start", session_id="first")
    wait_for(lambda: laptop.files_containing("in violet"))
    return laptop


@pytest.mark.parametrize("is_online", [True, False])
def test_a_prompt_and_context_bring_only_the_other_tools_rules(seeded, gate, api, is_online):
    for memory in api.export("work-repo"):
        api.edit(memory, pinned="Refunds" in memory["text"])
    last = api.learn("lead", "The copy has caught up")
    wait_for(lambda: seeded.files_containing(last["id"]))
    if not is_online:
        gate.close()
    assert colours(seeded.fire("claude-code", "prompt", prompt="refunds")) == {"amber"}
    assert colours(seeded.fire("codex", "prompt", prompt="refunds")) == {"cyan", "indigo"}
    in_codex = seeded("context", "ops", "refunds", CODEX_THREAD_ID=seeded.session)
    assert colours(in_codex) == {"cyan", "indigo"}
    assert colours(seeded("context", "ops", "refunds")) == {"amber", "cyan", "indigo"}


def test_a_folders_rules_are_served_unless_opening_the_file_loads_them(seeded):
    read = {"tool_name": "Read", "tool_input": {"file_path": "db/a.sql"}}
    assert colours(seeded.told("at-file", **read)) == {"violet"}
    asked = {"prompt": "How are tables named? In nickel?"}
    assert colours(seeded.told("prompt", **asked)) == set()
    seeded.fire("claude-code", "compact")
    assert colours(seeded.told("prompt", **asked)) == {"nickel"}
    for host in ("claude-code", "codex"):
        told = seeded.fire(host, "before-command", command="cat db/a.sql", session_id="shell")
        assert colours(told) == {"nickel", "violet"}


def test_mcp_knows_what_its_client_loads_without_any_hook(seeded):
    server = StdioServerParameters(**mcp_entry(), env=seeded.environment, cwd=seeded.folder)

    async def context():
        async with Client(server, client_info=Implementation(name="opencode", version="1")) as mcp:
            return await mcp.call_tool("context", {"task": "refunds", "files": ["db/a.sql"]})

    assert colours(anyio.run(context)) == {"cyan", "indigo", "nickel", "violet"}


@pytest.mark.parametrize("daemon", ["on", "off"])
def test_the_guard_does_not_quote_a_loaded_rule_before_a_command(laptop, repo, daemon):
    laptop.environment["THYMA_DAEMON"] = daemon
    repo.commit({"CLAUDE.md": "Run `make lint` in cyan.", "AGENTS.md": "Run `make lint` in amber."})
    laptop("seed")
    if daemon == "on":
        laptop.fire("codex", "session-start", session_id="first")
        wait_for(lambda: laptop.files_containing("in amber"))
    for host, expected in {"claude-code": {"amber"}, "codex": {"cyan"}}.items():
        assert colours(laptop.fire(host, "before-command", command="make lint")) == expected


def test_what_codex_cuts_off_is_served(machine, repo, api):
    filler = f"```\n{'x' * 33_000}\n```"
    repo.commit({"AGENTS.md": f"# A\n{FILES['AGENTS.md']}\n# B\n{filler}\n# C\nRefunds in cyan."})
    machine("seed")
    machine.fire("codex", "session-start")
    assert colours(machine("context", "ops", "refunds", CODEX_THREAD_ID=machine.session)) == {
        "cyan"
    }


def test_an_edited_note_and_another_projects_file_are_served(machine, repo, api, second):
    repo.commit({"AGENTS.md": FILES["AGENTS.md"]})
    machine("seed", "--project", second.project_id)
    repo.commit({"AGENTS.md": "Refunds are logged in cyan.\n\nRefunds are paid in nickel."})
    machine("seed")
    machine("project", "include", "conventions")
    [edited] = [each for each in api.export("work-repo") if "nickel" in each["text"]]
    api.edit(edited, text="Refunds are paid in violet.")
    asked = {"agent": "ops", "task": "refunds", "loaded": ["AGENTS.md"]}
    assert colours(ok(api.post("context", json=asked))) == {"amber", "violet"}
    copied = ok(api.get("sync"))["memories"]
    assert colours([each for each in copied if not each["loaded_with"]]) == {"amber", "violet"}
