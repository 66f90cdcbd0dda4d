import json
from datetime import timedelta

import pytest
from django.utils import timezone

from memories.upkeep import checking
from tests.support.clients import ok, refusal
from tests.support.storage import tables_containing

CREDIT = "Prefers refunds as store credit"
CARD = "Prefers refunds to the card"
POLICY = "Refunds over 500 euros need approval"
ANN, BOB = {"user_id": "c-17"}, {"user_id": "c-18"}


def texts(memories):
    return sorted(memory["text"] for memory in memories)


def erase(client, user_id, **body):
    return client.post("end-users/erase", json={"user_id": user_id, **body})


@pytest.mark.parametrize("pinned", [False, True])
def test_a_memory_is_served_only_to_a_request_for_its_end_user(api, pinned):
    api.learn("support", CREDIT, pinned=pinned, **ANN)
    api.learn("support", CARD, pinned=pinned, **BOB)
    api.learn("support", POLICY)
    for whose, own in ((ANN, [CREDIT]), (BOB, [CARD]), ({"user_id": "C-17"}, []), ({}, [])):
        assert texts(api.recall("billing", "refunds", **whose)) == [*own, POLICY]
        block = api.context("billing", "how are refunds preferred?", **whose)["prompt_block"]
        assert [text for text in (CREDIT, CARD) if text in block] == own
        assert block.count("about this user") == len(own)
        listed = own if whose else [POLICY]
        assert texts(ok(api.get("memories", params=whose))["memories"]) == listed
        assert texts(api.export("support", **whose)) == listed
        stats = ok(api.get("agents/support/stats", params=whose))
        assert stats["counts"]["semantic"] == len(listed)
    assert texts(api.recall("billing", "refunds", only_user=True, **ANN)) == [CREDIT]


def test_the_same_words_are_compared_and_merged_only_within_one_end_user(api):
    written = [api.learn("support", CREDIT, **whose) for whose in (ANN, BOB, {})]
    assert [(each["outcome"], each["similar"]) for each in written] == [("created", [])] * 3
    assert api.learn("support", CREDIT, **ANN)["id"] == written[0]["id"]
    alike = api.learn("support", f"{CREDIT}.", **BOB)
    assert [each["id"] for each in alike["similar"]] == [written[1]["id"]]

    ann, bob, shared = (each["id"] for each in written)
    for old, new in ((ann, bob), (ann, shared), (shared, ann)):
        assert refusal(api.post(f"memories/{old}/replace", json={"successor": new}))[0] == 422
    for old, whose in ((ann, BOB), (ann, {}), (shared, ANN)):
        body = {"agent": "support", "type": "semantic", "text": CARD, "replaces": old, **whose}
        assert refusal(api.post("memories", json=body))[0] in (403, 404)
    assert api.learn("support", CARD, replaces=ann, **ANN)["user_id"] == "c-17"


def test_a_batch_holds_several_end_users(api):
    batch = [
        {"agent": "support", "type": "semantic", "text": CREDIT, **whose}
        for whose in (ANN, BOB, {})
    ]
    stored = ok(api.post("memories/batch", json={"memories": batch}))["ids"]
    assert [api.open({"id": each})["user_id"] for each in stored] == ["c-17", "c-18", None]
    for whose in (ANN, {}):
        (change,) = ok(api.get("changes", params=whose))["changes"]
        assert change["memory_count"] == 1
    assert api.undo(**ANN)["count"] == 1
    assert (api.export("support", **ANN), len(api.export("support", **BOB))) == ([], 1)


def test_nothing_of_an_end_user_is_copied_synced_counted_or_cleared_with_the_project(api, team):
    ok(api.patch("upkeep", json={"most_facts": 10}))
    facts = [f"Order {n} of quillon went to depot {n * 7}" for n in range(30)]
    api.learn_all("support", facts, **ANN)
    api.observe("support", "quillon rang twice", **ANN)
    checking.check_stores()
    assert api.context("support", "anything")["notice"] == ""
    assert ok(api.post("agents/new/bootstrap", json={"source": "support"}))["change"] is None
    assert ok(api.post("agents/support/wipe", json={}))["count"] == 0
    for path in ("sync", "sync?agent=support", "changes", "upkeep"):
        response = api.get(path)
        assert (response.status_code, "quillon" in response.text) == (200, False)
    assert "quillon" not in api.post("agents/support/compaction/plan").text
    assert "quillon" not in team.narrowed().get("export").text
    assert ok(api.post("agents/support/wipe", json=ANN))["count"] == 31
    assert ok(api.get("agents/support/trash"))["count"] == 0
    assert ok(api.get("agents/support/trash", params=ANN))["count"] == 31


