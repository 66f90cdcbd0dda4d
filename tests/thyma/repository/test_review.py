from datetime import timedelta

from django.utils import timezone

from tests.support.chromium import assert_accessible
from tests.support.visitor import words
from tests.thyma.repository.conftest import RETRIES, source


def cards(web):
    return [words(card) for card in web.page("review", show="stale").select("form.review")]


def test_a_card_offers_to_update_keep_or_delete(repo, team, api, web, browse):
    deleted, kept = repo.learn("The guide is docs/a.md"), repo.learn("We once had app.py")
    updated = repo.learn()
    repo.move(RETRIES, "retry/policy.py")
    repo.remove("docs")
    repo.remove("src")
    repo.thyma("verify", exit_code=1)
    assert "3 stale memories" in web.text("")

    page = browse(team.user, "review?show=stale")
    card = page.locator("form.review").first
    assert f"It cites {RETRIES}, now retry/policy.py." in card.inner_text()
    card.get_by_text("Update").click()
    assert_accessible(page)
    card.get_by_role("button", name="Save").click()
    card.get_by_text("Backoff is capped").first.wait_for(state="detached")
    card.get_by_role("button", name="Still true").click()
    card.get_by_text("We once had").first.wait_for(state="detached")
    card.get_by_role("button", name="Delete").click()
    page.get_by_text("Nothing is stale").wait_for()

    now = api.open(updated)
    assert now["text"] == "Backoff is capped at 30 seconds in `retry/policy.py`"
    assert now["checkout"]["files"] == now["paths"] == ["retry/policy.py"]
    assert [api.open(each)["status"] for each in (kept, deleted)] == ["live", "trashed"]
    repo.assert_stale()


def test_a_decision_does_not_settle_a_report_that_its_card_did_not_show(repo, web):
    memory = repo.learn(f"The guide to {RETRIES} is docs/a.md")

    def remove_and_show(path):
        repo.remove(path)
        repo.thyma("verify", exit_code=1)
        return web.page("review", show="stale").select_one("[name=shown]")["value"]

    earlier, now = remove_and_show("docs"), remove_and_show("src")
    for action in ("keep", "update"):
        form = {"shown": earlier, "version": memory["version"], "body": "There is no guide"}
        assert web.submit(f"review/stale/{memory['id']}/{action}", **form).status_code == 409
    web.act(f"review/stale/{memory['id']}/keep", shown=now)
    assert cards(web) == []


def test_an_abandoned_branch_goes_to_review_and_keeping_it_is_free(repo, team, api, web):
    repo.git("checkout", "-b", "<b>try</b>")
    repo.commit({RETRIES: source("run_async")})
    memory = repo.learn("run_sync has been removed")
    repo.git("checkout", "main")
    repo.assert_stale()
    assert cards(web) == []
    team.downgrade()
    repo.git("branch", "-D", "<b>try</b>")
    repo.assert_stale()
    [card] = cards(web)
    assert "<b>try</b>" in card
    assert "deleted without a merge" in card
    web.act(f"review/stale/{memory['id']}/keep")
    assert (cards(web), "branch" in api.open(memory)["checkout"]) == ([], False)


def test_a_branch_that_nobody_saw_merged_goes_to_review_after_a_month(team, api, web):
    api.learn("ops", "It is all async now", checkout={"commit": "a" * 40, "branch": "topic"})
    assert cards(web) == []
    team.project.memories.update(reinforced_at=timezone.now() - timedelta(days=31))
    assert "seen merged in a month" in cards(web)[0]


def test_what_an_abandoned_branch_replaced_can_be_brought_back(repo, api, web):
    old = repo.learn("run_sync blocks the loop")
    repo.git("checkout", "-b", "try/async")
    repo.commit({RETRIES: source("run_async")})
    new = repo.learn("run_sync has been removed", "--replaces", old["id"])
    repo.git("checkout", "main")
    repo.git("branch", "-D", "try/async")
    repo.assert_stale()
    offered = web.page("review", show="stale").select_one("textarea[name=body]").text
    web.act(f"review/stale/{new['id']}/update", version=new["version"], body=offered)
    assert api.texts("ops") == [old["text"]]
    assert "learned on" not in repo.briefing(old["text"])
    assert cards(web) == []
