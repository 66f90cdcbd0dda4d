from tests.support.clients import ok, refusal


def merge(api, old="stray", new="ops"):
    return api.patch(f"agents/{old}", json={"merge_into": new})


def names(api):
    return [agent["name"] for agent in ok(api.get("agents", params={"archived": True}))["agents"]]


def test_a_merged_agent_loses_nothing(api, cli):
    api.learn("ops", "Invoices are sent on Mondays")
    secret = api.learn("stray", "My sandbox is called heron", private=True)
    episode = api.observe("stray", "The ledger export timed out")
    theirs = api.learn("stray", "Prefers window seats", user_id="u1")
    trashed = api.learn("stray", "The office plant is a fern")
    cli("delete", trashed["id"])
    ok(api.post("agents/stray/close", json={"title": "Moved billing to Postgres"}))
    ok(api.post("messages", json={"to": "stray", "text": "Do not merge", "from": "lead"}))
    ok(api.post("messages", json={"to": "lead", "text": "Understood", "from": "stray"}))
    for agent, kind in (("stray", "tidy"), ("ops", "tidy"), ("stray", "cues")):
        ok(api.post("requests", json={"agent": agent, "kind": kind}))
    cli("agents", "--coordinator", "stray")
    cursor = ok(api.get("sync", params={"agent": "ops"}))["cursor"]

    assert "ops (coordinator)" in cli("agents", "--merge", "stray", "ops")
    assert names(api) == ["lead", "ops"]
    assert [api.open(each)["agent"] for each in (secret, episode)] == ["ops", "ops"]
    assert api.open(secret)["private"]
    assert [each["id"] for each in api.export("ops", user_id="u1")] == [theirs["id"]]
    assert "heron" in api.context("ops", "what is my sandbox called")["prompt_block"]
    synced = ok(api.get("sync", params={"agent": "ops", "cursor": cursor}))["memories"]
    assert {each["id"] for each in synced} == {secret["id"], episode["id"]}
    assert "Moved billing" in cli("sessions", "ops")
    inbox = cli("inbox", "ops")
    assert "Do not merge" in inbox
    assert "thyma tidy" in inbox
    assert "thyma cues" in inbox
    assert "Understood" in cli("inbox", "lead")
    assert "merge" in cli.fails("undo")
    cli("restore", trashed["id"])
    assert "The office plant is a fern" in api.texts("ops")


def test_a_text_that_both_have_is_kept_once_with_all_that_either_had(api):
    kept = api.learn("ops", "My sandbox is heron", private=True, tags=["a"])
    other = api.learn("stray", "My sandbox is heron", private=True, tags=["b"], pinned=True)
    ok(merge(api))
    (memory,) = api.export("ops")
    assert (memory["id"], memory["tags"], memory["pinned"]) == (kept["id"], ["a", "b"], True)
    assert api.open(other)["id"] == kept["id"]


def test_an_original_outlives_its_bootstrapped_copy(api):
    original = api.learn("stray", "Invoices are sent on Mondays")
    ok(api.post("agents/ops/bootstrap", json={"source": "stray"}))
    ok(merge(api))
    assert [each["id"] for each in api.export("ops")] == [original["id"]]


def test_hooks_follow_a_merged_agent(api):
    for name in ("stray", "ops"):
        ok(api.post("agents", json={"name": name}))
    ok(merge(api))
    body = {"agent": "stray", "tool": "codex", "follow_rename": True}
    assert ok(api.post("hooks/briefing", json=body))["agent"] == "ops"
    assert names(api) == ["ops"]


def test_the_agents_of_different_people_are_never_merged(team, api):
    alice, bob = team.member(), team.member()
    secret = alice.learn("stray", "Alice's sandbox is heron", private=True)
    alice.learn("alices", "Invoices are sent on Mondays")
    bob.learn("ops", "Bob's sandbox is stork", private=True)
    for caller in (alice, bob, api):
        assert refusal(merge(caller)) == (409, "different_people")
        assert refusal(merge(caller, "ops", "stray")) == (409, "different_people")
    assert refusal(merge(bob, "stray", "alices"))[0] == 403
    assert refusal(merge(team.narrowed(), "stray", "alices"))[0] == 403
    assert refusal(merge(alice, "stray", "STRAY"))[0] == 422
    assert refusal(merge(alice, "stray", "nobody")) == (404, "agent_not_found")
    ok(merge(alice, "stray", "alices"))
    assert alice.open(secret)["agent"] == "alices"
    assert bob.get(f"memories/{secret['id']}").status_code == 404
    assert "heron" not in bob.context("alices", "Alice's sandbox")["prompt_block"]


def test_a_bound_token_goes_on_working_unless_it_would_gain_private_memories(team, api):
    api.learn("stray", "Invoices are sent on Mondays")
    api.learn("ops", "My sandbox is heron", private=True)
    api.learn("docs", "The manual is in Markdown")
    bound = team.narrowed(agent="stray")
    assert refusal(merge(api)) == (409, "bound_token")
    ok(merge(api, new="docs"))
    assert ok(bound.get("/whoami"))["agent"] == "docs"
