import pytest

from tests.support.clients import ok, refusal
from tests.support.storage import make_older, tables_containing


def clear(api, action, **body):
    return ok(api.post(f"agents/ops/{action}", json=body))


@pytest.fixture
def store(api):
    make_older(api.observe("ops", "old episode"), days=100)
    make_older(api.observe("ops", "old pinned episode", pinned=True), days=99)
    make_older(api.learn("ops", "old fact"), days=98)
    api.observe("ops", "new episode")
    make_older(api.observe("other", "old episode"), days=100)
    return api.texts("ops")


@pytest.mark.parametrize(
    ("action", "body", "removed", "kept"),
    [
        ("prune", {"older_than": "90d"}, ["old episode"], {"pinned": 1}),
        ("prune", {"older_than": "15w"}, [], {}),
        ("prune", {"type": "episodic"}, ["old episode", "new episode"], {"pinned": 1}),
        ("wipe-type", {"type": "semantic"}, ["old fact"], {}),
        ("wipe", {}, ["old episode", "old pinned episode", "old fact", "new episode"], {}),
        ("forget", {"query": "EPISODE old"}, ["old episode", "old pinned episode"], {}),
        ("forget", {"query": "old incident"}, [], {}),
    ],
)
def test_a_clear_out_takes_what_its_dry_run_listed_and_one_undo_returns_it(
    api, store, action, body, removed, kept
):
    preview = clear(api, action, dry_run=True, **body)
    assert (preview["change"], api.texts("ops")) == (None, store)

    reply = clear(api, action, **body)
    assert [memory["text"] for memory in reply["memories"]] == removed
    assert (reply["ids"], reply["kept"]) == (preview["ids"], kept)
    assert api.texts("ops") == [text for text in store if text not in removed]
    assert api.texts("other") == ["old episode"]
    assert ok(api.get("agents/ops/trash"))["count"] == len(removed)
    if removed:
        api.undo(change=reply["change"])
    assert api.texts("ops") == store


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("forget", {"query": " "}),
        ("prune", {}),
        ("prune", {"type": "semantic"}),
        ("prune", {"older_than": "90"}),
        ("prune", {"older_than": "-1d"}),
        ("prune", {"older_than": "999999999y"}),
        ("wipe", {"dry-run": True}),
        ("wipe", {"type": "episodic"}),
        ("wipe-type", {"type": "semantic", "older_than": "1y"}),
        ("wipe?dry_run=true", {}),
    ],
)
def test_a_doubtful_clear_out_is_refused(api, store, action, body):
    assert refusal(api.post(f"agents/ops/{action}", json=body)) == (422, "invalid")
    assert api.texts("ops") == store


def test_a_dry_run_in_the_wrong_place_changes_nothing(api):
    path = f"memories/{api.learn('ops', 'one')['id']}"
    fact = {"agent": "ops", "type": "semantic", "text": '{"dry_run": true}'}
    for method, url, body, advice in [
        ("POST", f"{path}/purge?dry_run=true", {}, "'dry_run' in this route's query string"),
        ("POST", "undo?dryRun=1", {}, "'dryRun' in this route's query string"),
        ("DELETE", path, {"dry_run": True}, "'dry_run' in this body"),
        ("POST", "memories", fact | {"dry_run": True}, "'dry_run' in this body"),
        ("POST", "undo", {"id": "thyma-chg-23456789ab"}, "no field 'id'"),
        ("POST", "undo", None, "body is missing"),
    ]:
        assert advice in api.request(method, url, json=body).json()["message"]
    ok(api.post("memories", json=fact))
    assert api.texts("ops") == ["one", fact["text"]]


def test_a_closing_prune_spares_the_episodes_of_another_open_session(team, api):
    first, second = team.client(api.token), team.client(api.token)
    first.headers["Thyma-Session"], second.headers["Thyma-Session"] = "first", "second"
    first.learn_all("ops", ["the first's", "seen by both"], "episodic")
    second.learn_all("ops", ["the second's", "seen by both"], "episodic")
    reply = clear(first, "prune", type="episodic")
    assert reply["kept"] == {"from another session that is still open": 2}
    assert api.texts("ops") == ["seen by both", "the second's"]
    ok(second.post("agents/ops/close", json={"title": "Done"}))
    assert clear(first, "prune", type="episodic")["count"] == 2


