import json
import shlex
from datetime import date, timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tests.support.clients import ok
from tests.support.storage import make_older, tables_containing
from tests.support.visitor import parsed, words

MARKUP = '<img src=x onerror=alert(1)>"><script>{{7*7}}'


def listed(web, path="agents/ops/", **query):
    return [words(each) for each in web.page(path, **query).select(".memory-text")]


def undo(web, toast):
    return web.act(toast.select_one("[data-undo]")["hx-post"])


def test_an_empty_project_shows_commands_that_work(team, web, cli):
    commands = [shlex.split(each.text) for each in web.page("").select(".command code")]
    assert commands[0] == ["thyma", "login", team.url]
    cli(*commands[0][1:], stdin=team.owner.token, THYMA_TOKEN="")
    for command in commands[1:]:
        last = cli(*command[1:], THYMA_TOKEN="", THYMA_URL="", THYMA_PROJECT="")
    assert json.loads(last)["has_context"]
    cells = [words(cell) for cell in web.page("").select("tbody td")]
    assert cells == ["billing-agent", "–", "just now", "just now", "1", "0", "0", "0"]


def test_filters_narrow_the_list_and_its_export(api, web):
    make_older(api.learn("ops", "An old fact", tags=["money"]), days=10)
    api.learn("ops", "A pinned fact", pinned=True)
    api.observe("ops", "An episode", tags=["money"])
    api.learn("other", "Another agent's fact")
    day = timezone.now().date() - timedelta(days=10)
    for query, wanted in [
        ({}, ["An episode", "A pinned fact", "An old fact"]),
        ({"type": "semantic"}, ["A pinned fact", "An old fact"]),
        ({"tag": "Money"}, ["An episode", "An old fact"]),
        ({"pinned": "on"}, ["A pinned fact"]),
        ({"since": day, "until": day}, ["An old fact"]),
        ({"since": date.min, "until": date.max, "q": "old", "tag": "money"}, ["An old fact"]),
    ]:
        assert listed(web, **query) == wanted
        link = web.page("agents/ops/", **query).select_one("a[href*=export]")["href"]
        assert [json.loads(line)["text"] for line in web.get(link).iter_lines()] == wanted[::-1]
    assert "Enter a valid date" in web.text("agents/ops/", since="soon")


def test_paging_reaches_every_memory_once(api, web):
    texts = [f"Fact {number}" for number in range(65)]
    api.learn_all("ops", texts)
    assert [text for n in (1, 2, 3) for text in listed(web, page=n)] == texts[::-1]
    assert listed(web, page="x") == listed(web)
    assert listed(web, page=10**30) == listed(web, page=3)


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("webh", ["Webh"]),
        ("retry", ["retries"]),
        ("cafe", ["café"]),
        ("invioces", ["invoices"]),
        (":=", [":="]),
        ("数据", ["数据"]),
        ("<b>", ["<b>"]),
    ],
)
def test_search_marks_what_it_matched(api, web, query, marked):
    api.learn("ops", "Webhook retries for café invoices use x := 1 in <b> 数据库")
    api.learn("ops", "Zzz")
    first = web.page("memories", q=query).select_one(".memory-text")
    assert [each.text for each in first.select("mark")] == marked


@pytest.mark.parametrize("query", ["repayment of money", "when is the backup loaded", "dog"])
def test_search_starts_with_what_recall_ranks_first(api, web, query):
    texts = ["Refunds need approval", "Staging is restored every night", "No pets in the office"]
    api.learn_all("ops", texts)
    assert listed(web, q=query)[0] == api.recall("ops", query)[0]["text"]


def test_a_tag_counts_all_its_memories_and_a_cut_list_says_so(api, web):
    api.learn_all("ops", [f"Invoice {n} is paid" for n in range(109)], tags=["month end"])
    for query in ({"q": "Month  end"}, {"tag": "Month  end"}):
        assert "109 memories" in web.text("memories", **query)
    assert "The best 60 memories" in web.text("memories", q="invoice")


