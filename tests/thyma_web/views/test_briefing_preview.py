"""Try a task explains what is missing from a briefing, and keeps its task."""

from playwright.sync_api import expect

from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok
from tests.support.visitor import parsed, words

TASK = "Send the Acme invoice"


def outcome(visitor, agent="ops"):
    fields = {"task": TASK, "agent": agent, "limit": 5, "budget": 4000}
    return parsed(visitor.submit("try", **fields)).select_one("#outcome")


def reasons(page):
    return {
        words(row.select_one(".memory-text")): words(row.select_one(".meta span"))
        for row in page.select("[aria-labelledby=left-out] .memory")
    }


def test_a_match_that_is_never_considered_is_explained(team, api, web):
    api.observe("billing", "Sent the Acme invoice late")
    api.learn("billing", "Acme invoices get a secret discount", private=True)
    trashed = api.learn("ops", "Acme invoices go by fax")
    ok(api.delete(f"memories/{trashed['id']}"))
    old = api.learn("ops", "Acme invoices are Net-30")
    api.learn("ops", "Acme invoices are Net-45", replaces=old["id"])
    ok(api.delete(f"memories/{api.learn('ops', 'Deploys are frozen on Fridays')['id']}"))

    assert reasons(outcome(web)) == {
        "Sent the Acme invoice late": "An episode of billing, so only its own briefings have it",
        "Acme invoices get a secret discount": "Private to billing",
        "Acme invoices go by fax": "In the trash",
        "Acme invoices are Net-30": "Replaced by another memory",
    }
    assert set(reasons(outcome(web, "billing")).values()) == {
        "In the trash",
        "Replaced by another memory",
    }


def test_what_the_viewer_may_not_read_leaves_no_trace(team, api, visit):
    for agent in ("ops", "billing"):
        api.learn(agent, f"Deploys of {agent} are frozen on Fridays")
    member = visit(team.add_user("member"))
    before = words(outcome(member))
    assert "private memories that you may not read" in before

    for agent in ("ops", "billing"):
        api.learn(agent, "Acme invoices get a secret discount", private=True)
        trashed = api.learn(agent, "Acme invoices go by fax", private=True)
        ok(api.delete(f"memories/{trashed['id']}"))
    assert words(outcome(member)) == before


def test_the_task_outlives_a_reload_and_back_and_stays_out_of_the_address(team, api, browse):
    api.learn("billing", "Deploys are frozen on Fridays")
    api.observe("ops", "Sent the Acme invoice late")
    page = browse(team.user, "try")
    address, briefing = page.url, page.locator("#prompt-block")
    page.get_by_label("Agent").select_option("ops")
    page.get_by_label("Task").fill(TASK)
    expect(briefing).to_contain_text("invoice late")

    page.reload()
    expect(briefing).to_contain_text("invoice late")
    page.get_by_role("link", name="invoice late").click()
    page.wait_for_url("**/m/*")
    page.go_back()
    expect(briefing).to_contain_text("invoice late")
    expect(page.get_by_label("Task")).to_have_value(TASK)
    assert page.url == address


def test_feedback_is_for_the_task_that_was_tried_and_shows_its_effect(team, api, browse):
    api.learn("billing", "Deploys are frozen on Fridays")
    api.observe("ops", "Sent the Acme invoice late")
    page = browse(team.user, "try", viewport=PHONE)
    page.get_by_label("Agent").select_option("ops")
    page.get_by_label("Task").fill(TASK)
    briefing = page.locator("#prompt-block")
    row = page.locator(".memory", has_text="invoice late")

    row.get_by_role("button", name="Irrelevant").click()
    expect(row).to_contain_text("Feedback called it irrelevant for a task like this")
    expect(briefing).to_have_count(0)
    assert_accessible(page)
    page.get_by_role("button", name="Undo").click()
    expect(briefing).to_contain_text("invoice late")
    expect(page.get_by_label("Task")).to_have_value(TASK)


def test_feedback_and_links_are_offered_only_where_they_work(team, api, second, web, visit):
    own = api.learn("ops", "Acme invoices are Net-30")["id"]
    trashed = api.learn("ops", "Acme invoices go by fax")["id"]
    ok(api.delete(f"memories/{trashed}"))
    included = second.learn("ops", "Send each Acme invoice as a PDF")["id"]
    ok(api.put("includes/conventions"))

    def offered(visitor):
        page = outcome(visitor)
        assert "as a PDF" in words(page.select_one(".list"))
        links = {each["href"].removeprefix("/m/") for each in page.select("a.memory-text")}
        return links, [each["aria-label"] for each in page.select("[role=group]")]

    assert offered(web) == ({own, trashed, included}, [f"Feedback on {own}"])
    assert offered(visit(team.add_user("viewer"))) == ({own, trashed}, [])
