"""An error stays on the screen until the person has dealt with it."""

import time

import pytest
from playwright.sync_api import expect

from tests.support.chromium import slow_post, wait_until_idle


@pytest.fixture
def composer(team, api, browse):
    """With a message typed, and its preview waiting for the test's clock."""
    api.learn("ops", "Deploys are frozen on Fridays")
    page = browse(team.user, "inbox/?to=ops")
    wait_until_idle(page)
    page.clock.pause_at(time.time() + 3600)
    page.get_by_label("Message", exact=True).fill("Is the build green?")
    return page


def send_preview(page):
    page.clock.run_for(250)
    wait_until_idle(page)


def test_a_preview_leaves_the_error_of_a_message_that_was_not_sent(composer):
    send, error = composer.get_by_role("button", name="Send"), composer.locator(".toast.error")
    composer.route("**/inbox/", lambda route: route.abort(), times=1)
    send.click()
    expect(error).to_contain_text("did not answer")

    send_preview(composer)
    expect(composer.locator("#message-preview")).to_contain_text("A plain message")
    expect(error).to_contain_text("did not answer")

    composer.clock.run_for(700)
    send.click()
    expect(composer.locator(".message")).to_have_count(1)
    expect(error).to_have_count(0)


def test_a_preview_that_works_again_takes_back_its_own_error(composer):
    error = composer.locator(".toast.error")
    composer.route("**/preview", lambda route: route.abort(), times=1)
    send_preview(composer)
    expect(error).to_contain_text("did not answer")

    composer.get_by_label("Message", exact=True).fill("Is the build red?")
    send_preview(composer)
    expect(error).to_have_count(0)


def test_an_action_leaves_an_error_that_came_while_it_was_under_way(team, api, browse):
    for text in ("Acme pays on Net-30 terms", "Deploys are frozen on Fridays"):
        api.learn("ops", text)
    page = browse(team.user, "agents/ops/")
    error = page.locator(".toast.error")
    with slow_post(page, page.get_by_label("Delete").first.click):
        page.route("**/edit", lambda route: route.abort())
        page.get_by_label("Edit").last.click()
        expect(error).to_contain_text("did not answer")
    expect(page.locator(".memory-text")).to_have_count(1)
    expect(error).to_contain_text("did not answer")