def test_an_application_names_the_end_user_to_reach_a_memory_by_its_id(api, team):
    app = team.narrowed()
    path = f"memories/{app.learn('support', CREDIT, **ANN)['id']}"
    for whose in ({}, BOB):
        assert refusal(app.get(path, params=whose)) == (404, "memory_not_found")
        assert refusal(app.delete(path, params=whose)) == (404, "memory_not_found")
    assert refusal(api.get(path, params=BOB)) == (404, "memory_not_found")
    assert ok(api.get(path))["text"] == ok(app.get(path, params=ANN))["text"] == CREDIT


def test_a_user_id_in_the_wrong_place_is_never_ignored(api):
    body = {"agent": "support", "type": "semantic", "text": CREDIT}
    assert refusal(api.post("memories", params=ANN, json=body))[0] == 422
    assert refusal(api.post("memories/batch", json={"memories": [body], **ANN}))[0] == 422


@pytest.mark.parametrize("user_id", ["", " ", "x" * 201, "a\nb", "a\ufffd"])
def test_a_bad_user_id_is_refused_and_never_means_the_project(api, user_id):
    body = {"agent": "support", "type": "semantic", "text": CREDIT, "user_id": user_id}
    for response in (
        api.post("memories", json=body),
        api.post("memories/batch", json={"memories": [body]}),
        api.get("memories", params={"user_id": user_id}),
        erase(api, user_id),
    ):
        assert refusal(response) == (422, "invalid_user_id")


def test_a_write_id_is_used_up_for_one_end_user_only(api):
    for whose in (ANN, BOB, {}):
        assert api.learn("support", CREDIT, write_id="ticket-1", **whose)["outcome"] == "created"
    again = {"agent": "support", "type": "semantic", "text": CARD, "write_id": "ticket-1", **ANN}
    assert refusal(api.post("memories", json=again)) == (409, "already_written")


def test_a_bound_token_acts_for_its_end_user_and_only_reads_the_project(api, team):
    policy = api.learn("support", POLICY)
    api.observe("support", "Refunds for c-18 were late")
    api.learn("support", "Refunds are audited by Kim", private=True)
    bound = team.narrowed(**ANN)
    assert bound.learn("support", CREDIT)["user_id"] == "c-17"
    assert texts(bound.recall("support", "refunds")) == [CREDIT, POLICY]
    for response in (
        bound.post("recall", json={"agent": "support", "query": "refunds", **BOB}),
        bound.delete(f"memories/{policy['id']}"),
        bound.patch(f"memories/{policy['id']}", json={"pinned": True}),
        bound.post("/tokens", json={"project": team.project.public_id}),
        bound.post("/tokens", json={"project": team.project.public_id, **BOB}),
    ):
        assert refusal(response) == (403, "wrong_end_user")


def test_erasing_leaves_nothing_of_the_end_user_and_all_of_the_others(api, team):
    gone = {"user_id": "zanthor-41"}
    old = api.learn("support", "Lives at Quarrowby Street", cues=["ship to quarrowby"], **gone)
    api.edit(old, text="Lives at Quarrowby Road", tags=["quarrowby"])
    api.learn("support", "Lives at Quarrowby Square", replaces=old["id"], write_id="w1", **gone)
    trashed = team.member().observe("other", "Quarrowby rang", private=True, **gone)
    ok(api.delete(f"memories/{trashed['id']}"))
    record = {"agent": "support", "text": "Quarrowby is imported", "id": "quarrowby-1", **gone}
    ok(api.post("imports", json={"records": [record, {"agent": "support", "text": CARD, **BOB}]}))
    assert api.context("support", "where is Quarrowby Square?", **gone)["has_context"]
    queued_at = timezone.now().isoformat()

    assert refusal(erase(team.narrowed(), **gone))[0] == 403
    assert ok(erase(api, dry_run=True, **gone))["count"] == 4
    team.downgrade()
    assert ok(erase(team.narrowed(may_erase=True), **gone))["count"] == 4
    assert tables_containing("quarrowby") == tables_containing("zanthor") == []
    assert texts(api.export("support", **BOB)) == [CARD]
    assert [each["memory_count"] for each in ok(api.get("changes", params=BOB))["changes"]] == [1]

    team.upgrade()
    body = {"agent": "support", "type": "semantic", "text": "Was queued", **gone}
    assert refusal(api.post("memories", json=body | {"written_at": queued_at}))[1] == "withdrawn"
    assert ok(api.post("memories", json=body))["outcome"] == "created"


