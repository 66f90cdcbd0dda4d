import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.clients import ok, refusal
from tests.support.storage import tables_containing
from thyma.shared.text.redaction import redact

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
FACT = {"agent": "billing", "type": "semantic", "text": "Acme pays on Net-30 terms"}


def test_each_type_reads_back_as_written(api):
    rule = api.open(api.practice("Billing", "a 429", "halve the batch", tags=["b", "A", "a"]))
    note = api.open(api.note("billing", "Release", "# Steps\n\n1. Tag\n", private=True))
    assert (rule["when"], rule["then"], rule["tags"]) == ("a 429", "halve the batch", ["a", "b"])
    assert (note["title"], note["text"], note["private"]) == (
        "Release",
        "# Steps\n\n1. Tag\n",
        True,
    )
    assert rule["agent"] == note["agent"] == "Billing"


ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=200)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ANY_TEXT.map("x{}".format), min_size=6, max_size=6))
def test_any_text_survives_the_round_trip_to_an_export(api, texts):
    ids = [api.learn("billing", texts[0])["id"], *api.learn_all("billing", texts[1:])["ids"]]
    exported = {memory["id"]: memory["text"] for memory in api.export("billing")}
    assert [exported[each] for each in ids] == [redact(text).text for text in texts]


def test_an_export_is_oldest_first_versioned_and_can_be_written_back(api, new_team):
    api.learn_all("ops", [f"fact {n}" for n in range(3)])
    api.practice("ops", "a 429", "wait")
    api.learn("other", "not ours")
    lines = api.export("ops")
    assert [line["text"] for line in lines[:3]] == ["fact 0", "fact 1", "fact 2"]
    assert {line["thyma_export"] for line in lines} == {1}
    assert len(api.export("ops", type="procedural")) == 1

    elsewhere = new_team().owner
    ok(elsewhere.post("memories/batch", json={"memories": lines}))
    assert elsewhere.texts("ops") == api.texts("ops")


def test_a_repeat_reinforces_and_anything_less_alike_is_only_reported(api):
    first = api.learn("billing", FACT["text"], tags=["acme"])
    again = api.learn("BILLING", FACT["text"], tags=["terms"], pinned=True)
    assert (again["id"], again["outcome"], again["times_written"]) == (first["id"], "reinforced", 2)
    assert (again["tags"], again["pinned"]) == (["acme", "terms"], True)

    newer = api.learn("billing", "Acme pays on Net-45 terms")
    assert [(s["id"], s["relation"]) for s in newer["similar"]] == [(first["id"], "conflict")]
    stats = ok(api.get("agents/billing/stats"))
    assert stats["counts"] == {"episodic": 0, "semantic": 2, "procedural": 0, "note": 0}
    assert stats["bytes"] == 2 * len(FACT["text"])


def test_a_batch_keeps_its_order_and_folds_its_own_repeats(api):
    reply = api.learn_all("ops", ["one", "two", "one"])
    assert reply["outcomes"] == ["created", "created", "reinforced"]
    assert reply["ids"][0] == reply["ids"][2] != reply["ids"][1]
    assert api.learn_all("ops", [])["ids"] == []


def test_a_batch_with_one_bad_memory_names_it_and_stores_none(api):
    response = api.post("memories/batch", json={"memories": [FACT, FACT | {"text": " "}]})
    assert refusal(response) == (422, "invalid")
    assert response.json()["message"].startswith("memories[1]: text is empty")
    assert ok(api.get("agents"))["agents"] == []


def test_a_replaced_memory_is_hidden_and_its_id_opens_the_successor(api):
    old = api.learn("billing", FACT["text"], pinned=True, tags=["acme"])
    new = api.learn("support", "Acme pays on Net-45 terms", replaces=old["id"])
    assert (new["pinned"], new["tags"], new["similar"]) == (True, ["acme"], [])
    assert api.open(old)["id"] == new["id"]
    assert api.context("billing", "Acme's payment terms")["memory_ids"] == [new["id"]]
    assert ok(api.get(f"memories/{new['id']}/history"))["replaces"] == [old["id"]]

    late = FACT | {"text": "Acme pays on Net-60 terms", "replaces": old["id"]}
    assert refusal(api.post("memories", json=late)) == (409, "already_replaced")
    assert api.learn("support", new["text"], replaces=old["id"])["id"] == new["id"]


def test_a_memory_cannot_replace_itself_or_hide_a_teammates(api):
    old = api.learn("billing", FACT["text"])
    assert api.learn("billing", FACT["text"], replaces=old["id"])["status"] == "live"
    hiding = FACT | {"agent": "support", "private": True, "replaces": old["id"]}
    assert refusal(api.post("memories", json=hiding)) == (422, "invalid")


def test_an_edit_keeps_history_and_a_stale_one_is_refused(api):
    fact = api.learn("billing", FACT["text"])
    path = f"memories/{fact['id']}"
    api.learn("billing", FACT["text"])
    assert ok(api.patch(path, json={"version": 1, "text": "Acme prepays"}))["version"] == 2
    assert refusal(api.patch(path, json={"version": 1, "text": "x"})) == (409, "version_conflict")
    assert refusal(api.patch(path, json={"text": "x"})) == (422, "invalid")
    assert api.edit(fact, text="Acme prepays")["change"] is None

    revisions = ok(api.get(f"{path}/history"))["revisions"]
    assert [(each["event"], each["text"]) for each in revisions] == [
        ("created", FACT["text"]),
        ("repeated", FACT["text"]),
        ("edited", "Acme prepays"),
    ]
    assert api.recall("billing", "prepays")[0]["id"] == fact["id"]


def test_an_edit_cannot_make_two_memories_the_same(api):
    api.learn("ops", "one")
    two = api.learn("ops", "two")
    response = api.patch(f"memories/{two['id']}", json={"version": 1, "text": "one"})
    assert refusal(response) == (409, "duplicate")


