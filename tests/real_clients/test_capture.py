"""What a prompt in one real client leaves behind for another."""

import pytest

from tests.real_clients.clients import CLIENTS
from tests.real_clients.model import Call
from tests.support.clients import wait_for
from tests.support.reporting import corrections

PAIRS = list(zip(CLIENTS, [*CLIENTS][1:] + [*CLIENTS][:1], strict=True))
RULE = {"when": "writing a PR description", "then": "keep it under 200 words"}
BRIEF = {"description": "a step", "prompt": "Never use npm. From now on be brief."}


@pytest.mark.parametrize(("typed_in", "heard_in"), PAIRS)
def test_what_was_meant_reaches_another_tool_and_nothing_else(typed_in, heard_in, connect, api):
    first, second = connect(typed_in, agent="first"), connect(heard_in, agent="second")
    asked, _, warned, _ = first.run(
        "don't run pytest, I'll run it myself\n\n"
        "use bun instead of npm\n\n"
        "from now on keep PR descriptions under 200 words",
        first.mcp("practice", **RULE),
        first.shell("false && pytest"),
        first.mcp("close", title="Halfway through the tax report", next="add the totals row"),
    )
    assert "Thyma saved the user" in asked
    assert "Worth remembering? If" in asked
    assert "do not use `pytest`" in warned
    wait_for(lambda: corrections(api) == [("npm", "bun")])

    briefed, after_pytest, after_npm = second.run(
        "Continue where we left off, and write the PR description",
        second.shell("false && pytest"),
        second.shell("false && npm install"),
    )[:3]
    assert RULE["then"] in briefed
    assert "add the totals row" in briefed
    assert "`pytest`" not in after_pytest.replace("`false && pytest`", "")
    assert (
        "The user said: use `bun`" in after_pytest,
        "The user said: use `bun`" in after_npm,
    ) == (
        False,
        True,
    )


# `opencode run` exits without waiting for the handler of its stop.
@pytest.mark.parametrize("host", sorted(CLIENTS.keys() - {"opencode"}))
def test_an_unanswered_question_comes_back_once_at_the_stop(host, connect):
    _, at_stop = connect(host).run("from now on keep PR descriptions under 200 words")
    assert "the next agent should know" in at_stop


@pytest.mark.parametrize("host", ["copilot", "opencode"])
def test_a_subagents_brief_is_not_the_users(host, connect, api):
    client = connect(host)
    if host == "opencode":
        (agents := client.folder / ".opencode/agents").mkdir()
        (agents / "scout.md").write_text("---\ndescription: Looks\nmode: subagent\n---\nLook.\n")
    named = {
        "copilot": {"agent_type": "general-purpose", "name": "scout"},
        "opencode": {"subagent_type": "scout"},
    }
    _, to_subagent, _ = client.run("Look around", Call("task", BRIEF | named[host]))
    assert BRIEF["prompt"] in to_subagent
    assert "Worth remembering? If" not in to_subagent
    assert corrections(api) == []