def test_context_takes_a_tag(api):
    tagged = api.learn("support", POLICY, tags=["Billing"])
    api.learn("support", "Refunds are slow on Fridays", pinned=True)
    assert api.context("support", "approve refunds", tag="billing")["memory_ids"] == [tagged["id"]]
    assert api.context("support", "approve refunds", tag="other")["has_context"] is False


def test_the_commands_take_a_user_id(cli, team):
    app = {"THYMA_TOKEN": team.narrowed(may_erase=True).token}

    def run(*words):
        return cli(*words, "--user-id", "c-17", **app)

    memory_id = json.loads(run("learn", "support", CARD, "--json"))["id"]
    run("edit", memory_id, CREDIT)
    assert CREDIT in run("context", "support", "refunds as store credit")
    assert CREDIT not in cli("context", "support", "refunds as store credit")
    assert "for end user c-17" in run("open", memory_id)
    run("delete", memory_id)
    assert "support for c-17" in run("trash", "support")
    run("restore", memory_id)
    assert "Would erase 1 memory of c-17" in run("erase", "--dry-run")
    assert "Erased 1 memory of c-17" in run("erase")
    assert "empty" in cli.fails("learn", "support", CARD, "--user-id", "", exit_code=2)


@pytest.mark.parametrize("form", ["project", "end user", "agent", "markdown"])
def test_an_export_and_its_import_keep_the_end_user_and_the_expiry(api, cli, new_team, form):
    odd = {"user_id": ' a "}-->é '}
    expires_at = (timezone.now() + timedelta(days=3)).isoformat()
    old = api.learn("support", CARD, **odd)
    api.learn("support", CREDIT, replaces=old["id"], expires_at=expires_at, **odd)
    api.note("support", "Address", "Quillon Street", **odd)
    api.learn("support", CREDIT, **BOB)
    one = ["--user-id", odd["user_id"]]
    options = {"project": ["--all"], "end user": ["--all", *one], "agent": ["support", *one]}
    if form == "markdown":
        cli("export", "--all", "--markdown", "out")
        files = [str(path) for path in cli.folder.glob("out/support/**/*.md")]
    else:
        cli("export", *options[form], "-o", "out.jsonl")
        files = ["out.jsonl"]

    other = new_team()
    there = {"THYMA_TOKEN": other.owner.token, "THYMA_PROJECT": other.project.public_id}
    assert "--no-user-ids" not in cli("import", *files, "--agent", "support", **there)
    assert cli.json("import", *files, "--agent", "support", **there)["added"] == 0

    def kept(client, whose):
        return {(each["text"], each["expires_at"]) for each in client.export("support", **whose)}

    assert kept(other.owner, odd) == kept(api, odd)
    assert kept(other.owner, BOB) == (kept(api, BOB) if form in ("project", "markdown") else set())
    assert kept(other.owner, {}) == set()


def test_an_import_from_mem0_keeps_its_users_apart(api, cli):
    rows = [
        {"id": "a", "memory": CREDIT, "user_id": "c-17", "expiration_date": "2099-03-01"},
        {"id": "b", "memory": CREDIT, "user_id": 18},
        {"id": "c", "memory": POLICY, "user_id": None},
    ]
    (cli.folder / "mem0.json").write_text(json.dumps({"results": rows}))
    assert "--no-user-ids" in cli("import", "mem0.json", "--agent", "support")
    (imported,) = api.export("support", **ANN)
    assert imported["expires_at"] == "2099-03-02T00:00:00Z"
    assert texts(api.export("support", user_id="18")) == [CREDIT]
    assert api.texts("support") == [POLICY]
    cli("import", "mem0.json", "--agent", "mine", "--no-user-ids")
    assert "user:c-17" in api.export("mine")[0]["tags"]


def test_an_import_finds_the_end_user_in_metadata_and_says_whose_each_memory_is(api, cli):
    rows = [{"text": CREDIT, "metadata": {"userId": "c-17"}}, {"text": POLICY, "metadata": {}}]
    (cli.folder / "rows.json").write_text(json.dumps(rows))
    command = ("import", "rows.json", "--agent", "support")
    assert f"(fact, for c-17): {CREDIT}" in cli(*command, "--dry-run")
    refused = cli.run(*command, "--user-id", "c-18", "--dry-run", exit_code=1)
    assert "the end user 'c-17', but this import is for 'c-18'" in refused.stderr
    cli(*command)
    assert (texts(api.export("support", **ANN)), api.texts("support")) == ([CREDIT], [POLICY])