def test_a_mistyped_agent_gets_a_suggestion(api, store):
    response = api.post("agents/opps/wipe", json={})
    assert refusal(response) == (404, "agent_not_found")
    assert "Did you mean ops?" in response.json()["message"]


def test_a_repeated_episode_counts_as_new_when_pruning(api, store):
    api.observe("ops", "old episode")
    assert clear(api, "prune", older_than="90d")["count"] == 0


def test_a_deleted_memory_is_not_served_until_it_is_restored(api):
    fact = api.learn("ops", "The staging database is called stg-main")
    path = f"memories/{fact['id']}"
    ok(api.delete(path))
    assert (api.open(fact)["status"], api.recall("ops", "staging database")) == ("trashed", [])
    assert refusal(api.patch(path, json={"pinned": True})) == (409, "in_trash")
    ok(api.post(f"{path}/restore"))
    assert api.context("ops", "connect to the staging database")["memory_ids"] == [fact["id"]]
    assert refusal(api.post(f"{path}/restore")) == (409, "not_in_trash")


def test_a_fact_learned_again_after_a_wipe_gets_its_id_back(api):
    fact = api.learn("ops", "The staging database is called stg-main")
    clear(api, "wipe-type", type="semantic")
    again = api.learn("ops", fact["text"])
    assert (again["id"], again["outcome"]) == (fact["id"], "restored")


def test_a_purge_leaves_the_words_in_no_table(api):
    api.headers["Idempotency-Key"] = "first"
    first = api.learn("ops", "The safe is behind the zanzibarite painting")
    del api.headers["Idempotency-Key"]
    for copier in ("keeps", "edits"):
        ok(api.post(f"agents/{copier}/bootstrap", json={"source": "ops"}))
    edited_copy = api.edit(api.export("edits")[0], text="The safe was moved")
    api.edit(first, text="The safe is under the zanzibarite rug")
    last = api.learn("ops", "The zanzibarite safe is gone", replaces=first["id"])
    api.context("ops", "where is the zanzibarite safe")
    path = f"memories/{last['id']}/purge"
    assert len(ok(api.post(path, json={"dry_run": True}))["ids"]) == 3
    assert tables_containing("zanzibarit") != []

    ok(api.post(path, json={}))
    assert tables_containing("zanzibarit") == []
    assert refusal(api.get(f"memories/{first['id']}")) == (404, "memory_not_found")
    assert api.texts("edits") == ["The safe was moved"]
    assert refusal(api.post("undo", json={})) == (409, "not_undoable")
    skipped = api.undo(change=edited_copy["change"])["skipped"]
    assert skipped == {edited_copy["id"]: "its earlier text was purged"}


def test_a_purge_names_but_spares_what_another_agent_wrote_itself(api):
    mine, theirs = (api.learn(agent, "The same words") for agent in ("ops", "other"))
    reply = ok(api.post(f"memories/{mine['id']}/purge", json={}))
    assert reply == {"ids": [mine["id"]], "same_text": [theirs["id"]], "files": []}
    assert api.texts("other") == ["The same words"]


def test_a_purge_names_the_memories_whose_history_holds_the_text(team, api):
    text = "The door code is 4711"
    edited, quoting = api.learn("eu", text), api.note("us", "Doors", f"Front: {text}. Back: none")
    private = api.learn("asia", text, private=True)
    for memory in (edited, quoting, private):
        api.edit(memory, text="Ask at reception", private=False)
    api.learn("ops", "The door code is 1234")
    path = f"memories/{api.learn('ops', text)['id']}/purge"
    named = ok(team.member().post(path, json={"dry_run": True}))["same_text"]
    assert named == [edited["id"], quoting["id"]]
    assert ok(api.post(path, json={}))["same_text"] == [*named, private["id"]]
