"""An action happens once, and to what the person saw: double clicks, lost replies, stale pages."""

import re
import time
from functools import partial

import pytest
from playwright.sync_api import expect

from projects import members
from projects.access import Caller, access_project
from projects.models import Project, Role
from tests.inbox.mail import inbox
from tests.support.chromium import slow_post, wait_until_idle
from tests.support.clients import new_user, ok
from tests.support.visitor import words

FACTS = ("Acme pays on Net-30 terms", "Deploys are frozen on Fridays", "Staging runs Postgres 16")
PASSWORD = "seven brisk otters"


@pytest.fixture
def facts(api):
    """Newest first, as lists show them."""
    return [api.learn("ops", text) for text in FACTS][::-1]


@pytest.fixture
def listing(team, facts, browse):
    """The agent's memories, on a page where time passes only when the test says so."""
    page = browse(team.user, "agents/ops/")
    page.clock.pause_at(time.time() + 3600)
    return page


def click_here(page, count=1):
    """Wherever the pointer is. A `count` of 2 is the second half of a double click."""
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def posts_of(page):
    sent = []
    page.on("request", lambda each: each.method == "POST" and sent.append(each.url))
    return sent


def test_a_double_click_spares_the_row_that_slid_into_place(listing):
    posts, rows = posts_of(listing), listing.locator(".memory-text")
    listing.get_by_label("Delete").first.click()
    expect(rows).to_have_count(2)
    listing.clock.run_for(400)
    click_here(listing, count=2)
    wait_until_idle(listing)
    expect(listing.locator(".toast")).to_contain_text(f"Moved “{FACTS[2]}” to the trash.")
    assert len(posts) == 1

    listing.clock.run_for(700)
    click_here(listing)
    expect(rows).to_have_text([FACTS[0]])

    listing.clock.run_for(700)
    listing.locator(".toast [data-undo]").last.click()
    expect(rows).to_have_count(2)
    click_here(listing, count=2)
    wait_until_idle(listing)
    expect(rows).to_have_text([FACTS[1], FACTS[0]])
    assert len(posts) == 3


@pytest.mark.parametrize("kind", ["key", "click"])
def test_a_press_counts_or_is_said_to_be_ignored_however_slow_the_server(listing, kind):
    posts, rows = posts_of(listing), listing.locator(".memory-text")
    ignored = listing.get_by_text(f"That {kind} was ignored")
    press = partial(listing.keyboard.press, "d") if kind == "key" else partial(click_here, listing)
    rows.first.focus()
    listing.get_by_label("Delete").first.hover()

    with slow_post(listing, press):
        listing.clock.run_for(800)
    expect(rows).to_have_count(2)
    listing.clock.run_for(100)
    press()
    expect(ignored).to_be_visible()
    assert len(posts) == 1

    listing.clock.run_for(300)
    press()
    expect(rows).to_have_text([FACTS[0]])
    expect(ignored).to_have_count(0)


def test_a_key_is_not_kept_for_the_next_row_while_the_server_works(listing):
    posts, rows = posts_of(listing), listing.locator(".memory-text")
    rows.first.focus()
    with slow_post(listing, partial(listing.keyboard.press, "d")):
        listing.clock.run_for(900)
        listing.keyboard.press("d")
    expect(rows).to_have_count(2)
    expect(listing.locator(".toast")).to_contain_text(["That key was ignored", FACTS[2]])
    assert len(posts) == 1


def test_three_deletions_are_undone_one_after_another(listing):
    rows, toasts = listing.locator(".memory-text"), listing.locator(".toast:not([hidden])")
    delete, undo = listing.get_by_label("Delete").first, toasts.locator("[data-undo]").last
    for button, count in ((delete, 2), (delete, 1), (delete, 0), (undo, 1), (undo, 2), (undo, 3)):
        button.click()
        expect(rows).to_have_count(count)
        listing.clock.run_for(700)
    expect(rows).to_have_text(FACTS[::-1])

    listing.mouse.move(0, 0)
    listing.clock.run_for(10_000)
    expect(toasts).to_have_count(0)


def submit_twice(page, button):
    """The second comes while the first is under way, and would cancel its navigation."""
    posts = posts_of(page)
    button.hover()
    with page.expect_navigation(), slow_post(page, partial(click_here, page)):
        click_here(page, count=2)
    page.unroute("**/*")
    assert len(posts) == 1


