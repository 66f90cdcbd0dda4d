from importlib import import_module

import pytest
from django.apps import apps
from playwright.sync_api import expect

from tests.memories.upkeep.conftest import (
    BRIEF,
    FULLER,
    NET_30,
    NET_45,
    UNRELATED,
    configure,
    notice,
    plan,
)
from tests.support.chromium import assert_accessible
from tests.support.clients import ok
from tests.support.reporting import correct, corrections
from tests.support.visitor import words


@pytest.fixture
def conflict(api, check):
    pair = api.learn("ops", NET_30), api.learn("billing", NET_45)
    check()
    return pair


def cards(web, **query):
    return web.page("review", **query).select("form.review")


def fields(card, **more):
    memories = [each["value"] for each in card.select("[name=memory]")]
    return {"problem": card.select_one("[name=problem]")["value"], "memory": memories, **more}


def test_a_person_settles_a_conflict_across_agents_and_takes_it_back(team, api, browse, conflict):
    page = browse(team.user, "review")
    assert page.locator(".side mark").all_inner_texts() == ["30", "45"]
    page.get_by_text("Rewrite as one").click()
    assert_accessible(page)
    page.locator(".side", has_text="Written last").get_by_role("button").click()
    page.get_by_text("No conflicts").wait_for()
    assert api.open(conflict[0])["id"] == conflict[1]["id"]
    page.get_by_role("button", name="Undo").click()
    page.get_by_text("Written last").wait_for()
    assert api.texts("ops") == [NET_30]


def test_a_half_typed_rewrite_stays_with_its_card(team, api, browse, check):
    api.learn_all("ops", [NET_30, NET_45, *(f"Staging runs Postgres {n}" for n in (15, 16))])
    check()
    page = browse(team.user, "review")
    page.get_by_text("Rewrite as one").last.click()
    shown, text = page.locator("form.review"), page.get_by_label("What is true")
    above = shown.first.locator(".verbatim").all_inner_texts()
    text.last.fill("Half typed")
    shown.first.get_by_role("button", name="Keep both").click()
    expect(shown).to_have_count(1)
    expect(page.locator(".toast")).to_contain_text(above[0])
    expect(text).to_have_value("Half typed")
    text.press("Control+Enter")
    expect(shown).to_have_count(0)
    assert sorted(api.texts("ops")) == sorted([*above, "Half typed"])


def test_keep_both_is_remembered_by_the_job_and_the_plan_until_reopened(api, web, check):
    api.learn_all("ops", [NET_30, NET_45])
    check()
    web.act("review/keep", **fields(cards(web)[0]))
    assert notice(api) == ""
    ok(api.post("agents/ops/wipe", json={}))
    api.undo()
    check()
    assert cards(web) == plan(api)["steps"] == []
    (kept,) = cards(web, show="kept")
    web.act(kept.select_one("button")["hx-post"])
    assert len(cards(web)) == len(plan(api)["steps"]) == 1


def test_a_decision_on_words_that_changed_is_refused(api, web, conflict):
    form = fields(cards(web)[0], survivor=conflict[1]["id"])
    api.edit(conflict[0], text=UNRELATED[0])
    assert web.submit("review/merge", **form).status_code == 409
    assert web.submit("review/merge", memory="nonsense").status_code == 400
    assert (cards(web), api.texts("ops")) == ([], [UNRELATED[0]])


def test_the_queue_leaves_out_copies_and_what_other_agents_cannot_see(api, web, check):
    api.learn("ops", BRIEF)
    ok(api.post("agents/new/bootstrap", json={"source": "ops"}))
    api.learn("billing", FULLER, private=True)
    check()
    assert cards(web) == []
    api.learn("support", f"<b>{FULLER}</b>")
    check()
    (card,) = cards(web)
    assert f"<b>{FULLER}</b>" in words(card)
    assert cards(web, agent="billing") == []


