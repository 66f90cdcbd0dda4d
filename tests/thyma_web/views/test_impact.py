"""The Impact pages, and the page of a session."""

from datetime import timedelta

from django.db.models import F
from playwright.sync_api import expect

from memories.models import Serving
from projects.models import Project
from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok
from tests.support.reporting import capture, key, report
from tests.support.visitor import words

TERMS = "Acme Corp payment terms are Net-30"


def test_each_figure_of_the_demo_leads_to_as_many_memories(api, web):
    demo = ok(api.post("/demo"))["id"]
    for path, query in [("impact/", {}), ("agents/impl_api/impact/", {"agent": "impl_api"})]:
        found = ok(api.get(f"/projects/{demo}/report", params=query | {"since": "30d"}))
        page = web.page(f"/p/{demo}/{path}", since="30d")
        assert f"{found['briefings']} briefings" in words(page)
        assert len(page.select(".chart")[1].select("g:has(rect[class^=series])")) > 3
        links = {link["href"] for link in page.select(f"main a[href*='/{path}']")}
        for name, expected in found["memories"].items():
            url = f"/p/{demo}/{path}{name}?since=30d"
            assert url in links or not expected["count"]
            assert len(web.page(url).select(".memory")) == min(expected["count"], 30), name
    whole = ok(api.get(f"/projects/{demo}/report"))
    assert all(whole[name] for name in ("crossed", "changed_commands", "denials", "tokens_saved"))
    assert [name for name, each in whole["memories"].items() if not each["count"]] == [
        "crossed_people"
    ]


def test_each_figure_of_an_agent_leads_to_what_it_counts(api, web):
    demo = ok(api.post("/demo"))["id"]
    ok(api.post(f"/projects/{demo}/context", json={"agent": "passer-by", "task": "endpoint"}))
    rows = web.page(f"/p/{demo}/impact/", since="30d").select("[aria-labelledby=agents] tbody tr")
    cells = {words(row.td): row.select("td.figure") for row in rows}
    assert not any(cell.a for cell in cells["passer-by has only read"])
    briefings, tokens, crossed, warnings, *_ = cells["impl_api"]
    assert words(web.page(briefings.a["href"]).h1) == "Most used"
    assert f"{words(tokens)} tokens" in words(web.page(tokens.a["href"]))
    assert len(web.page(crossed.a["href"]).select(".memory")) == int(words(crossed))
    warned = web.page(warnings.a["href"]).select("#warnings td:nth-child(2)")
    assert sum(int(words(cell)) for cell in warned) == int(words(warnings))


def test_a_long_list_goes_on_in_order_and_ends_at_its_last_page(api, web):
    memories = [{"agent": "billing", "type": "semantic", "text": f"Fact {n}"} for n in range(32)]
    ids = ok(api.post("memories/batch", json={"memories": memories}))["ids"]
    for memory_id in [*ids, ids[-1]]:
        ok(api.get(f"memories/{memory_id}?served=true", headers={"Thyma-Agent": "support"}))

    def listed(page):
        links = web.page("impact/crossed", page=page).select(".memory-text")
        return [link["href"].removeprefix("/m/") for link in links]

    assert listed(1) + listed(2) == [ids[-1], *ids[:-1]]
    assert listed(99) == listed(0) == listed(2)


def test_a_lesson_that_was_served_with_an_earlier_text_is_marked(api, web, cli):
    reworded, tagged = api.learn("billing", TERMS), api.learn("billing", "Acme pays by wire")
    api.context("support", "check Acme Corp payment terms, and how Acme pays")
    api.edit(reworded, text="Acme Corp payment terms are Net-45")
    api.edit(tagged, tags=["finance"])
    api.context("billing", "check Acme Corp payment terms")

    def marked(path):
        return {
            words(row.select_one(".memory-text")): "changed since" in words(row)
            for row in web.page(path).select(".memory")
        }

    now = "Acme Corp payment terms are Net-45"
    assert marked("impact/crossed") == {now: True, "Acme pays by wire": False}
    assert marked("agents/billing/impact/most_used")[now] is False
    assert "billing → support, 1 time, changed since" in cli("report")