def test_a_match_deep_in_a_note_is_shown(api, web):
    api.note("ops", "Long", "Filler words. " * 500 + "The quillon is here." + " More." * 500)
    assert "The quillon is here." in listed(web, q="quillon")[0]


def test_a_pasted_id_opens_its_memory_and_a_foreign_one_does_not(api, web, new_team):
    own, foreign = api.learn("ops", "Ours"), new_team().owner.learn("ops", "Theirs")
    pasted = web.get("memories", params={"q": f"- Rule → `{own['id'].upper()}`"})
    assert pasted.headers["Location"] == f"/m/{own['id']}"
    assert web.get("agents/ops/", params={"q": own["id"]}).headers["Location"] == f"/m/{own['id']}"
    assert "Nothing matches" in web.text("memories", q=foreign["id"])
    assert web.get(f"/m/{foreign['id']}").status_code == 404


def test_a_refused_form_keeps_what_was_typed(api, web):
    api.learn("ops", "A fact")
    long = "word " * 4000
    for typed, reason in [
        ({"type": "procedural", "when": "it rains", "tags": "a, b"}, "Every rule needs this"),
        ({"type": "semantic", "text": long}, "the limit is 16 KiB"),
    ]:
        form = parsed(web.submit("agents/ops/new", **typed), 422).select_one("#composer")
        assert reason in words(form)
        assert all(value in str(form) for value in typed.values())
    assert "NUL byte" in web.submit("agents/ops/new", type="semantic", text="a\0b").text
    assert api.texts("ops") == ["A fact"]


def test_a_new_memory_is_redacted_and_can_be_undone(api, web):
    api.learn("ops", "A fact")
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    toast = web.act("agents/ops/new", type="note", title="Keys", text=f"One\r\nUse {secret}")
    assert "Secrets were redacted" in words(toast)
    assert not tables_containing(secret)
    assert api.texts("ops")[1].startswith("One\nUse ")
    undo(web, toast)
    assert api.texts("ops") == ["A fact"]


def test_saving_an_untouched_form_changes_nothing(api, web):
    note = api.note("ops", "Title", "\nFirst\r\nSecond\n", tags=["a,b"])
    typed = {"title": "Title", "text": "\r\nFirst\r\nSecond\r\n", "tags": "a,b", "version": "1"}
    assert "Nothing changed" in words(web.act(f"/m/{note['id']}/edit", **typed))


def test_an_edit_that_lost_a_race_shows_both_and_loses_neither(api, web):
    memory = api.learn("ops", "Terms are Net-30")
    api.edit(memory, text="Terms are Net-45")
    path = f"/m/{memory['id']}/edit"
    page = parsed(web.submit(path, text="Terms are Net-60", version="1"), 422)
    assert "Terms are Net-45" in words(page.select_one(".columns"))
    assert page.select_one("textarea").text.strip() == "Terms are Net-60"
    assert api.open(memory)["text"] == "Terms are Net-45"

    web.act(path, text="Terms are Net-60", version=page.select_one("[name=version]")["value"])
    history = web.page(f"/m/{memory['id']}").select(".revision")
    assert [(each.select_one("del").text, each.ins.text) for each in history[:2]] == [
        ("45", "60"),
        ("30", "45"),
    ]
    web.act(history[1].button["hx-post"])
    assert api.open(memory)["text"] == "Terms are Net-45"


def test_saving_after_a_lost_race_keeps_their_changes_to_what_was_left_alone(api, web):
    note = api.note("ops", "Terms", "Net-30", tags=["old", "stale"])
    api.edit(note, title="Acme's terms", private=True, tags=["old", "stale", "theirs"])
    path = f"/m/{note['id']}/edit"
    mine = {"title": "Terms", "text": "Net-60", "tags": "old, mine", "pinned": "on"}
    form = parsed(web.submit(path, version="1", **mine), 422).select_one(".editor form")
    again = {
        each["name"]: each.get("value", "") for each in form.select("[type=text], [type=hidden]")
    }
    again |= {each["name"]: "on" for each in form.select("[checked]")}
    web.act(path, text=form.select_one("[name=text]").text.strip(), **again)
    saved = api.open(note)
    assert (saved["title"], saved["text"]) == ("Acme's terms", "Net-60")
    assert (saved["private"], saved["pinned"]) == (True, True)
    assert saved["tags"] == ["mine", "old", "theirs"]


