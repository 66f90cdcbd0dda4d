import json

import pytest
from playwright.sync_api import expect

from tests.support.clients import ok, refusal
from thyma.client.connection import locate
from thyma.offline.context import from_copy
from thyma.offline.sync import Syncer

FACT = "Stripe answers 429 above 400 invoices in a batch"
TASK = "send the invoices through Stripe in one batch"


def say(api, memory, verdict, **more):
    return ok(api.post(f"memories/{memory['id']}/feedback", json={"verdict": verdict, **more}))


def served(api, task, agent="ops"):
    return api.context(agent, task)["memory_ids"]


def test_a_task_that_was_helped_becomes_a_cue(cli, api):
    fact = api.learn("billing", FACT, cues=["bill everyone"])
    said = cli.json("feedback", fact["id"], "helped", "--task", "month-end run")
    assert api.open(fact)["cues"] == ["bill everyone", "month-end run"]
    api.undo(change=said["change"])
    assert api.open(fact)["cues"] == ["bill everyone"]


def test_an_irrelevant_memory_is_not_served_for_tasks_like_that_one(api):
    fact = api.learn("billing", FACT)
    reworded, other = "send one Stripe batch with all invoices", "why do we get a 429?"
    assert served(api, TASK) == served(api, reworded) == [fact["id"]]

    said = say(api, fact, "irrelevant", task=TASK, agent="ops")
    assert served(api, TASK) == served(api, reworded, agent="billing") == []
    assert served(api, other) == [fact["id"]]
    assert [each["id"] for each in api.recall("ops", TASK)] == [fact["id"]]

    api.undo(change=said["change"])
    assert served(api, TASK) == [fact["id"]]


def test_irrelevant_for_one_customer_does_not_hide_it_for_its_own(api, team, tmp_path, monkeypatch):
    fact = api.learn("billing", "Acme Corp pays an invoice after 30 days", cues=["send an invoice"])
    other, own = "send an invoice to Globex", "send an invoice to Acme"
    assert served(api, other) == [fact["id"]]
    say(api, fact, "irrelevant", task=other)
    assert (served(api, other), served(api, own)) == ([], [fact["id"]])

    monkeypatch.setenv("THYMA_HOME", str(tmp_path))
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token}
    target = locate(tmp_path, environment, project=team.project.name)
    Syncer().sync(target.connect(), [])
    offline = [from_copy(target, "ops", task)["memory_ids"] for task in (other, own)]
    assert offline == [[], [fact["id"]]]

    say(api, fact, "helped", task=own)
    assert served(api, other) == []


def test_the_reply_says_when_feedback_changes_no_briefing(api):
    fact = api.learn("billing", FACT, pinned=True, cues=[f"task {n}" for n in range(12)])
    assert "It is pinned" in say(api, fact, "irrelevant", task=TASK)["message"]
    assert "was not added" in say(api, fact, "helped", task=TASK)["message"]
    assert "one of its cues" in say(api, fact, "helped", task="TASK 3")["message"]


def test_a_later_helped_overrules_irrelevant(api):
    fact = api.learn("billing", FACT)
    say(api, fact, "irrelevant", task=TASK)
    say(api, fact, "helped", task=TASK.upper())
    assert served(api, TASK) == [fact["id"]]


def test_another_agents_twin_does_not_take_its_place(api):
    fact, _ = api.learn("billing", FACT), api.learn("ops", FACT)
    say(api, fact, "irrelevant", task=TASK)
    assert served(api, TASK) == []


def test_a_wrong_memory_is_marked_until_a_person_settles_it(api, web):
    fact = api.learn("billing", FACT)
    say(api, fact, "wrong", task="sent 900 at once", agent="ops")
    assert "disputed] Stripe" in api.context("ops", TASK)["prompt_block"]
    assert "1 disputed memory" in web.text("")
    assert "ops: sent 900 at once" in web.text("review")

    web.act(f"/m/{fact['id']}/still-true")
    assert "disputed" not in api.context("ops", TASK)["prompt_block"]
    assert FACT not in web.text("review", show="disputed")


