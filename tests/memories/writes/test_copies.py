"""What becomes of bootstrapped copies when their original goes."""

import pytest

from tests.support.clients import ok, refusal

FACT = "Acme pays late"


@pytest.fixture
def original(api):
    """Copied to eu, from there to us, and to asia, which has edited its copy."""
    fact = api.learn("ops", FACT)
    for agent, source in (("eu", "ops"), ("us", "eu"), ("asia", "ops")):
        ok(api.post(f"agents/{agent}/bootstrap", json={"source": source}))
    api.edit(api.export("asia")[0], text="Acme Asia prepays")
    return fact


def held(api):
    assert api.texts("asia") == ["Acme Asia prepays"]
    return api.texts("eu") + api.texts("us")


WITHDRAWALS = {
    "delete": lambda api, fact: ok(api.delete(f"memories/{fact['id']}")),
    "forget": lambda api, fact: ok(api.post("agents/ops/forget", json={"query": "Acme"})),
    "undo": lambda api, fact: api.undo(change=fact["change"]),
    "private": lambda api, fact: api.edit(fact, private=True),
    "replace": lambda api, fact: api.learn("ops", "Bust", private=True, replaces=fact["id"]),
}


@pytest.mark.parametrize("withdraw", WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_unedited_copies_go_with_their_original_and_undo_brings_them_back(api, original, withdraw):
    change = withdraw(api, original)["change"]
    assert held(api) == []
    assert FACT not in api.context("us", "does Acme pay late?")["prompt_block"]
    api.undo(change=change)
    assert held(api) == [FACT, FACT]


def test_restoring_an_original_brings_back_only_the_copies_that_went_with_it(api, original):
    eu, us = (api.export(agent)[0]["id"] for agent in ("eu", "us"))
    ok(api.delete(f"memories/{us}"))
    for query in ({"dry_run": True}, {}):
        reply = ok(api.delete(f"memories/{original['id']}", params=query))
        assert (reply["copies_removed"], reply["copies"]) == ([eu], [])
    ok(api.post(f"memories/{original['id']}/restore"))
    assert (api.texts("eu"), api.texts("us")) == ([FACT], [])


def test_copies_of_a_private_memory_are_hidden_until_it_is_shared_again(team, api, original):
    copy = api.export("eu")[0]
    ok(api.post("agents/us/wipe", json={}))
    api.edit(original, private=True)
    for reader in (team.member(), team.narrowed(agent="eu")):
        assert refusal(reader.get(f"memories/{copy['id']}")) == (404, "memory_not_found")
    wiped = ok(api.get("agents/us/trash"))["memories"][0]
    assert refusal(api.post(f"memories/{wiped['id']}/restore")) == (409, "private")
    api.edit(original, text="Acme pays on time", private=False)
    assert team.member().texts("eu") == ["Acme pays on time"]


@pytest.mark.parametrize("removal", ["delete", "wipe"])
@pytest.mark.parametrize("way_back", ["share", "undo"])
def test_a_copy_in_the_trash_is_hidden_while_its_original_is_private(team, removal, way_back):
    author, reader = team.member(), team.member()
    fact = author.learn("ops", FACT)
    ok(reader.post("agents/eu/bootstrap", json={"source": "ops"}))
    copy = f"memories/{reader.export('eu')[0]['id']}"
    ok(reader.delete(copy) if removal == "delete" else reader.post("agents/eu/wipe", json={}))

    hiding = author.edit(fact, private=True)
    assert ok(reader.get("agents/eu/trash"))["memories"] == []
    for path in (copy, f"{copy}/history"):
        assert refusal(reader.get(path)) == (404, "memory_not_found")
    assert refusal(team.owner.post(f"{copy}/restore")) == (409, "private")

    if way_back == "share":
        author.edit(fact, private=False)
    else:
        author.undo(change=hiding["change"])
    assert ok(reader.get(copy))["status"] == "trashed"
    ok(reader.post(f"{copy}/restore"))
    assert reader.texts("eu") == [FACT]


def test_a_copy_that_is_restored_without_its_original_stays(api, original):
    copy = api.export("eu")[0]
    ok(api.delete(f"memories/{original['id']}"))
    ok(api.post(f"memories/{copy['id']}/restore"))
    assert held(api) == [FACT, FACT]


def test_clearing_out_an_agent_leaves_its_copies_and_names_them(api, original):
    reply = ok(api.post("agents/ops/wipe", json={}))
    assert reply["copies"] == [api.export(agent)[0]["id"] for agent in ("eu", "us")]
    assert held(api) == [FACT, FACT]


def test_copies_follow_an_undone_edit_and_outlast_the_purge_of_a_predecessor(api):
    fact = api.learn("ops", "one")
    edit = api.edit(fact, text="two")
    ok(api.post("agents/eu/bootstrap", json={"source": "ops"}))
    api.undo(change=edit["change"])
    assert api.texts("eu") == ["one"]
    successor = api.learn("ops", "three", replaces=fact["id"])
    ok(api.post(f"memories/{fact['id']}/purge", json={}))
    api.edit(successor, text="four")
    assert api.texts("eu") == ["four"]


@pytest.mark.parametrize("reader_kind", ["member", "narrowed"])
def test_changed_copies_do_not_reveal_the_text_of_a_private_original(
    team, api, original, reader_kind
):
    reader = team.member() if reader_kind == "member" else team.narrowed(agent="eu")
    edited, replaced, follower = (api.export(agent)[0]["id"] for agent in ("asia", "eu", "us"))
    api.learn("eu", "Acme Europe pays by card", replaces=replaced)
    paths = [f"memories/{each}/history" for each in (edited, replaced, follower)]

    def revealing(client):
        return [path for path in paths if FACT in client.get(path).text]

    assert revealing(reader) == paths
    api.edit(original, private=True)
    assert revealing(reader) == []
    assert FACT not in reader.get("export").text
    assert "Acme Asia prepays" in reader.get(paths[0]).text
    assert revealing(api) == paths
    api.edit(original, private=False)
    assert revealing(reader) == paths


def test_undoing_the_edit_of_a_copy_does_not_bring_back_private_text(team, api, original):
    member, copy = team.member(), api.export("eu")[0]
    change = member.edit(copy, text="Acme Europe pays by card")["change"]
    api.edit(original, private=True)
    member.undo(change=change)
    assert FACT not in member.get(f"memories/{copy['id']}").text
