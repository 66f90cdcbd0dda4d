from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import WorkSession
from tests.support.clients import ok, refusal


def bootstrap(api, name="new", source="old"):
    return ok(api.post(f"agents/{name}/bootstrap", json={"source": source}))


@pytest.fixture
def fact(api):
    api.practice("old", "a 429", "wait")
    api.observe("old", "an episode")
    api.learn("old", "a private fact", private=True)
    return api.learn("old", "Acme pays on Net-30 terms")


def test_bootstrap_copies_shared_facts_and_rules_once(api, fact):
    source = api.export("old")
    assert bootstrap(api)["copied"] == {"semantic": 1, "procedural": 1}
    assert api.texts("new") == ["When: a 429 → Then: wait", fact["text"]]
    again = bootstrap(api)
    assert (again["change"], again["already_known"]) == (None, 2)
    assert api.export("old") == source
    assert refusal(api.post("agents/OLD/bootstrap", json={"source": "old"})) == (422, "invalid")


def test_copies_follow_corrections_until_they_are_edited(api, fact):
    bootstrap(api, "follows")
    bootstrap(api, "second-hand", source="follows")
    bootstrap(api, "edits")
    api.edit(api.export("edits")[1], text="Acme EU prepays")
    api.edit(fact, text="Acme pays on Net-45 terms")
    successor = api.learn("old", "Acme pays on Net-60 terms", replaces=fact["id"])
    api.edit(successor, text="Acme pays on Net-90 terms")
    assert api.texts("follows")[1] == api.texts("second-hand")[1] == "Acme pays on Net-90 terms"
    assert api.texts("edits")[1:] == ["Acme EU prepays"]
    assert bootstrap(api, "edits")["change"] is None


def test_copies_do_not_fill_a_search(api, fact):
    for name in ("a", "b", "c"):
        bootstrap(api, name)
    assert [memory["id"] for memory in api.recall("z", "Acme", type="semantic")] == [fact["id"]]


def test_a_late_or_repeated_close_adds_no_empty_session(team, api):
    api.learn("ops", "learned on Friday")
    friday = timezone.now() - timedelta(days=3)
    team.project.agents.get().sessions.update(last_active_at=friday)
    for _ in range(2):
        ok(api.post("agents/ops/close", json={"title": "Friday's work"}))
    [session] = ok(api.get("agents/ops/sessions"))["sessions"]
    assert (session["title"], session["memory_count"]) == ("Friday's work", 1)
    assert session["ended_at"].startswith(friday.date().isoformat())

    ok(api.post("agents/ops/close", json={"title": "Other work"}))
    listed = ok(api.get("agents/ops/sessions"))["sessions"]
    assert [each["title"] for each in listed] == ["Other work", "Friday's work"]


def test_a_closed_session_can_be_listed_and_resumed(api):
    api.learn("ops", "first session")
    first = ok(api.post("agents/ops/close", json={"title": "Fix the\nbuild"}))
    api.learn("ops", "second session")
    ok(api.post("agents/ops/close", json={"title": "Ship it"}))
    api.context("ops", "what next")

    listed = ok(api.get("agents/ops/sessions"))["sessions"]
    assert [(each["title"], each["memory_count"]) for each in listed] == [
        (None, 0),
        ("Ship it", 1),
        ("Fix the build", 1),
    ]
    for session, learned in ((first["id"], "first session"), ("latest", "second session")):
        resumed = ok(api.get(f"agents/ops/sessions/{session}"))
        assert [memory["text"] for memory in resumed["memories"]] == [learned]
    assert refusal(api.post("agents/ops/close", json={"title": " "})) == (422, "invalid")


def test_sessions_overlap_by_key_and_end_after_twelve_idle_hours(team, api):
    other_window = team.client(api.token)
    other_window.headers["Thyma-Session"] = "window 2"
    first = api.learn("ops", "one")["session"]
    assert other_window.learn("ops", "two")["session"] != first

    def idle(hours):
        since = timezone.now() - timedelta(hours=hours)
        WorkSession.objects.filter(public_id=first).update(last_active_at=since)

    idle(11)
    assert api.learn("ops", "three")["session"] == first
    idle(13)
    assert ok(api.get(f"agents/ops/sessions/{first}"))["ended_at"]
    assert api.learn("ops", "four")["session"] != first


def test_a_renamed_agent_keeps_its_memories_and_its_token(team, api):
    bound = team.narrowed(agent="ops")
    bound.learn("ops", "one")
    api.learn("taken", "two")
    assert refusal(api.patch("agents/ops", json={"name": "TAKEN"})) == (409, "name_taken")
    ok(api.patch("agents/ops", json={"name": "sre"}))
    bound.learn("sre", "three")
    assert api.texts("sre") == ["one", "three"]


def test_an_archived_agent_is_hidden_until_it_writes(api):
    api.learn("ops", "The staging database is stg-main")
    ok(api.patch("agents/ops", json={"archived": True}))
    assert ok(api.get("agents"))["agents"] == []
    assert api.context("other", "which staging database?")["has_context"]
    api.learn("ops", "back again")
    assert ok(api.get("agents"))["agents"][0]["counts"]["semantic"] == 2


def test_an_owner_names_one_coordinator(team, api):
    for name in ("a", "b"):
        ok(api.post("agents", json={"name": name}))
        ok(api.patch(f"agents/{name}", json={"coordinator": True}))
    assert [agent["coordinator"] for agent in ok(api.get("agents"))["agents"]] == [False, True]
    assert refusal(team.member().patch("agents/a", json={"coordinator": True}))[0] == 403