def test_episodes_are_distilled_and_outdated_entries_deleted(api, web):
    api.learn_all("ops", [f"The build ran out of disk in run {n}" for n in (3, 8, 9)], "episodic")
    api.learn("ops", "The freeze lasts until 3 March 2021")
    (recurring,) = cards(web, show="recurring")
    web.act("review/rewrite", **fields(recurring, when="the disk is full", text="clear the cache"))
    web.act("review/delete", **fields(cards(web, show="outdated")[0]))
    assert api.texts("ops") == ["When: the disk is full → Then: clear the cache"]


def test_the_dashboard_shows_the_notice_and_tracks_asking_to_compact(api, web):
    api.learn_all("ops", UNRELATED[:3])
    web.act("settings/upkeep", most_facts="2", most_rules="50", most_episodes="500")
    assert configure(api)["retention_days"] is None
    assert "ops: Semantic store has 3 facts." in web.text("")
    assert "Move old episodes to the trash" in web.text("settings/upkeep")
    web.act(web.page("agents/ops/").find("button", string="Ask to compact")["hx-post"])
    assert "Asked to compact just now" in web.text("agents/ops/")
    assert "compact" in ok(api.get("inbox", params={"agent": "ops"}))["requests"][0]["kind"]
    plan(api)
    assert "compact" not in web.text("agents/ops/")


def test_the_home_counts_only_the_newest_of_very_many_findings(api, web, check, monkeypatch):
    api.learn_all("ops", [NET_30, NET_45])
    check()
    later = [api.learn("web", text) for text in (BRIEF, FULLER)]
    check()
    assert "1 likely conflict and 1 likely duplicate to decide on" in web.text("")
    monkeypatch.setattr("memories.upkeep.review.QUICKLY_COUNTED", 1)
    assert "At least 1 likely duplicate to decide on" in web.text("")
    api.edit(later[0], text=UNRELATED[0])
    assert " 1 likely conflict to decide on" in web.text("")


def test_review_asks_once_about_each_correction_that_the_first_release_captured(api, web):
    correct(api, "pip", "uv", agent="team")
    correct(api, "npm", "bun")
    correct(api, "git")
    import_module("memories.migrations.0012_first_captures").ask_about_corrections(apps, None)
    assert "2 unconfirmed corrections" in words(web.page(""))
    garbled, meant = cards(web)
    assert "never use `git`" in words(garbled)
    web.act("review/delete", **fields(garbled))
    web.act("review/keep", **fields(meant))
    assert cards(web) == []
    assert corrections(api) == [("pip", "uv"), ("npm", "bun")]


def test_review_asks_about_a_correction_that_the_first_release_had_queued(api, web):
    report = {"kind": "correction", "type": "tool-preference", "agent": "ops"}
    reports = [
        report | {"write_id": write_id, "at": "2026-01-01T00:00Z", "wrong": wrong, "right": right}
        for write_id, wrong, right in [("0123abcd:1", "pip", "uv"), ("thyma-spl-1", "npm", "bun")]
    ]
    ok(api.post("experience/reports", json={"reports": reports}))
    (card,) = cards(web)
    assert "`uv` instead of `pip`" in words(card)


def test_episodes_that_were_kept_together_are_reopened_together(api, web):
    api.learn("ops", "The freeze lasts until 3 March 2021")
    web.act("review/keep", **fields(cards(web, show="outdated")[0]))
    api.learn_all("ops", [f"The build ran out of disk in run {n}" for n in (3, 8, 9)], "episodic")
    web.act("review/keep", **fields(cards(web, show="recurring")[0]))
    episode, *_, freeze = cards(web, show="kept")
    assert "under Recurring" in words(episode)
    assert "under Outdated" in words(freeze)

    assert "3 episodes" in words(web.act(episode.select_one("button")["hx-post"]))
    assert len(cards(web, show="recurring")) == len(cards(web, show="kept")) == 1
