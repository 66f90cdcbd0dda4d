"""Subagents and automatic worktrees, as each real client starts them."""

import subprocess

import pytest

from tests.real_clients.clients import CLIENTS, PATIENCE_SECONDS
from tests.real_clients.model import Call, Subagent
from tests.support.clients import ok, wait_for

PROMPT = "Have a helper look into the payment trouble"
TASK = "Stripe answers 429 on the batch of invoices, please fix it"
MAIL = "1 unread message from lead"
RULE = ("Stripe answers 429 on a batch of invoices", "halve the batch and retry")


@pytest.mark.parametrize("host", CLIENTS)
def test_a_subagent_is_briefed_for_its_task_and_leaves_mail_to_its_parent(
    host, connect, api, model
):
    api.learn("lead", "Never deploy on Fridays", pinned=True)
    api.practice("lead", *RULE)
    client = connect(host)

    def send_mail():
        ok(api.post("messages", json={"to": "ops", "text": "Do not merge", "from": "lead"}))
        # Hooks learn of mail when the daemon next polls, as another session's hook shows.
        wait_for(lambda: MAIL in client.machine.told("after-tool", command="ls"))

    script = [send_mail, client.shell("thyma learn ops 'Saved by the subagent'")]
    model.subagent = subagent = Subagent(TASK, PROMPT, script)
    requests = client.run(
        PROMPT,
        client.delegate(TASK),
        lambda: subagent.done.wait(PATIENCE_SECONDS),
        client.shell("thyma learn ops 'Saved by the parent'"),
    )
    # Gemini CLI shows a subagent nothing before its first tool's result.
    briefed = subagent.requests[host == "gemini"]
    for expected in ("agent `ops`", "Never deploy on Fridays", RULE[1]):
        assert briefed.count(expected) == subagent.requests[-1].count(expected) == 1
    assert MAIL not in subagent.requests[-1]
    assert MAIL in requests[-1]
    assert RULE[1] not in requests[-1]
    by_subagent, by_parent = api.export("ops")
    assert by_subagent["session"] == by_parent["session"]


def test_claude_code_keeps_its_agent_when_it_enters_a_worktree(connect, api):
    claude = connect("claude-code")
    for words in ("add -A", "-c user.name=t -c user.email=t@example.com commit -qm Start"):
        environment = claude.machine.environment
        subprocess.run(["git", *words.split()], cwd=claude.folder, env=environment, check=True)
    requests = claude.run(
        "Work in a worktree",
        claude.shell("thyma learn ops 'Saved before'"),
        Call("EnterWorktree", {"name": "sloth"}),
        claude.shell("thyma learn ops 'Saved after' && pwd"),
    )
    assert "worktrees/sloth" in requests[-1].rpartition("Saved after")[2]
    assert requests[-1].count("its agent `") == 1
    assert [agent["name"] for agent in ok(api.get("agents"))["agents"]] == ["ops"]
    (session,) = ok(api.get("agents/ops/sessions"))["sessions"]
    assert [each["session"] for each in api.export("ops")] == [session["id"]] * 2
