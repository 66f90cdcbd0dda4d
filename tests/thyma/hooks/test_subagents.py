import json

from tests.support.clients import ok

RULE = ("Stripe answers 429 on a batch of invoices", "halve the batch and retry")
TASK = "Stripe answers 429 on the batch of invoices, please fix it"
OTHER_TASK = "plan a birthday party"


def delegate(machine, task):
    assert machine.told("delegate", tool_name="Agent", tool_input={"prompt": task}) == ""


def test_a_subagent_gets_its_own_briefing_and_uses_up_nothing(machine, api):
    pin = api.learn("lead", "Never deploy on Fridays", pinned=True)
    api.practice("lead", *RULE)
    machine.told("session-start")
    api.edit(pin, text="Never deploy on Mondays")
    ok(api.post("messages", json={"to": "ops", "text": "Do not merge", "from": "lead"}))
    ok(api.post("requests", json={"agent": "ops", "kind": "tidy"}))
    delegate(machine, TASK)
    told = machine.told("subagent-start", agent_id="a1")
    for expected in ("agent `ops`", "Never deploy on Mondays", RULE[1]):
        assert expected in told
    assert "notices" not in told
    assert machine.told("before-command", command="ls", agent_id="a1") == ""
    assert machine.fire("claude-code", "stop", agent_id="a1") == {}
    machine.fire("claude-code", "compact", agent_id="a1")

    told = machine.told("prompt", prompt=TASK)
    for expected in ("1 unread message from lead", "Never deploy on Mondays", RULE[1]):
        assert expected in told
    assert "its agent" not in told
    assert "Before you stop" in machine.fire("claude-code", "stop")["reason"]
    assert machine.files_containing("please fix it") == []


def test_subagents_that_start_together_each_get_their_own_task(machine, api, tmp_path):
    api.practice("lead", *RULE)
    tasks = {"a1": OTHER_TASK, "a2": TASK}
    transcript = {"transcript_path": str(tmp_path / "session.jsonl")}
    (folder := tmp_path / "session/subagents").mkdir(parents=True)
    for task in (TASK, OTHER_TASK):
        delegate(machine, task)
    for name, task in tasks.items():
        assert RULE[1] not in machine.told("subagent-start", agent_id=name, **transcript)
        line = json.dumps({"type": "user", "message": {"role": "user", "content": task}})
        (folder / f"agent-{name}.jsonl").write_text(f"{line}\n")
    first, second = (
        machine.told("before-command", command="ls", agent_id=name, **transcript) for name in tasks
    )
    assert first == ""
    assert RULE[1] in second


def test_a_subagent_and_its_parent_are_each_warned_once(machine):
    machine.told("prompt", prompt="Use uv instead of pip for this session only.")
    for fields in ({"agent_id": "a1"}, {}):
        assert "uv" in machine.told("before-command", command="pip install httpx", **fields)
        assert machine.told("before-command", command="pip install httpx", **fields) == ""


def test_a_subagents_report_is_not_taken_for_the_users_words(machine, api):
    rule = "Always use uv instead of pip."
    report = f"<task-notification>\n<result>\n{rule}\n</result>\n</task-notification>"
    assert "Thyma saved" not in machine.told("prompt", prompt=report)
    assert "Thyma saved" in machine.told("prompt", prompt=rule)


def test_cursors_subagent_leaves_mail_to_its_parent(machine, api):
    ok(api.post("agents", json={"name": "ops"}))
    ok(api.post("messages", json={"to": "ops", "text": "Do not merge", "from": "lead"}))
    payload = {"conversation_id": "c", "cwd": str(machine.folder), "tool_input": {"command": "ls"}}
    subagent, parent = (
        machine.run_hook("cursor", "after-tool", payload | fields)["additional_context"]
        for fields in ({"parent_tool_call_id": "t1"}, {})
    )
    assert "agent `ops`" in subagent
    assert ["unread message" in told for told in (subagent, parent)] == [False, True]
