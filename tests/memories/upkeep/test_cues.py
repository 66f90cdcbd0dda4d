import json

from tests.support.clients import ok, refusal
from tests.thyma.mcp.test_mcp import call


def fill_in(cli, tmp_path, agent):
    batch = json.loads(cli("cues", agent))
    for memory in batch["memories"]:
        memory["cues"] = [f"a task for {memory['text']}"]
    (tmp_path / "cues.json").write_text(json.dumps(batch))
    return cli.json("cues", agent, "--apply", str(tmp_path / "cues.json"))


def test_the_request_stays_open_until_the_last_batch(cli, api, tmp_path):
    api.learn_all("ops", [f"Server {number} is in rack {number}" for number in range(30)])
    api.learn("ops", "It has one already", cues=["its own"])
    api.learn("billing", "Another agent's fact")
    request = cli.json("ask", "ops", "cues")["request"]
    assert "thyma cues ops" in cli("inbox", "ops")

    first = fill_in(cli, tmp_path, "ops")
    assert (len(first["ids"]), first["missing"]) == (25, 5)
    assert ok(api.get(f"requests/{request['id']}"))["state"] == "seen"
    last = fill_in(cli, tmp_path, "ops")
    assert ok(api.get(f"requests/{request['id']}"))["state"] == "done"
    assert cli("cues", "ops").strip() == "Every memory of ops has cues."

    assert sorted(api.undo(change=last["change"])["ids"]) == sorted(last["ids"])
    assert cli.json("cues", "ops")["missing"] == 5


def test_an_agent_with_only_mcp_finishes_the_request(cli, api, team):
    fact, ops = api.learn("ops", "Deploys are on Tuesdays"), team.narrowed(agent="ops")
    request = cli.json("ask", "ops", "cues")["request"]
    [entry] = call(ops, "cues")["memories"]
    assert call(ops, "cues", memories=[{"cues": ["ship this"]}])["code"] == "invalid"
    added = call(ops, "cues", memories=[entry | {"cues": ["ship this"]}])
    assert added == {"ids": [fact["id"]], "missing": 0}
    assert api.open(fact)["cues"] == ["ship this"]
    assert ok(api.get(f"requests/{request['id']}"))["state"] == "done"
    assert call(ops, "cues") == {"missing": 0}


def test_a_batch_is_stored_whole_or_not_at_all(api):
    own, gone, others = (api.learn(agent, text) for agent, text in zip("aab", "xyz", strict=True))
    ok(api.delete(f"memories/{gone['id']}"))

    def apply(*memories):
        entries = [{"id": memory["id"], "cues": ["a task"]} for memory in memories]
        return api.post("agents/a/cues/apply", json={"memories": entries})

    assert refusal(apply(own, others)) == (422, "invalid")
    assert api.open(own)["cues"] == []
    added = ok(apply(own, gone))
    assert (added["ids"], added["skipped"]) == ([own["id"]], [gone["id"]])


def test_a_compaction_plan_gives_cues_and_keeps_the_old_ones(api):
    old = api.learn("ops", "Deploys are on Tuesdays", cues=["ship this"])
    into = {"text": "Deploys are on Tuesday mornings", "cues": ["release today"]}
    step = {"action": "rewrite", "into": into, "memories": [{"id": old["id"], "version": 1}]}
    plan = {"thyma_compaction_plan": 1, "agent": "ops", "steps": [step]}
    ok(api.post("agents/ops/compaction/apply", json=plan))
    assert api.open(old)["cues"] == ["release today", "ship this"]


def test_a_tidy_plan_gives_cues(cli, api, tmp_path):
    file = tmp_path / "MEMORY.md"
    file.write_text(f"# Notes\n\n- {'Drain the queue before restarting the worker. ' * 6}\n")
    plan = json.loads(cli("tidy", str(file), "--agent", "ops", "--plan"))
    plan["entries"][-1] |= {"trigger": "Before a restart", "cues": ["bounce celery"]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    cli("tidy", str(file), "--agent", "ops", "--apply", str(tmp_path / "plan.json"))
    assert [note["cues"] for note in api.export("ops")] == [["bounce celery"]]


def test_the_dashboard_edits_cues_and_keeps_those_added_meanwhile(web, api):
    api.learn("ops", "Another fact")
    web.act("agents/ops/new", type="semantic", text="Fact", cues="one\r\n\r\ntwo", paths="a/**")
    memory = api.export("ops")[-1]
    assert (memory["cues"], memory["paths"]) == (["one", "two"], ["a/**"])
    api.edit(memory, cues=["one", "two", "theirs"])
    form = {"text": "Fact", "cues": "two\nmine", "paths": "a/**", "version": 1}
    conflict = web.submit(f"/m/{memory['id']}/edit", **form)
    assert "two\ntheirs\nmine</textarea>" in conflict.text
