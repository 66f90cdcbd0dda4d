import random

import pytest

from tests.support.clients import ok, refusal


def test_bare_undo_walks_back_through_the_callers_own_changes(team, api):
    fact = api.learn("ops", "one")
    api.edit(fact, text="two")
    team.member().learn("ops", "a teammate's")
    api.undo()
    assert api.texts("ops") == ["one", "a teammate's"]
    api.undo()
    assert api.texts("ops") == ["a teammate's"]
    assert api.open(fact)["status"] == "trashed"
    assert refusal(api.post("undo", json={})) == (404, "nothing_to_undo")


def test_agents_that_share_a_token_can_undo_their_own_latest(api):
    api.learn("ops", "ours")
    api.learn("billing", "theirs")
    api.undo(agent="ops")
    assert (api.texts("ops"), api.texts("billing")) == ([], ["theirs"])


@pytest.mark.parametrize("header", ["Thyma-Agent", "Thyma-Session"])
def test_bare_undo_leaves_alone_what_another_tool_did_with_the_same_token(team, header):
    token = team.narrowed().token
    claude, codex, unnamed = (team.client(token) for _ in range(3))
    claude.headers[header], codex.headers[header] = "claude", "codex"
    for tool, text in ((claude, "Claude's"), (codex, "Codex's")):
        tool.learn("ops", text)
    assert refusal(unnamed.post("undo", json={})) == (404, "nothing_to_undo")
    claude.undo()
    assert refusal(claude.post("undo", json={})) == (404, "nothing_to_undo")
    assert team.owner.texts("ops") == ["Codex's"]


def test_a_redo_never_makes_two_memories_each_others_successor(api):
    a, b = api.learn("ops", "Acme pays late"), api.learn("ops", "Acme pays early")
    ok(api.post(f"memories/{a['id']}/replace", json={"successor": b["id"]}))
    redo = api.undo()["change"]
    ok(api.post(f"memories/{b['id']}/replace", json={"successor": a["id"]}))
    assert list(api.undo(change=redo)["skipped"]) == [a["id"]]
    assert api.open(a)["id"] == api.open(b)["id"] == a["id"]
    assert api.texts("ops") == [a["text"]]


def test_undoing_a_repeat_keeps_the_memory(api):
    fact = api.learn("ops", "one")
    api.learn("ops", "one", pinned=True)
    api.undo()
    now = api.open(fact)
    assert (now["status"], now["times_written"], now["pinned"]) == ("live", 1, False)


def test_undoing_a_replacement_brings_the_old_memory_back(api):
    old = api.learn("ops", "Deploys happen on Monday")
    api.learn("ops", "Deploys happen on Tuesday", replaces=old["id"])
    api.undo()
    assert api.open(old)["id"] == old["id"]
    assert [memory["text"] for memory in api.recall("ops", "deploys")] == [old["text"]]


def test_memories_changed_since_are_skipped_and_listed(team, api):
    batch = api.learn_all("ops", ["one", "two"])
    team.member().edit({"id": batch["ids"][1]}, text="two, corrected")
    reply = api.undo()
    assert (reply["ids"], list(reply["skipped"])) == (batch["ids"][:1], batch["ids"][1:])
    assert api.texts("ops") == ["two, corrected"]


def test_an_undo_never_doubles_a_memory(api):
    fact = api.learn("ops", "one")
    edit = api.edit(fact, text="two")
    twin = api.learn("ops", "one")
    reply = api.undo(change=edit["change"])
    assert (reply["undone"], reply["change"]) == ([], None)
    assert twin["id"] in reply["skipped"][fact["id"]]


def test_an_undo_can_be_previewed_and_redone_but_not_repeated(api):
    change = api.learn("ops", "one")["change"]
    assert (api.undo(dry_run=True)["undone"], api.texts("ops")) == ([change], ["one"])
    undone = api.undo(change=change)
    assert refusal(api.post("undo", json={"change": change})) == (409, "already_undone")
    api.undo(change=undone["change"])
    assert api.texts("ops") == ["one"]
    assert api.undo()["undone"] == [change]


@pytest.mark.parametrize("scope", ["session", "token"])
def test_all_that_a_session_or_token_did_is_taken_back_at_once(team, api, scope):
    kept = api.learn("ops", "from before")
    ok(api.post("agents/ops/close", json={"title": "Earlier"}))
    rogue = team.narrowed(agent="ops")
    junk = rogue.learn("ops", "junk")
    rogue.edit(junk, text="more junk")
    rogue.edit(kept, text="vandalised")
    ok(rogue.post("agents/ops/wipe", json={}))
    api.learn("billing", "meanwhile")

    target = {"session": junk["session"], "token": ok(rogue.get("/whoami"))["id"]}[scope]
    reply = api.undo(**{scope: target})
    assert (len(reply["undone"]), reply["skipped"]) == (4, {})
    assert (api.texts("ops"), api.texts("billing")) == (["from before"], ["meanwhile"])
    api.undo(change=reply["change"])
    assert api.open(kept)["text"] == "vandalised"


def test_a_narrowed_token_cannot_undo_anothers_change(team, api):
    change = api.learn("ops", "one")["change"]
    response = team.narrowed(agent="ops").post("undo", json={"change": change})
    assert refusal(response) == (404, "not_found")
    assert team.member().undo(change=change)["count"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_undo_retraces_any_sequence_of_changes(api, seed):
    chance = random.Random(seed)
    agents = ("ops", "copy")
    for agent in agents:
        ok(api.post("agents", json={"name": agent}))

    def state():
        fields = ("id", "text", "pinned", "tags", "times_written")
        return [[memory[f] for f in fields] for agent in agents for memory in api.export(agent)]

    states, known = [], []
    while len(states) < 10:
        before, agent, text = state(), chance.choice(agents), f"fact {chance.randrange(4)}"
        known += [row[0] for row in before]
        target = chance.choice(known or ["none"])
        fact = {"agent": agent, "type": "semantic", "text": text}
        version = api.get(f"memories/{target}").json().get("version")
        method, path, body = chance.choice(
            [
                ("POST", "memories", fact),
                ("POST", "memories", fact | {"pinned": True, "tags": ["t"]}),
                ("POST", "memories", fact | {"replaces": target}),
                ("PATCH", f"memories/{target}", {"text": text, "version": version}),
                ("DELETE", f"memories/{target}", None),
                ("POST", f"memories/{target}/restore", None),
                ("POST", f"agents/{agent}/wipe", {}),
                ("POST", "agents/copy/bootstrap", {"source": "ops"}),
            ]
        )
        response = api.request(method, path, json=body)
        assert response.status_code < 500
        if response.json().get("change"):
            states.append(before)

    for expected in reversed(states):
        assert api.undo()["skipped"] == {}
        assert state() == expected


def test_the_list_of_changes_quotes_a_memory_until_it_is_purged(team, api):
    ops = team.narrowed(agent="ops")
    erased = ops.learn("ops", "The door code is zq-wombat")
    assert ok(ops.get("changes"))["changes"][0]["sample"] == "The door code is zq-wombat"
    ok(api.post(f"memories/{erased['id']}/purge", json={}))
    assert "zq-wombat" not in api.get("changes").text