def test_an_editor_on_a_page_of_its_own_takes_its_undo_to_the_memory(api, web):
    page = f"/m/{api.learn('ops', 'A fact')['id']}"
    headers = {"HX-Request": "true", "Referer": f"{web.base_url}{page}/edit"}
    saved = web.post(f"{page}/edit", data={"text": "Better", "version": "1"}, headers=headers)
    assert saved.headers["HX-Redirect"] == page
    undo(web, web.page(page))
    assert api.texts("ops") == ["A fact"]


def test_an_address_works_with_or_without_its_last_slash(api, web):
    api.learn("ops", "A fact")
    assert listed(web, "agents/ops", q="fact") == listed(web, "memories/") == ["A fact"]
    assert web.get("agents/ops", params={"q": "a"}).headers["Location"].endswith("/ops/?q=a")
    assert web.get("nowhere/").status_code == 404


def test_a_notes_line_leaves_out_its_layout(api, web):
    api.note("ops", "Steps", "## First\n- run `make -j`\n\n---\n```sh\nls -l\n```\n-1 is fine")
    assert listed(web) == ["Steps First run make -j ls -l -1 is fine"]


def test_a_notes_line_says_its_title_once(api, web):
    api.note("ops", "Refunds", "- **Refunds**: need **two** approvers; see `**/refunds/**`")
    assert listed(web) == ["Refunds need two approvers; see **/refunds/**"]


def test_a_notes_line_has_a_links_text_without_its_address(api, web):
    api.note("ops", "Tools", "Read [the guide](docs/guide.md), then call `hooks[name](event)`")
    assert listed(web) == ["Tools Read the guide, then call hooks[name](event)"]


def test_the_menus_mark_the_page_under_the_projects_name_too(team, api, web):
    api.learn("ops", "A fact")
    for project in (team.project.public_id, team.project.name):
        page = web.page(f"/p/{project}/agents/ops/trash")
        assert [words(link) for link in page.select("[aria-current=page]")] == ["ops", "Trash"]


def test_a_change_is_named_for_what_it_did_by_either_route(api, web):
    memory = api.learn("ops", "A fact")
    web.act("memories/pin", id=memory["id"])
    web.act("memories/tag", id=memory["id"], tag="due")
    api.edit(memory, pinned=False, tags=["due"])
    api.edit(memory, tags=[])
    api.edit(memory, pinned=True, text="Another fact")
    actions = [each["action"] for each in ok(api.get("changes"))["changes"]]
    assert actions == ["edit", "tag", "unpin", "tag", "pin", "write"]
    verbs = [words(verb) for verb in web.page("changes/").select(".change .clip > .muted")]
    retagged = "changed the tags of"
    assert verbs == ["edited", retagged, "unpinned", retagged, "pinned", "wrote"]


def test_a_refusal_advises_a_command_only_where_there_is_no_page(team, api, web):
    memory = api.learn("ops", "A fact")
    deletion = ok(api.delete(f"memories/{memory['id']}"))["change"]
    assert "`thyma restore" in api.patch(f"memories/{memory['id']}", json={"version": 2}).text
    said = {"Trash tab": web.submit("memories/pin", id=memory["id"]).text}
    api.undo()
    said["already undone"] = web.submit(f"changes/{deletion}/undo").text
    said["No change"] = web.submit("changes/nothing/undo").text
    said["No memory"] = web.submit("memories/delete", id="nothing").text
    said["No agent"] = words(parsed(web.get("agents/nobody/"), 404))
    said["No project"] = words(parsed(web.get("/p/nowhere/"), 404))
    team.downgrade()
    said["needs Thyma Pro"] = web.submit("memories/pin", id=memory["id"]).text
    said["How to get Pro"] = web.text("agents/ops/", ".banner")
    for expected, text in said.items():
        assert expected in text
        assert "thyma " not in text


