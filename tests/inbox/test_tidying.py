import pytest
from playwright.sync_api import expect

from tests.inbox.mail import RELAY, ask, inbox, request_of, thread
from tests.support.chromium import PHONE, assert_accessible
from tests.support.clients import ok, refusal
from tests.support.visitor import words

RULES = """\
# Working on the shop

- Keep commits small.
- Before merging scheduler changes, run the tests under the race detector, twenty times over. The
  plain suite passed twice while two workers shared one lease, and only the detector caught it. CI
  skips the detector to save time, so nothing else will notice, and the fault then shows only under
  the load of the nightly jobs, where it sends each customer two invoices.
"""


def sizes(used):
    limit = {"tool": "codex", "unit": "bytes", "used": used, "maximum": 1000}
    return {"bytes": used, "lines": 10, "limits": [limit]}


def report(client, name="AGENTS.md", used=500, **fields):
    body = {"machine": "box", "worktree": "/shop", "path": f"/shop/{name}", **sizes(used), **fields}
    return client.post("files/reports", json=body)


def tidied(client, name="AGENTS.md", **fields):
    return ok(report(client, name, event="tidy", before=sizes(950), **fields))


def test_only_that_agents_own_tidy_closes_its_request(team, api, impl):
    sent = ask(api, "impl_api")
    lead = team.narrowed(agent="lead")
    ok(report(impl, used=950))
    ok(report(impl, used=950, event="untidy", before=sizes(500)))
    tidied(lead, "CLAUDE.md")
    forged = report(lead, agent="impl_api", event="tidy", before=sizes(950))
    assert refusal(forged) == (403, "wrong_agent")
    assert request_of(api, sent)["state"] == "open"

    note = api.note("impl_api", "Race detector", "Run it twenty times")
    tidied(impl, memory_ids=[note["id"], "thyma-mem-2222222222"])
    (message,) = inbox(api)["messages"]
    assert message["text"] == "Done. impl_api moved entries into 1 memory."
    assert [each["id"] for each in message["memories"]] == [note["id"]]
    (file,) = message["request"]["files"]
    assert (file["before"]["fullness"], file["after"]["fullness"]) == (0.95, 0.5)
    assert [inbox(impl)[key] for key in ("messages", "requests")] == [[], []]

    # The same run's next file joins the outcome, once.
    for _ in range(2):
        tidied(impl, "GEMINI.md", used=1200, memory_ids=[note["id"]])
    outcome = thread(api, sent)[-1]
    assert [each["name"] for each in outcome["request"]["files"]] == ["AGENTS.md", "GEMINI.md"]
    assert "still over its limit" in outcome["text"]


def ended(api, sent):
    request = request_of(api, sent)
    return request["state"], request["outcome"]


@pytest.mark.parametrize("how", ["tidied", "shortened by hand"])
def test_a_request_waits_for_the_full_file_that_a_tidy_left_out(api, impl, web, how):
    sent = ask(api, "impl_api")
    ok(report(impl, used=950))
    note = api.note("impl_api", "Race detector", "Run it twenty times")
    tidied(impl, "CLAUDE.md", memory_ids=[note["id"]])
    so_far = "impl_api moved entries into 1 memory. Nearly full, and not tidied: AGENTS.md."
    assert ended(api, sent) == ("open", so_far)
    assert so_far in web.text(f"inbox/{sent['thread']}")
    tidied(impl) if how == "tidied" else ok(report(impl))
    assert ended(api, sent) == ("done", "impl_api moved entries into 1 memory.")


def test_a_small_file_on_another_machine_does_not_finish_the_request(api, impl):
    sent = ask(api, "impl_api")
    ok(report(impl, used=950))
    ok(report(impl, machine="laptop", event="tidy", before=sizes(500)))
    state, outcome = ended(api, sent)
    assert (state, outcome.endswith("not tidied: AGENTS.md on box.")) == ("open", True)


def test_a_tidy_that_moves_nothing_is_not_done(team, api, impl):
    sent = ask(api, "impl_api")
    tidied(impl, used=950)
    assert ended(api, sent) == (
        "failed",
        "impl_api ran a tidy, which found nothing to move. "
        "Nothing could move out of AGENTS.md, so it needs editing by hand.",
    )

    sent = ask(api, "impl_api")
    tidied(api, agent="impl_api")
    assert ended(api, sent) == (
        "cancelled",
        f"{team.user}, for impl_api, ran a tidy, which found nothing to move. "
        "No file is nearly full.",
    )
    tidied(impl, "CLAUDE.md", memory_ids=[api.note("impl_api", "Races", "Run it often")["id"]])
    assert ended(api, sent) == ("done", "impl_api moved entries into 1 memory.")


