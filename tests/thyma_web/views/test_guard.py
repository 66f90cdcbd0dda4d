from tests.support.chromium import assert_accessible
from tests.support.clients import ok
from tests.support.reporting import capture, corrections, failures, record, report, run

MARKUP = "<img src=x onerror=alert(1)>"


def test_failures_are_shown_as_text_with_their_counts_and_can_be_retired(web, api):
    failure = capture(api, f"make {MARKUP}", MARKUP)
    for _ in range(2):
        report(api, "warning", source="failures", name=failure["id"], denied=False)
    page = web.page("experience/")
    assert page.select("main img") == []
    assert f"make {MARKUP} {MARKUP} Failed 1 time" in web.text("experience/")
    assert "Warned 2 times" in web.text("experience/")
    assert "2 warnings, 0 denials" in web.text("experience/guard")
    web.act(page.select_one("main li button")["hx-post"])
    assert failures(api) == []


def test_a_procedure_that_disabled_itself_needs_attention_and_shows_its_runs(web, api):
    procedure = record(api, "ship", "make dist")
    for _ in range(5):
        run(api, procedure, succeeded=False)
    assert "1 procedure failed too often" in web.text("")
    assert "ship disabled itself make dist 0 of 5 runs" in web.text("experience/procedures/")
    assert web.text("experience/procedures/ship").count("what it said") == 5
    web.act("experience/procedures/ship/enable")
    assert "failed too often" not in web.text("")


def test_corrections_and_the_guard_are_changed_in_a_browser(browse, team, api):
    home = f"/p/{team.project.public_id}/experience/"
    page = browse(team.user, home + "corrections")
    page.get_by_label("Instead of").fill("make db-reset")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Never use make db-reset").wait_for()
    assert corrections(api) == [("make db-reset", None)]
    page.get_by_role("button", name="Remove").click()
    page.get_by_text("Never use make db-reset").wait_for(state="detached")

    page.get_by_role("link", name="Guard", exact=True).click()
    page.get_by_role("group", name="git.clean").get_by_text("Warn").click()
    page.get_by_text("(git.clean: warn)").wait_for()
    assert ok(api.get("guard"))["modes"] == {"git.clean": "warn"}
    assert_accessible(page)