def test_an_edit_to_a_memory_deleted_meanwhile_keeps_the_text(api, web):
    memory = api.learn("ops", "A fact")
    ok(api.delete(f"memories/{memory['id']}"))
    page = parsed(web.submit(f"/m/{memory['id']}/edit", text="My fix", version="1"), 422)
    assert "in the trash" in words(page)
    assert page.textarea.text.strip() == "My fix"


@pytest.mark.parametrize(
    ("action", "field", "value"),
    [("pin", "pinned", True), ("tag", "tags", ["due", "q4"]), ("delete", "status", "trashed")],
)
def test_a_bulk_action_is_one_change_with_one_undo(api, web, action, field, value):
    *chosen, spared = memories = [api.learn("ops", f"Fact {number}") for number in range(3)]
    toast = web.act(f"memories/{action}", id=[each["id"] for each in chosen], tag="Due, Q4")
    assert [api.open(each)[field] for each in memories] == [value, value, spared[field]]
    undo(web, toast)
    assert [api.open(each)[field] for each in memories] == [spared[field]] * 3


def test_the_trash_restores_and_erases(api, web):
    kept, doomed = api.learn("ops", "Kept"), api.learn("ops", "Doomed xylograph")
    web.act("memories/delete", id=[kept["id"], doomed["id"]])
    assert sorted(listed(web, "agents/ops/trash")) == ["Doomed xylograph", "Kept"]
    web.act("memories/restore", id=kept["id"])
    assert listed(web, f"/m/{doomed['id']}/purge") == ["Doomed xylograph"]
    web.act(f"/m/{doomed['id']}/purge")
    assert (listed(web), listed(web, "agents/ops/trash")) == (["Kept"], [])
    assert not tables_containing("xylograph")


def test_a_memorys_page_tells_who_got_it_what_is_like_it_and_what_replaced_it(api, web):
    old = api.learn("ops", "Acme Corp payment terms are Net-30")
    api.learn("billing", "Acme Corp payment terms are Net-60")
    for agent in ("ops", "ops", "newcomer"):
        api.context(agent, "What are Acme Corp's payment terms?")
    path = f"/m/{old['id']}"
    assert "Served 3 times ops 2× just now newcomer 1×" in web.text(path, "aside")
    assert listed(web, path) == ["Acme Corp payment terms are Net-60"]
    new = api.learn("ops", "Acme Corp pays in advance", replaces=old["id"])
    assert f"Its ID now opens {new['id']}" in web.text(path)


def test_sessions_show_their_titles_and_lessons(api, web):
    api.learn_all("ops", [f"Lesson {number}" for number in range(7)])
    ok(api.post("agents/ops/close", json={"title": "First day"}))
    api.learn("ops", "Later")
    latest, first = web.page("agents/ops/sessions").select("main section")
    assert (words(first.h2), words(latest.select_one(".memory-text"))) == ("First day", "Later")
    assert len(listed(web, first.select("a")[-1]["href"])) == 7


def test_trying_a_task_shows_the_exact_briefing_and_serves_nothing(api, web):
    best = api.learn("ops", "Stripe invoices go out in batches of 400")
    api.learn("ops", "Stripe invoices need an idempotency key when sent in batches")
    api.learn("ops", "Be polite", pinned=True)
    asked = {"agent": "ops", "task": "send Stripe invoices in batches of 400", "limit": 1}
    page = parsed(web.submit("try", **asked, budget=6000))
    assert "Not served yet" in web.text(f"/m/{best['id']}")
    assert page.select_one("#prompt-block").text == api.context(**asked)["prompt_block"]
    reasons = [each.text for each in page.select(".memory .meta span:first-child")]
    assert [reason.split()[0] for reason in reasons] == ["Shares", "Pinned,", "Relevant,"]