def test_a_secret_in_any_field_reaches_no_table(api):
    sha = "3f786850e387550fdab836ed7e6dc881de23001b"
    api.headers["Idempotency-Key"] = SECRET
    note = api.note("ops", f"t {SECRET}", f"{SECRET} at {sha}", when=SECRET, tags=[SECRET])
    del api.headers["Idempotency-Key"]
    assert note["redacted"] == ["github-token"]
    assert note["text"] == f"[REDACTED:github-token] at {sha}"
    assert api.edit(api.practice("ops", SECRET, SECRET), then=f"use {SECRET}")["redacted"]
    assert ok(api.post("agents/ops/close", json={"title": SECRET}))["redacted"]
    ok(api.post("/tokens", json={"name": SECRET}))
    api.context("ops", SECRET)
    assert refusal(api.post("agents", json={"name": SECRET})) == (422, "invalid_name")
    assert tables_containing(sha) != []
    assert tables_containing(SECRET[4:]) == []


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"text": ""}, 422, "text is empty"),
        ({"text": " \n\u200b"}, 422, "text is empty"),
        ({"text": "é" * 8193}, 413, "16 KiB"),
        ({"type": "note", "title": "t", "text": "x" * (256 * 1024 + 1)}, 413, "256 KiB"),
        ({"text": "x" * 5_000_000}, 413, "4 MiB"),
        ({"text": "a\x00b"}, 422, "text contains a NUL"),
        ({"tags": ["\ud800"]}, 422, "tags is not valid Unicode"),
        ({"tags": [str(n) for n in range(21)]}, 413, "limit for a memory is 20"),
        ({"text": 5}, 422, "text: Input should be a valid string"),
        ({"type": "fact"}, 422, "'semantic'"),
        ({"type": "procedural"}, 422, "has when and then"),
        ({"type": "note"}, 422, "title is empty"),
        ({"privat": True}, 422, "no field 'privat'"),
        ({"replaces": "nope"}, 404, "No memory 'nope'"),
        *(({"agent": name}, 422, "agent name") for name in ("", "a b", "../x", "$(x)", "x" * 65)),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(api, changes, status, cause):
    response = api.post("memories", content=json.dumps(FACT | changes))
    assert refusal(response)[0] == status
    assert cause in response.json()["message"]
    assert ok(api.get("agents"))["agents"] == []


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 99_999, b"9" * 9999])
def test_a_broken_body_is_refused_as_json(api, body):
    assert refusal(api.post("memories", content=body))[0] in (400, 422)


def test_the_limits_themselves_are_accepted(api):
    assert len(api.learn("代理-1", "é" * 8192)["text"]) == 8192
    assert len(api.note("ops", "Big", "word " * 52428)["text"]) == 262140
    assert api.context("ops", "word" + " " * 16380)["memory_count"] == 1
    too_long = {"agent": "ops", "task": "x" * 16385}
    assert refusal(api.post("context", json=too_long)) == (413, "too_large")
    too_many = {"memories": [FACT] * 1001}
    assert refusal(api.post("memories/batch", json=too_many)) == (413, "too_large")


def test_a_body_sent_in_chunks_or_with_a_bom_is_read(api):
    raw = json.dumps(FACT).encode()
    assert ok(api.post("memories", content=iter([raw[:9], raw[9:]])))["text"] == FACT["text"]
    assert ok(api.post("memories", content=b"\xef\xbb\xbf" + raw))["times_written"] == 2


def test_errors_outside_any_route_are_json_too(api):
    assert refusal(api.get("/nothing")) == (404, "no_such_route")
    assert refusal(api.get("context")) == (405, "method_not_allowed")
    assert refusal(api.get("memories/a%00b")) == (422, "invalid")
    assert refusal(api.get("changes", params={"limit": 0})) == (422, "invalid")


def test_a_key_that_is_reused_for_another_request_is_refused(api):
    key = {"Idempotency-Key": "one"}
    ok(api.post("memories", json=FACT, headers=key))
    response = api.post("memories", json=FACT | {"text": "other"}, headers=key)
    assert refusal(response) == (409, "idempotency_key_reused")


def test_a_retried_clear_out_spares_what_was_written_in_between(api):
    api.learn("ops", "before")
    first = ok(api.post("agents/ops/wipe", json={}, headers={"Idempotency-Key": "wipe"}))
    api.learn("ops", "after")
    assert ok(api.post("agents/ops/wipe", json={}, headers={"Idempotency-Key": "wipe"})) == first
    assert api.texts("ops") == ["after"]


def test_sixteen_writers_that_all_retry_lose_and_double_nothing(team):
    def write(job):
        writer, client = job
        for text in (f"own fact {writer} a", "the fact that everybody learns", f"own {writer} b"):
            key = {"Idempotency-Key": f"{writer}:{text}"}
            ok(client.post("memories", json=FACT | {"text": text}, headers=key))

    # Each writer's retry runs at the same time as its first attempt.
    jobs = [(n // 2, team.client(team.owner.token)) for n in range(32)]
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(write, jobs))

    times = {each["text"]: each["times_written"] for each in team.owner.export("billing")}
    assert times.pop("the fact that everybody learns") == 16
    assert list(times.values()) == [1] * 32
    assert len(ok(team.owner.get("agents/billing/sessions"))["sessions"]) == 1


def test_of_racing_edits_exactly_one_wins(team):
    fact = team.owner.learn("ops", "version one")

    def edit(n):
        body = {"version": 1, "text": f"edit {n}"}
        return team.client(team.owner.token).patch(f"memories/{fact['id']}", json=body).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(edit, range(8))) == [200] + [409] * 7
