"""What `thyma install` sets up, as each real client runs it."""

import json

import pytest

from tests.real_clients.clients import CLIENTS
from tests.support.clients import ok

PROMPT = "Stripe answers 429 on the batch of invoices, please fix it"
RULE = ("Stripe answers 429 on a batch of invoices", "halve the batch and retry")


@pytest.mark.parametrize("host", CLIENTS)
def test_a_whole_session(host, connect, api):
    api.learn("lead", "Never deploy on Fridays", pinned=True)
    api.learn("lead", "The office plant is a fern")
    api.practice("lead", *RULE)
    client = connect(host)
    first, after_write, after_mcp, after_command, *after_stop = client.run(
        PROMPT,
        client.write(client.memory_file, "- A rule\n"),
        client.mcp("learn", text="Saved through MCP"),
        client.shell("thyma learn ops 'Saved through the shell' && thyma token list --json"),
        lambda: ok(api.post("requests", json={"agent": "ops", "kind": "tidy"})),
    )
    for expected in ("agent `ops`", "Never deploy on Fridays", RULE[1], "memory-to-thyma-pointer"):
        assert expected in first
    assert "a fern" not in first
    assert after_command.count(RULE[1]) == 1

    reminder = f"Thyma: {client.memory_file} "
    assert (reminder in first, reminder in after_write) == (False, True)
    saved = api.export("ops")
    assert [(each["source"], each["text"]) for each in saved] == [
        ("mcp", "Saved through MCP"),
        ("cli", "Saved through the shell"),
    ]
    assert saved[0]["id"] in after_mcp

    # Hooks, MCP and the shell share one session, and a token that sees no other.
    (session,) = ok(api.get("agents/ops/sessions"))["sessions"]
    assert {each["session"] for each in saved} == {session["id"]}
    tokens = ok(api.get("/tokens"))["tokens"]
    assert [each["id"] in after_command for each in tokens] == [True, False]

    # `opencode run` exits without waiting for the handler of its stop.
    if host != "opencode":
        (handed_over,) = after_stop
        assert "Before you stop" in handed_over


def test_a_rule_saved_under_claude_code_reaches_codex(connect):
    claude, codex = connect("claude-code", agent="writer"), connect("codex", agent="reader")
    claude.run("Remember this", claude.mcp("practice", when=RULE[0], then=RULE[1]))
    (request,) = codex.run(PROMPT)
    assert f"by writer] When: {RULE[0]}" in request


def test_copilot_is_briefed_once_though_it_also_runs_claude_codes_hooks(connect, api):
    api.practice("lead", *RULE)
    connect("claude-code")
    (request,) = connect("copilot").run(PROMPT)
    assert request.count(RULE[1]) == request.count("agent `ops`") == 1


def test_claude_code_reaches_mcp_over_http_as_the_docs_say(connect, team, api):
    claude = connect("claude-code")
    claude.machine("uninstall", "claude-code")
    header = f"Authorization: Bearer {team.narrowed(agent='remote').token}"
    add = ("mcp", "add", "--transport", "http", "thyma", f"{team.url}/mcp", "--header", header)
    claude.execute(claude.program, *add)
    first, _ = claude.run("Remember this", claude.mcp("learn", text="Saved over HTTP"))
    assert "its agent" not in first
    assert api.texts("remote") == ["Saved over HTTP"]


# Without and with `--allow`: which ways of saving work with nobody there to approve them.
UNATTENDED = {
    "claude-code": (set(), {"cli", "mcp"}),
    "codex": ({"mcp"}, {"cli", "mcp"}),
    "copilot": (set(), {"mcp"}),
    "gemini": (set(), {"cli", "mcp"}),
    "opencode": ({"cli", "mcp"}, {"cli", "mcp"}),
}


@pytest.mark.parametrize("options", ["--no-allow", "--allow", "--allow --user"])
@pytest.mark.parametrize("host", CLIENTS)
def test_default_permissions_and_sandbox(host, options, connect, api):
    api.practice("lead", *RULE)
    client = connect(host, *options.split())
    allow = options != "--no-allow"
    # What the installer advises for Copilot, which reads no rules from a file.
    client.extra_options = ["--allow-tool", "thyma"] if allow else []
    requests = client.run(
        PROMPT,
        client.shell("thyma learn ops 'Saved through the shell'"),
        client.mcp("learn", text="Saved through MCP"),
        trusting=False,
    )
    assert RULE[1] in requests[0]
    assert "memory-to-thyma-pointer" in requests[0]
    # Gemini CLI takes rules for its shell only from the user's own folder.
    expected = {"mcp"} if (host, options) == ("gemini", "--allow") else UNATTENDED[host][allow]
    assert {each["source"] for each in api.export("ops")} == expected


@pytest.mark.parametrize("options", ["--allow", "--allow --user"])
@pytest.mark.parametrize("host", CLIENTS)
def test_allow_rules_forbid_no_other_command(host, options, connect):
    client = connect(host, *options.split())
    client.run("Carry on", client.shell("touch other"))
    assert (client.folder / "other").exists()


def test_allow_rules_leave_a_persons_own_ask_in_force_in_opencode(connect, api):
    client = connect("opencode", "--allow")
    own = client.home / client.settings_file
    own.write_text(json.dumps(json.loads(own.read_text()) | {"permission": {"bash": "ask"}}))
    client.run("Carry on", client.shell("thyma learn ops Allowed"), client.shell("touch unasked"))
    assert api.texts("ops") == ["Allowed"]
    assert not (client.folder / "unasked").exists()