def test_two_agents_that_tidy_one_file_both_list_its_memories(api, impl, cli, web):
    for folder in ("one", "two"):
        (cli.folder / folder).mkdir()
        (cli.folder / folder / "AGENTS.md").write_text(RULES)
    cli("tidy", "one/AGENTS.md", "--agent", "lead")
    api.learn("lead", "No file points at this")
    sent = ask(api, "impl_api")
    cli("tidy", "two/AGENTS.md", THYMA_TOKEN=impl.token)
    assert ended(api, sent)[1].endswith("into 1 memory, of which lead had already stored 1.")

    (row,) = web.page("agents/impl_api/").select(".memory")
    assert "stored by lead" in words(row)
    assert "race detector" in web.text("agents/impl_api/", ".memory", q="detector")
    assert len(web.get("memories/export?agent=impl_api").text.splitlines()) == 1
    successor = api.learn("lead", "Use the race detector", replaces=row["id"])
    assert [each["id"] for each in web.page("agents/impl_api/").select(".memory")] == [
        successor["id"]
    ]


def test_a_new_memorys_title_shows_its_code_and_no_markup(api, impl, web):
    sent = ask(api, "impl_api")
    tidied(impl, memory_ids=[api.note("impl_api", "<b>Using</b> `List<T>`", "Size it")["id"]])
    link = web.page(f"inbox/{sent['thread']}").select_one(".made a")
    assert (link.text, link.code.text) == ("<b>Using</b> List<T>", "List<T>")


def test_one_button_asks_every_agent_whose_file_is_nearly_full(api, web):
    assert not web.page("inbox/").select("[hx-post$=full-files]")
    for agent, used in (("impl_api", 810), ("lead", 790), ("web", 1500)):
        ok(report(api, f"{agent}.md", used, agent=agent))
    assert web.page("agents/lead/files").select("[hx-post$='ask/tidy']")
    button = web.page("").select_one("[hx-post$=full-files]")
    for _ in range(2):
        assert "Asked impl_api and web" in words(web.act(button["hx-post"]))
    assert sorted(each["agent"] for each in ok(api.get("requests"))["requests"]) == [
        "impl_api",
        "web",
    ]


@pytest.fixture
def agent_cli(cli, impl):
    cli.environment["THYMA_TOKEN"] = impl.token
    (cli.folder / "AGENTS.md").write_text(RULES)
    return cli


def test_a_tidy_that_fails_fails_its_request_but_a_usage_error_does_not(api, agent_cli):
    sent = ask(api, "impl_api")
    (agent_cli.folder / "copy.txt").hardlink_to(agent_cli.folder / "AGENTS.md")
    agent_cli.fails("tidy", "AGNETS.md")
    assert request_of(api, sent)["state"] == "open"

    assert f"{sent['request']['id']} is marked as failed" in agent_cli.fails("tidy", "AGENTS.md")
    (message,) = inbox(api)["messages"]
    assert message["request"]["state"] == "failed"
    assert "AGENTS.md has a hard link elsewhere" in message["request"]["outcome"]


def test_a_person_asks_the_coordinator_and_sees_it_done_without_a_reload(team, agent_cli, browse):
    page = browse(team.user, "inbox/")
    page.get_by_label("To", exact=True).fill("coordinator")
    page.get_by_label("Message", exact=True).fill(RELAY)
    expect(page.locator("#message-preview")).to_contain_text("A request for impl_api to tidy")
    page.get_by_role("button", name="Send").click()
    step = page.locator(".progress [aria-current]")
    expect(step).to_have_text("Open")
    page.evaluate("window.isTheSamePage = true")
    draft = page.get_by_label("Reply to lead")
    draft.fill("Half a thought")

    shown = agent_cli("inbox", "impl_api")
    expect(step).to_have_text("Seen")
    agent_cli(*shown.partition("To do it:")[2].splitlines()[0].split()[1:])
    expect(step).to_have_text("Done")

    after = (agent_cli.folder / "AGENTS.md").read_text()
    expect(page.locator(".sizes")).to_contain_text(
        f"{len(RULES)} bytes {len(after.encode())} bytes"
    )
    assert page.locator(".made a").get_attribute("href").removeprefix("/m/") in after
    expect(draft).to_be_focused()
    expect(draft).to_have_value("Half a thought")
    draft.press("Control+Enter")
    expect(page.locator(".message").last).to_contain_text("Half a thought")
    expect(draft).to_have_value("")
    assert page.evaluate("window.isTheSamePage")
    page.set_viewport_size(PHONE)
    assert_accessible(page)
