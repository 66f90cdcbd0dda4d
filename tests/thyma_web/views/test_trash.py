from playwright.sync_api import expect

from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok
from tests.support.storage import tables_containing


def trashed(api, text, **fields):
    memory = api.learn("ops", text, **fields)
    ok(
        api.delete(
            f"memories/{memory['id']}", params={k: v for k, v in fields.items() if k == "user_id"}
        )
    )
    return memory


def test_a_person_searches_the_trash_and_erases_what_is_ticked(team, api, browse):
    for text in ("The zorblat is blue", "A zorblat hums", "Deploys are frozen"):
        trashed(api, text)
    page = browse(team.user, "agents/ops/trash")
    page.get_by_label("Search the trash").fill("ZORB")
    expect(page.locator(".memory-text")).to_have_text(["A zorblat hums", "The zorblat is blue"])
    page.get_by_label("Tick all").check()
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    page.locator("#bulk").get_by_role("button", name="Erase").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Erase 2 memories for good?")
    assert_accessible(page)
    page.get_by_role("button", name="Erase for good").click()
    expect(page.locator(".toast")).to_contain_text("Erased 2 memories")
    expect(page.locator(".memory-text")).to_have_text(["Deploys are frozen"])
    assert tables_containing("zorblat") == []


def test_erasing_all_takes_only_what_was_confirmed_and_is_still_in_the_trash(api, web):
    trashed(api, "Old wumpus one")
    trashed(api, "Wumpus of a customer", user_id="c-17")
    trashed(api, "Only tagged", tags=["wumpus"])
    restored, _ = trashed(api, "Old wumpus two"), trashed(api, "Unrelated")
    link = web.page("agents/ops/trash", q="wumpus").select_one("#bulk a")
    confirmation = web.page(link["href"])
    assert confirmation.h1.text == "Erase 4 memories for good?"

    ok(api.post(f"memories/{restored['id']}/restore"))
    trashed(api, "A later wumpus")
    form = confirmation.select_one("main form")
    fields = {each["name"]: each["value"] for each in form.select("input")}
    assert "Erased 3 memories" in web.act(form["action"], **fields).text
    assert api.texts("ops") == ["Old wumpus two"]
    left = web.page("agents/ops/trash").select(".memory-text")
    assert [each.text for each in left] == ["A later wumpus", "Unrelated"]
    assert web.submit(form["action"]).status_code == 400