def test_stored_text_stays_text_on_every_page(api, web):
    note = api.note("ops", MARKUP, f"{MARKUP}\n\n```{MARKUP}\nx\n```", when=MARKUP, tags=[MARKUP])
    api.edit(note, text=f"{MARKUP} again")
    api.practice("ops", MARKUP, f"`{MARKUP}`", pinned=True)
    ok(api.post("agents/ops/close", json={"title": MARKUP}))
    ok(api.post("/tokens", json={"name": MARKUP}))
    own = f"/m/{note['id']}"
    paths = ["", "memories", "changes/", "agents/ops/sessions", "settings/tokens"]
    pages = [web.page(path) for path in (*paths, own, f"{own}/edit", f"{own}/purge")]
    pages.append(web.page("agents/ops/", q=MARKUP, tag=MARKUP))
    pages.append(parsed(web.submit("try", task=MARKUP, agent="ops", limit=5, budget=6000)))
    pages.append(parsed(web.submit("settings/", role="member", note=MARKUP)))
    for page in pages:
        assert MARKUP in page.get_text()
        assert not page.select("[onerror], body script")


def test_on_free_the_controls_that_write_are_disabled_with_the_reason(team, api, web):
    memory = api.learn("ops", "A fact")
    assert not web.page("agents/ops/").select("[disabled]")
    team.downgrade()
    for path in ("agents/ops/", f"/m/{memory['id']}"):
        page = web.page(path)
        assert "needs Thyma Pro" in words(page.select_one(".banner"))
        assert "needs Thyma Pro" in page.select_one("[data-key=e][disabled]")["title"]
        assert page.select_one("[data-key=d]:not([disabled])")


def test_query_counts_do_not_grow_with_the_rows(team, api):
    browser = Client()
    browser.force_login(team.user)
    shown = api.learn("ops", "Invoices go out on day one")

    def add(numbers):
        for number in numbers:
            api.learn(f"agent-{number}", f"Invoices go out on day {number}", tags=["t"])
            api.context(f"agent-{number}", "When do invoices go out?")
            api.learn("ops", f"Lesson {number}")
            ok(api.delete(f"memories/{api.learn('ops', f'Deleted {number}')['id']}"))
            # Last, so that Home always lists a text that it must look up in the history.
            api.edit(shown, text=f"Invoices go out on the day {number}")
            ok(api.post("agents/ops/close", json={"title": "Done"}))
            team.narrowed(agent="ops")
            team.add_user("member")

    def count(path):
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(path).status_code == 200
        return len(queries)

    def counts():
        paths = ["", "memories", "memories?q=invoices", "changes/", "agents/ops/", "try"]
        paths += ["agents/ops/sessions", "agents/ops/trash"]
        paths += ["settings/", "settings/tokens", "settings/audit"]
        found = {}
        for path in [f"/p/{api.project_id}/{each}" for each in paths] + [f"/m/{shown['id']}"]:
            # A visit may save the session, or refill a cache that has just expired.
            found[path] = min(count(path), count(path))
        return found

    add([0])
    few = counts()
    add(range(1, 5))
    assert counts() == few


def test_the_demo_is_a_separate_project_made_once(team, api, cli, web):
    first = cli.json("demo")
    again = ok(api.post("/demo"))
    assert (first["created"], again["created"], again["id"]) == (True, False, first["id"])
    assert ok(api.get("agents"))["agents"] == []
    task = {"agent": "storefront", "task": "upgrade React"}
    assert "use pnpm" in ok(api.post(f"/projects/{first['id']}/context", json=task))["prompt_block"]
    demo = f"/p/{first['id']}/"
    assert len(web.page(demo).select(".chart g:has(rect[class^=kind])")) > 10
    assert f"{team.user} wrote" not in web.text(f"{demo}changes/")
    assert "Demo: codex" in web.text(f"{demo}settings/audit")
    for tab in ("", "sessions", "trash"):
        assert listed(web, f"{demo}agents/impl_api/{tab}")