@pytest.mark.parametrize("path", ["review", "/m/{id}"])
def test_still_true_does_not_settle_a_dispute_that_the_page_did_not_show(team, api, browse, path):
    fact = api.learn("billing", FACT)
    say(api, fact, "wrong", task="sent 900 at once", agent="ops")
    page = browse(team.user, path.format(**fact))
    say(api, fact, "wrong", task="the limit is now 50", agent="ops")
    button = page.get_by_role("button", name="Still true")
    button.click()
    expect(page.locator(".toast.error")).to_contain_text("nothing was done")
    expect(page.get_by_text("the limit is now 50").first).to_be_visible()
    assert "disputed] Stripe" in api.context("ops", TASK)["prompt_block"]
    button.click()
    expect(page.locator(".toast")).to_contain_text("no longer disputed")


def test_recall_marks_a_disputed_memory(cli, api):
    fact = api.learn("billing", FACT)
    assert "disputed" not in cli("recall", "ops", TASK)
    say(api, fact, "wrong")
    assert f"[disputed] {FACT}" in cli("recall", "ops", TASK)


def test_correcting_the_text_ends_the_dispute_and_undo_brings_it_back(api):
    fact = api.learn("billing", FACT)
    say(api, fact, "wrong", agent="ops")
    # Feedback leaves the version alone, so an editor that is open can still save.
    edited = api.edit(fact, text="Stripe answers 429 above 900 invoices in a batch")
    assert edited["disputes"] == []
    api.undo(change=edited["change"])
    assert api.open(fact)["disputes"] == ["ops"]


def test_each_feedback_is_undone_alone_and_blocks_no_other_undo(api):
    fact = api.learn("billing", FACT)
    first = say(api, fact, "wrong", agent="ops")
    say(api, fact, "wrong", agent="support")
    say(api, fact, "helped", task=TASK)
    api.undo(change=first["change"])
    assert (api.open(fact)["disputes"], api.open(fact)["cues"]) == (["support"], [TASK])
    assert api.undo(change=fact["change"])["ids"] == [fact["id"]]


def test_a_task_is_redacted_and_shortened(api):
    fact = api.learn("billing", FACT)
    said = say(api, fact, "irrelevant", task="use ghp_" + "a1B2" * 9 + "\nand " + "more " * 200)
    (kept,) = api.open(fact)["irrelevant_for"]
    assert said["redacted"]
    assert "ghp_" not in kept
    assert len(kept) <= 300


def test_an_end_users_task_is_never_stored_on_a_shared_memory(api):
    shared, own = api.learn("support", FACT), api.learn("support", "Likes tea", user_id="c-17")
    body = {"verdict": "helped", "task": "refund Ann", "user_id": "c-17"}
    assert refusal(api.post(f"memories/{shared['id']}/feedback", json=body))[0] == 403
    ok(api.post(f"memories/{own['id']}/feedback", json=body))


def test_an_end_user_does_not_read_the_teams_tasks(api, team):
    fact = api.learn("support", FACT)
    for verdict in ("wrong", "irrelevant", "helped"):
        say(api, fact, verdict, task=f"refund Ann, {verdict}")
    customer = team.narrowed(user_id="c-18")
    seen = json.dumps([customer.open(fact), customer.recall("support", FACT)])
    assert FACT in seen
    assert "Ann" not in seen
    assert "Ann" in json.dumps(api.open(fact))


@pytest.mark.parametrize("whole_project", [True, False])
def test_feedback_survives_export_and_import(cli, api, tmp_path, whole_project):
    fact = api.learn("billing", FACT)
    say(api, fact, "wrong", agent="ops")
    say(api, fact, "irrelevant", task=TASK)
    path = tmp_path / "export.jsonl"
    path.write_text(cli("export", "--all") if whole_project else cli("export", "billing"))
    ok(api.delete(f"memories/{fact['id']}"))
    cli("purge", fact["id"], "--yes")
    cli("import", str(path))
    (back,) = map(json.loads, cli("export", "billing").splitlines())
    assert (back["disputes"], back["irrelevant_for"]) == (["ops"], [TASK])
