"""The main journeys, in a real browser."""

import re

from playwright.sync_api import expect

from tests.support.chromium import PHONE, assert_accessible, wait_until_idle
from tests.support.clients import ok


def test_search_correct_delete_and_undo_by_keyboard(team, api, browse):
    memory = api.learn("ops", "Acme pays on Net-30 terms")
    api.learn("ops", "Deploys are frozen on Fridays")
    page = browse(team.user, "agents/ops/")
    rows, keys = page.locator(".memory-text"), page.keyboard

    keys.type("facm")
    expect(rows).to_have_text(["Acme pays on Net-30 terms"])
    expect(page.locator("mark")).to_have_text("Acme")
    expect(page).to_have_url(re.compile(r"/\?q=acm$"))
    keys.press("ArrowDown")
    keys.press("e")
    expect(page.get_by_label("Text")).to_be_focused()
    keys.type(", always")
    keys.press("Control+Enter")
    expect(rows).to_have_text(["Acme pays on Net-30 terms, always"])
    keys.press("p")
    expect(page.locator(".memory .badge")).to_have_text("pinned")
    keys.press("d")
    expect(rows).to_have_count(0)
    keys.press("z")
    expect(rows).to_have_count(1)
    assert api.open(memory)["text"] == "Acme pays on Net-30 terms, always"

    keys.press("/")
    keys.type(memory["id"] + "\n")
    expect(page.get_by_role("heading", level=1)).to_have_text(memory["id"])


def test_an_open_editor_outlives_other_actions_and_a_lost_race(team, api, browse):
    memory, *_ = (api.learn("ops", text) for text in ("Terms are Net-30", "Second", "Third"))
    page = browse(team.user, "agents/ops/")
    row = page.locator(f"#{memory['id']}")
    row.get_by_label("Edit").click()
    row.get_by_label("Text").fill("Terms are Net-60")

    page.get_by_role("button", name="New memory").click()
    composer = page.get_by_role("form", name="New memory")
    composer.get_by_label("Rule").check()
    composer.get_by_label("When").fill("it rains")
    composer.get_by_role("button", name="Save").click()
    expect(composer.locator(".field-then .field-error")).to_have_text("Every rule needs this.")
    with page.expect_event("dialog") as leaving:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Sessions").click(no_wait_after=True)
    assert leaving.value.type == "beforeunload"
    composer.get_by_label("Then").fill("stay in")
    composer.get_by_role("button", name="Save").click()
    expect(page.locator(".memory-text").first).to_have_text("When it rains → stay in")

    page.get_by_label("Tick all").check()
    expect(page.locator("[data-tick-count]")).to_have_text("3 selected")
    page.locator("#bulk").get_by_role("button", name="Delete").click()
    expect(page.locator(".memory-text")).to_have_count(0)

    api.edit(memory, text="Terms are Net-45")
    row.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("Terms are Net-45")
    assert_accessible(page)
    row.get_by_role("button", name="Save mine").click()
    expect(page.locator(".memory-text")).to_have_text(["Terms are Net-60"])


def test_failures_are_visible_and_typed_text_survives_them(team, api, browse):
    memory = api.learn("ops", "A fact")
    page = browse(team.user, f"/m/{memory['id']}")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Text").fill("A better fact")
    save, error = page.get_by_role("button", name="Save"), page.locator(".toast.error")

    page.context.set_offline(True)
    save.click()
    expect(error).to_contain_text("did not answer")
    page.context.set_offline(False)
    page.route("**/edit", lambda route: route.fulfill(status=502, body="<h1>Proxy</h1>"), times=1)
    save.click()
    expect(error).to_contain_text("502")

    team.user.set_password("seven brisk otters")
    team.user.save()
    save.click()
    expect(error).to_contain_text("signed out")
    with page.context.expect_page() as opened:
        error.get_by_role("link").click()
    opened.value.get_by_label("Name").fill(team.user.username)
    opened.value.get_by_label("Password").fill("seven brisk otters")
    opened.value.keyboard.press("Enter")
    opened.value.wait_for_url("**/p/**")
    save.click()
    expect(page.locator(".words")).to_have_text("A better fact")


def test_an_invited_viewer_joins_on_a_phone_and_tries_a_task(team, api, browse):
    api.learn("ops", "Acme Corp payment terms are Net-30")
    owner = browse(team.user, "settings/")
    owner.get_by_label("Role", exact=True).select_option("viewer")
    owner.get_by_role("button", name="Create a link").click()
    expect(owner.locator(".shown-once")).to_be_visible()
    wait_until_idle(owner)
    owner.get_by_label("Who it is for").fill("Half typed")
    team.add_user("member")
    owner.get_by_role("button", name="Save the role").click()
    expect(owner.get_by_role("heading", name="2 members")).to_be_visible()
    expect(owner.get_by_label("Who it is for")).to_have_value("Half typed")
    guest = browse(None, owner.locator(".shown-once code").inner_text(), viewport=PHONE)
    assert_accessible(guest)
    guest.get_by_label("Name").fill(f"guest-{team.project.pk}")
    for label in ("New password", "The same again"):
        guest.get_by_label(label).fill("seven brisk otters")
    guest.keyboard.press("Enter")
    guest.get_by_role("button", name="Menu").click()
    guest.get_by_role("link", name="Try a task").click()
    guest.get_by_label("Agent").select_option("ops")
    guest.get_by_label("Task").fill("What are Acme's payment terms?")
    expect(guest.locator("#prompt-block")).to_contain_text("Net-30")
    assert_accessible(guest)


def test_the_pages_are_accessible_in_both_themes_and_at_phone_width(team, api, browse):
    demo = ok(api.post("/demo"))["id"]
    found = api.post(f"/projects/{demo}/recall", json={"agent": "planner", "query": "rollback"})
    home = f"/p/{demo}/"
    paths = ["", "memories?q=invoices", "agents/impl_api/sessions", "agents/impl_api/trash"]
    paths += ["settings/", "settings/tokens", "inbox/"]
    urls = [home + path for path in paths] + [f"/m/{ok(found)['memories'][0]['id']}"]
    page = browse(team.user, home)
    for _ in ("light, on a desktop", "dark, on a phone"):
        for url in urls:
            page.goto(url)
            assert_accessible(page)
        if page.viewport_size != PHONE:
            page.locator(".upward summary").click()
            page.get_by_role("button", name="Dark").click()
            page.set_viewport_size(PHONE)
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 19, 18)")


def test_a_person_corrects_and_exports_their_own_memories(team, api, browse):
    mine = api.learn("ops", "I write commit messages in the past tense", personal=True)
    api.learn("ops", "Deploys are frozen on Fridays")
    api.learn("support", "Prefers refunds as store credit", user_id="c-17")
    page = browse(team.user)
    page.get_by_role("link", name="End users").click()
    expect(page.get_by_role("link", name="c-17")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name="My memories").click()
    expect(page.locator(".memory-text")).to_have_text([mine["text"]])
    assert_accessible(page)
    row = page.locator(f"#{mine['id']}")
    row.get_by_label("Edit").click()
    row.get_by_label("Text").fill("I write commit messages in the imperative")
    row.get_by_role("button", name="Save").click()
    expect(page.locator(".memory-text")).to_have_text(["I write commit messages in the imperative"])
    with page.expect_download() as exported:
        page.get_by_role("link", name="Export", exact=True).click()
    assert "in the imperative" in exported.value.path().read_text()
    page.locator(".memory-text").click()
    expect(page.get_by_label("About this memory")).to_contain_text("You and your agents")
