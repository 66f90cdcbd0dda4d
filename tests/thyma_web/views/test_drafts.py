"""What a person has typed stays where they typed it, until they choose to discard it."""

from playwright.sync_api import expect

from tests.support.chromium import PHONE


def test_an_editor_stays_in_its_list_and_asks_before_discarding(team, api, browse):
    memory = api.learn("ops", "Terms are Net-30")
    page = browse(team.user, "agents/ops/", viewport=PHONE)
    page.get_by_label("Tick all").check()
    count = page.locator("[data-tick-count]")
    expect(count).to_have_text("1 selected")
    assert count.bounding_box()["height"] < 30, "It wraps"

    page.get_by_label("Edit").click()
    text = page.locator(f"#results #{memory['id']}").get_by_label("Text")
    text.fill("Terms are Net-60")
    page.locator("#q").fill("zzzz")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    expect(text).to_have_value("Terms are Net-60")

    with page.expect_event("dialog"):
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Cancel").click()
    expect(text).to_have_value("Terms are Net-60")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("[data-editing]")).to_have_count(0)