def test_the_demo_happened_in_order(api):
    demo = Project.objects.get(public_id=ok(api.post("/demo"))["id"])
    servings = Serving.objects.filter(project=demo)
    assert servings.count() > 50
    assert not servings.filter(served_at__lt=F("memory__created_at"))
    assert not servings.filter(served_at__gt=F("agent__last_read_at") + timedelta(minutes=1))
    times = list(demo.changes.order_by("id").values_list("created_at", flat=True))
    assert times == sorted(times)


def test_the_history_behind_a_figure_of_feedback_names_the_verdict(team, api, web):
    fact = api.learn("billing", TERMS)["id"]
    for verdict in ("helped", "irrelevant"):
        ok(api.post(f"memories/{fact}/feedback", json={"verdict": verdict}))
        assert f"{team.user}: {verdict}" in words(web.page(f"/m/{fact}").select_one(".revision"))


def test_an_empty_project_and_a_bad_period_get_a_page(web):
    assert "0 briefings" in web.text("impact/")
    assert "There are none" in web.text("impact/most_used")
    assert web.get("impact/other").status_code == 404
    assert "such as 90d" in web.get("impact/?since=May").text


def test_an_included_memory_is_a_link_only_for_those_who_can_open_it(team, api, second, web, visit):
    included = second.learn("billing", TERMS)["id"]
    ok(api.put("includes/conventions"))
    api.context("ops", "check Acme's payment terms")
    teammate = visit(team.add_user("member"))
    for visitor, link in [(web, f"/m/{included}"), (teammate, None)]:
        [row] = visitor.page("impact/most_used").select(".memory-text")
        assert (words(row), row.get("href")) == (TERMS, link)


def test_a_session_shows_what_was_told_as_it_was_then_and_takes_feedback(team, api, browse):
    terms = api.learn("billing", TERMS)
    api.learn("billing", "Keep the jitter", paths=["retries.py"])
    session = api.learn("ops", "Ask before touching production", pinned=True)["session"]
    jitter = api.context("ops", "check Acme's payment terms", files=["retries.py"])["memory_ids"]
    api.headers["Thyma-Agent"] = "ops"
    report(api, "warning", source="rule", name="git.reset-hard", denied=True)
    api.edit(terms, text="Acme Corp payment terms are Net-45")
    ok(api.post(f"memories/{terms['id']}/feedback", json={"verdict": "helped"}))

    page = browse(team.user, "agents/ops/sessions", viewport=PHONE)
    page.get_by_role("link", name="What it was told").click()
    expect(page).to_have_url(f"/p/{team.project.public_id}/agents/ops/sessions/{session}")
    told = page.locator(".told")
    expect(told).to_have_count(len(jitter))
    expect(told.filter(has_text=TERMS)).to_contain_text("Shares words with the task changed since")
    expect(told.filter(has_text=TERMS)).to_contain_text("ops said: helped")
    expect(told.filter(has_text=TERMS).get_by_role("button")).to_have_count(0)
    expect(told.filter(has_text="production")).to_contain_text("Pinned, so it is in every briefing")
    expect(page.locator(".timeline > li").last).to_contain_text("for approval git.reset-hard")
    at_file = told.filter(has_text="jitter")
    expect(at_file).to_contain_text("Its paths match the file")
    page.get_by_label("The task").fill("retry the invoices")
    at_file.get_by_role("button", name="Helped").click()
    expect(at_file).to_contain_text("you said: helped")
    assert "retry the invoices" in page.locator("#task").input_value()
    assert_accessible(page)

    page.goto(f"/p/{team.project.public_id}/impact/")
    assert_accessible(page)
    page.get_by_role("link", name="Called helpful").click()
    page.get_by_role("link", name="Keep the jitter").click()
    expect(page.get_by_role("main")).to_contain_text("retry the invoices")


def test_a_warning_that_is_older_than_its_failure_does_not_show_the_later_fix(api, web):
    api.headers["Thyma-Agent"] = "ops"
    session = api.learn("ops", TERMS)["session"]
    failure = capture(api, "make dist", "No rule to make target")
    report(api, "warning", days_ago=0.001, source="failures", name=failure["id"], denied=False)
    report(api, "fix", key=key("make dist"), fix="make package", fix_key=key("make package"))
    [told] = map(words, web.page(f"agents/ops/sessions/{session}").select(".told"))
    assert "No rule to make target" in told
    assert "make package" not in told
