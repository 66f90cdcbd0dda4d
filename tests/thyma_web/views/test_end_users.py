from urllib.parse import urlencode

from tests.support.visitor import parsed

ODD = "<b>ann</b>/&?#"


def test_the_dashboard_shows_whose_a_memory_is_and_manages_it(api, web):
    memory = api.learn("support", "Prefers store credit", user_id=ODD)
    api.learn("support", "Prefers the card", user_id="bob")
    api.learn("support", "Prefers nothing")
    assert "Prefers store" not in web.text("memories")
    assert "End users' memories" in web.text("agents/support/")

    (link,) = web.page("end-users", q="ANN").select("main li a.grow")
    assert link.text == ODD
    for query in ({}, {"q": "preferring"}):
        listed = web.text("memories", "#results", user_id=ODD, **query)
        assert f"Prefers store credit for {ODD}" in listed
        assert "the card" not in listed
        assert "nothing" not in listed
    assert web.get(f"memories/export?{urlencode({'user_id': ODD})}").json()["id"] == memory["id"]
    assert f"End user {ODD}" in web.text(f"/m/{memory['id']}")

    web.act("memories/pin", id=memory["id"])
    web.act("memories/delete", id=memory["id"])
    assert f"for {ODD}" in web.text("agents/support/trash")
    assert f"deleted Prefers store credit for {ODD}" in web.text("changes/")
    web.act(web.page("changes/").select_one("main [hx-post$='/undo']")["hx-post"])
    assert api.open(memory)["status"] == "live"
    web.act("memories/delete", id=memory["id"])
    web.act("memories/restore", id=memory["id"])
    assert api.open(memory)["pinned"]

    assert f"Erase 1 memory of {ODD}" in web.text("end-users/erase", user_id=ODD)
    assert web.submit("end-users/erase").status_code == 400
    web.act("end-users/erase", user_id=ODD)
    assert [each.text for each in web.page("end-users").select("main li a.grow")] == ["bob"]
    assert api.texts("support") == ["Prefers nothing"]


def test_the_dashboard_makes_a_token_for_one_end_user(team, web):
    form = {"name": "app", "days": "7", "end_user": "c-17"}
    page = parsed(web.submit("settings/tokens", scope="/project", **form))
    assert "end user c-17" in page.select_one("tbody").text
    assert web.submit("settings/tokens", scope="/everything", **form).status_code == 422
    assert team.project.tokens.get().end_user == "c-17"
