"""An inbox that stays open in a browser while its threads and its session change."""

from playwright.sync_api import expect

from tests.inbox.mail import RELAY, reply, send
from tests.support.chromium import PHONE, assert_accessible, wait_until_idle
from tests.support.clients import ok
from tests.support.visitor import sign_in_path


def test_a_reply_is_for_the_agent_that_wrote_last_unless_it_was_begun_earlier(
    team, api, impl, browse
):
    sent = send(api, "lead", RELAY)
    page = browse(team.user, f"inbox/{sent['thread']}", viewport=PHONE)
    expect(page.get_by_label("Reply to lead")).to_be_visible()
    reply(impl, sent["request"]["id"], "Which file?")
    page.get_by_label("Reply to impl_api").fill("The long one")

    reply(api, sent["id"], "I am watching this", **{"from": "lead"})
    expect(page.locator(".message").last).to_contain_text("I am watching this")
    expect(page.get_by_label("Reply to impl_api")).to_have_value("The long one")
    assert_accessible(page)
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".message").last).to_contain_text("The long one")
    expect(page.locator(".message").last).to_contain_text("to impl_api")
    wait_until_idle(page)

    page.get_by_role("radio", name="lead").check()
    page.get_by_label("Reply to lead").fill("Thanks")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".message").last).to_contain_text("to lead")


def test_an_answer_to_a_reason_for_declining_is_for_the_agent_that_gave_it(api, impl, web):
    sent = send(api, "lead", RELAY)
    ok(impl.post(f"requests/{sent['request']['id']}/decline", json={"reason": "Which file?"}))
    assert "Reply to impl_api" in web.text(f"inbox/{sent['thread']}", "#reply-to")
    assert reply(api, sent["thread"], "The long one")["recipient"]["name"] == "impl_api"


def test_an_open_inbox_says_that_it_is_signed_out_and_resumes(team, impl, browse):
    page = browse(team.user, "inbox/")
    elsewhere = page.context.new_page()
    elsewhere.goto(page.url)
    elsewhere.locator(".upward summary").click()
    elsewhere.get_by_role("button", name="Sign out").click()
    elsewhere.wait_for_url("**/sign-in")
    send(impl, f"@{team.user}", "The build is green")
    expect(page.locator(".toast.error")).to_contain_text("You are signed out")

    elsewhere.goto(sign_in_path(team.user))
    expect(page.locator("#threads")).to_contain_text("The build is green")
    expect(page.locator(".toast.error")).to_have_count(0)
