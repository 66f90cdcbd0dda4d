from socket import gethostname

from tests.support.chromium import assert_accessible
from tests.support.clients import ok
from tests.support.visitor import words
from tests.thyma.files.support import check


def test_the_tab_and_the_home_show_what_is_cut_and_what_dangles(moved, rules, remote, api, web):
    assert "Needs attention" not in web.text("")
    tab = web.text("agents/ops/files")
    assert "loads whole" in tab
    assert f"{rules.stat().st_size} bytes; codex loads 32,768" in tab
    assert "line 6 Before merging scheduler changes" in tab

    check(remote, rules.with_name("MEMORY.md"), "- A fact\n" * 200 + "- <b>Lost</b>\n")
    ok(api.delete(f"memories/{moved['id']}", params={"force": True}))
    tab, home = web.text("agents/ops/files"), web.text("")
    assert "line 201 - <b>Lost</b>" in tab
    assert f"{moved['id']} is in the trash" in tab
    assert "1 entry is never loaded" in home
    assert "1 pointer dangles" in home
    assert f"1 dangling {gethostname()} work ops" in web.text("", "[aria-labelledby=files]")


def test_restore_mends_a_pointer_that_leads_through_a_replaced_memory(moved, api, web):
    better = api.learn("ops", "Run the race detector", replaces=moved["id"])
    ok(api.delete(f"memories/{better['id']}", params={"force": True}))
    button = web.page("agents/ops/files").select_one("button[name=id]")
    web.act(button["hx-post"], id=button["value"])
    assert "loads whole" in web.text("agents/ops/files")


def test_a_forgotten_file_no_longer_protects_its_memories(moved, api, web):
    button = web.page("agents/ops/files").select_one("button[hx-confirm]")
    assert "Forgot AGENTS.md" in words(web.act(button["hx-post"]))
    assert "No memory file has been reported" in web.text("agents/ops/files")
    assert ok(api.post("agents/ops/wipe", json={}))["ids"] == [moved["id"]]


def test_deleting_a_memory_that_a_file_points_at_warns_first(moved, api, team, web, browse):
    assert "AGENTS.md" in web.text(f"/m/{moved['id']}", "aside")
    page = browse(team.user, f"/m/{moved['id']}")
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("A pointer in AGENTS.md would dangle").wait_for()
    assert api.open(moved)["status"] == "live"
    page.get_by_role("button", name="Delete anyway").click()
    page.get_by_text("This was moved to the trash").wait_for()
    assert "AGENTS.md" in web.text(f"/m/{moved['id']}/purge", ".banner")

    page.goto(f"{team.url}{web.home}agents/ops/files")
    assert_accessible(page)
