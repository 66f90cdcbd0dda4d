from playwright.sync_api import expect

from tests.inbox.mail import FIND, MOVE, RELAY, ask, inbox, reply, send, thread
from tests.support.clients import ok
from tests.support.visitor import parsed, words

MARKUP = "<img src=x onerror=alert(1)> **not bold**"


def test_opening_a_thread_reads_it_and_its_text_stays_text(team, api, impl, web):
    sent = send(impl, f"@{team.user}", MARKUP)
    assert "My Inbox 1 unread" in web.text("", "#nav")
    assert len(web.page("inbox/", unread=1).select(".thread.is-unread")) == 1
    assert thread(impl, sent)[0]["status"] == "sent"

    page = web.page(f"inbox/{sent['thread']}")
    assert words(page.select_one(".message .verbatim")) == MARKUP
    assert words(page.select_one(".message-head .badge")) == "agent"
    assert "unread" not in words(page.select_one("#nav"))
    assert thread(impl, sent)[0]["status"] == "read"
    web.submit(f"inbox/{sent['thread']}", to="impl_api", text="Noted")
    assert [each["thread"] for each in inbox(impl)["messages"]] == [sent["thread"]]


def test_the_unread_count_follows_on_every_page(team, impl, web, browse):
    page = browse(team.user, "")
    page.clock.install()
    page.reload()
    badge = page.locator("#nav .badge")
    sent = send(impl, f"@{team.user}", "The build is green")
    page.clock.run_for(10_000)
    expect(badge).to_have_text("1 unread")
    assert thread(impl, sent)[0]["status"] == "sent"

    web.page(f"inbox/{sent['thread']}")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(badge).to_have_count(0)


def test_the_composer_says_what_it_understood_and_keeps_a_refused_message(api, web):
    def understood(**typed):
        return words(parsed(web.submit("inbox/preview", **typed)))

    assert "request for impl_api" in understood(to="lead", text=RELAY)
    assert "plain message" in understood(to="lead", text=RELAY, intent="message")
    assert "memories about 'scheduler merges'" in understood(to="lead", text=FIND)
    assert "Did you mean impl_api?" in understood(to="impl-api", text="")
    assert inbox(api)["threads"] == []

    refused = parsed(web.submit("inbox/", to="impl-api", text=MOVE), 422)
    assert words(refused.select_one("textarea")) == MOVE
    web.act("inbox/", to="impl_api", text=MOVE, intent="message")
    assert inbox(api, "impl_api")["requests"] == []


def test_an_agents_tab_shows_no_other_persons_mail_and_marks_nothing(team, api, impl, web):
    other = team.member()
    private = send(other, "impl_api", "A member's question")
    reply(impl, private["id"], "An answer for the member")
    between_agents = send(api, "impl_api", "Between agents", "lead")

    shown = web.text(f"agents/impl_api/inbox/{between_agents['thread']}")
    assert ("Between agents" in shown, "member" in shown) == (True, False)
    assert thread(api, between_agents, "lead")[0]["status"] == "sent"
    for path in ("inbox/", "agents/impl_api/inbox/"):
        assert web.get(path + private["thread"]).status_code == 404


def test_the_buttons_ask_once_and_cancel(api, impl, web):
    assert "is asked to tidy" in words(web.act("agents/impl_api/ask/tidy"))
    assert "asked already" in words(web.act("agents/impl_api/ask/tidy"))
    (asked,) = inbox(impl)["requests"]
    web.act(web.page("agents/impl_api/inbox/").select_one(".request button")["hx-post"])
    assert api.get(f"requests/{asked['id']}").json()["state"] == "cancelled"
    assert web.submit("agents/impl_api/ask/dance").status_code == 404


def test_a_receipt_does_not_credit_thyma_with_what_an_agent_did(api, impl, web):
    def receipt(sent):
        return words(web.page(f"inbox/{sent['thread']}").select_one(".receipt"))

    asked = ask(api, "impl_api")
    ok(impl.post(f"requests/{asked['request']['id']}/decline", json={"reason": "Not now"}))
    assert receipt(asked) == "Request declined"
    api.learn("impl_api", "The scheduler merges branches at night")
    assert receipt(send(api, "impl_api", FIND)) == "Answered by Thyma"