def test_a_form_that_loads_a_page_is_submitted_once(team, new_team, browse):
    def invitation_to(team):
        owner = access_project(Caller(user=team.user), team.project.public_id)
        return f"/join/{members.invite(owner, Role.MEMBER, '').secret}"

    def set_password(password):
        for label in ("New password", "The same again"):
            page.get_by_label(label).fill(password)
        submit_twice(page, primary)

    page = browse(None, invitation_to(team))
    primary, heading = page.locator(".primary"), page.get_by_role("heading", level=1)
    page.get_by_label("Name").fill(f"guest-{team.project.pk}")
    set_password(PASSWORD)
    expect(heading).to_have_text(team.project.name)

    page.goto(invitation_to(other := new_team()))
    submit_twice(page, primary)
    expect(heading).to_have_text(other.project.name)

    page.goto("/password")
    page.get_by_label("Current password").fill(PASSWORD)
    set_password(PASSWORD.upper())
    expect(page.locator(".toast")).to_contain_text("Your password is set")

    page.goto("/new-project")
    page.get_by_label("Name").fill("second")
    submit_twice(page, primary)
    expect(heading).to_have_text("second")


def test_a_pairing_and_a_request_for_pro_are_approved_once(team, api, browse):
    started = ok(team.client(None).post("/pairings", json={"machine": "laptop"}))
    page = browse(team.user, f"/pair?code={started['user_code']}")
    submit_twice(page, page.get_by_role("button", name="Approve"))
    expect(page.locator(".toast")).to_contain_text("Approved laptop.")

    team.downgrade()
    ok(api.post("plan/request", json={}))
    path = f"/admin/projects/planrequest/{team.project.plan_requests.get().pk}/change/"
    page = browse(new_user(is_superuser=True), path)
    page.get_by_label("Approve").check()
    submit_twice(page, page.get_by_role("button", name="Save"))
    expect(page.locator(".messagelist li")).to_have_text([re.compile("changed successfully")])


def test_a_message_whose_reply_was_lost_is_sent_once(team, api, facts, browse):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page = browse(team.user, "inbox/?to=ops")
    page.route("**/inbox/", lose_the_reply, times=1)
    page.get_by_label("Message", exact=True).fill("Is the build green?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".toast.error")).to_contain_text("did not answer")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".toast").last).to_contain_text("not done again")
    expect(page.locator(".message")).to_have_count(1)

    # The same words, sent on purpose, are another message.
    for count in (2, 3):
        page.get_by_label("Reply to ops").fill("Is the build green?")
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".message")).to_have_count(count)
        wait_until_idle(page)
    assert len(inbox(api, "ops")["messages"]) == 3


def test_a_refresh_in_the_background_leaves_a_toast_for_the_next_page(web):
    onward = web.submit("new-agent", name="scout").headers["HX-Redirect"]
    assert web.get("inbox/", headers={"HX-Request": "true"}).status_code == 200
    assert "scout is ready" in web.text(onward, "#toasts")


def test_a_request_key_covers_only_the_same_persons_same_successful_form(team, web, visit):
    def create(visitor, name, key="k1"):
        return visitor.post("/new-project", data={"name": name, "request_key": key})

    name = f"second-{team.project.pk}"
    assert [create(web, "").status_code for _ in range(2)] == [422, 422]
    first, again = create(web, name), create(web, name)
    assert again.headers["Location"] == first.headers["Location"]
    assert "not done again" in words(web.page(again.headers["Location"]).select(".toast")[-1])
    assert create(web, name, key="k2").status_code == 422
    assert create(web, name + "b").status_code == 302
    assert create(visit(team.add_user("member")), name).status_code == 302
    assert Project.objects.filter(name__startswith=name).count() == 3


def test_a_bulk_action_passes_over_ticked_rows_that_have_gone(api, facts, web):
    kept, trashed, erased = ids = [each["id"] for each in facts]
    web.act("memories/delete", id=trashed)
    web.act(f"/m/{erased}/purge")
    gone = "2 others had already left this list."

    assert f"Pinned “{FACTS[2]}”. {gone}" in words(web.act("memories/pin", id=ids))
    assert f"Restored “{FACTS[1]}”. {gone}" in words(web.act("memories/restore", id=ids))
    deleted = words(web.act("memories/delete", id=ids))
    assert f"Moved 2 memories (“{FACTS[2]}”, “{FACTS[1]}”) to the trash. 1 other had" in deleted
    assert web.submit("memories/delete", id=[kept, trashed]).status_code == 409


def test_a_toast_tells_apart_the_notes_that_share_a_title(api, web):
    for text in ("Run tox before a release", "Testing: never skip the slow ones"):
        note = api.note("ops", "Testing", text)["id"]
        named = f"“Testing: {text.removeprefix('Testing: ')}”"
        assert named in words(web.act("memories/delete", id=note))
