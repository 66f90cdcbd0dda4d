from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from inbox import requests
from inbox.models import Request
from tests.inbox.mail import (
    MOVE,
    NEAR_LIMIT,
    RELAY,
    ask,
    inbox,
    read,
    reply,
    request_of,
    send,
    thread,
)
from tests.support.clients import NEEDS_PRO, ok, refusal, wait_for


@pytest.mark.parametrize(
    ("to", "text"), [("impl_api", MOVE), ("impl_api", NEAR_LIMIT), ("coordinator", RELAY)]
)
def test_an_ask_opens_a_request_that_the_agent_sees(team, api, impl, to, text):
    sent = send(api, to, text)
    assert [sent["request"][key] for key in ("kind", "agent", "state")] == [
        "tidy",
        "impl_api",
        "open",
    ]
    assert impl.context("impl_api", "a task")["notice"] == (
        f"{team.user} (person) asked you to tidy your memory file. "
        "Run `thyma tidy --agent impl_api`, or see `thyma inbox impl_api`."
    )
    assert [each["id"] for each in read(impl)["requests"]] == [sent["request"]["id"]]
    assert thread(api, sent)[0]["request"]["state"] == "seen"
    assert inbox(api, "lead")["unread"] == 0

    reply(impl, sent["request"]["id"], "Done, all tidy!")
    said = thread(api, sent)[-1]
    assert (said["sender"]["name"], said["text"]) == ("impl_api", "Done, all tidy!")
    assert request_of(api, sent)["state"] == "seen"


def test_only_the_coordinator_passes_a_request_on(api):
    assert send(api, "impl_api", RELAY.replace("impl_api", "lead"))["request"] is None
    typo = api.post("messages", json={"to": "lead", "text": RELAY.replace("_api", "-api")})
    assert (refusal(typo), typo.json()["suggestions"]) == ((404, "agent_not_found"), ["impl_api"])
    assert ok(api.get("requests")) == {"requests": []}


def test_asking_twice_makes_one_request_and_every_asker_gets_the_outcome(team, api, impl):
    askers = [api, team.member(), team.narrowed(agent="lead")]
    with ThreadPoolExecutor(6) as pool:
        sent = list(pool.map(lambda client: ask(client, "impl_api"), askers * 2))
    sent.append(send(api, "impl_api", MOVE))
    assert len({each["request"]["id"] for each in sent}) == 1
    assert sum(not each["joined"] for each in sent) == 1
    assert len({each["thread"] for each in sent}) == 3

    path = f"requests/{sent[0]['request']['id']}/decline"
    assert refusal(askers[2].post(path, json={"reason": "No"})) == (403, "wrong_agent")
    assert refusal(impl.post(path, json={"reason": " "})) == (422, "invalid")
    ok(impl.post(path, json={"reason": "A rebase is under way"}))
    for client in askers:
        (message,) = inbox(client)["messages"]
        assert (message["kind"], message["request"]["state"]) == ("outcome", "declined")
        assert message["request"]["outcome"] == "A rebase is under way"
    assert refusal(impl.post(path, json={"reason": "Again"})) == (409, "request_closed")
    assert inbox(impl)["unread"] == 0
    assert ask(api, "impl_api")["request"]["id"] != sent[0]["request"]["id"]


def test_cancelling_tells_an_agent_only_if_it_knew(team, api, impl):
    unseen = send(api, "impl_api", MOVE)
    path = f"requests/{unseen['request']['id']}/cancel"
    assert refusal(impl.post(path, json={})) == (403, "forbidden")
    assert ok(api.post(path, json={}))["state"] == "cancelled"
    assert [inbox(impl)[key] for key in ("messages", "requests")] == [[], []]

    seen = send(api, "lead", RELAY)
    read(impl)
    ok(api.post(f"requests/{seen['request']['id']}/cancel", json={}))
    (message,) = inbox(impl)["messages"]
    assert f"Cancelled by {team.user}" in message["text"]
    assert inbox(api)["unread"] == 0


def test_on_free_a_request_fails_with_the_plans_message(team, api, impl):
    earlier = ask(api, "lead")
    team.downgrade()
    assert "tidy" not in api.context("lead", "a task")["notice"]
    requests.follow_up_requests()
    for sent in (earlier, send(api, "impl_api", MOVE), send(api, "lead", RELAY)):
        failed = thread(api, sent)[-1]["request"]
        assert failed["state"] == "failed"
        assert NEEDS_PRO in failed["outcome"]
    assert inbox(impl)["unread"] == 0
    assert send(api, "impl_api", "Plain messages still work")["status"] == "sent"


def test_thymas_own_request_is_withdrawn_only_while_nobody_else_wants_it(team, api, impl):
    agent = team.project.agents.get(name="impl_api")
    opened = requests.open_request(agent, "compact")
    assert requests.open_request(agent, "compact") == opened
    assert "`thyma compact impl_api`" in impl.context("impl_api", "a task")["notice"]
    unheard = impl.post(f"messages/{opened}/reply", json={"text": "Soon"})
    assert refusal(unheard) == (409, "nobody_asked")
    assert requests.withdraw_request(agent, "compact").state == "cancelled"
    assert impl.context("impl_api", "a task")["notice"] == ""

    requests.open_request(agent, "compact")
    sent = ask(api, "impl_api", "compact")
    assert requests.withdraw_request(agent, "compact") is None
    requests.finish_request(agent, "compact", summary="Merged 4 memories into 1.")
    assert thread(api, sent)[-1]["text"] == "Done. Merged 4 memories into 1."


def test_celery_reminds_once_and_tells_the_sender(api, impl, start_worker, send_job):
    ignored, seen, fresh = ask(api, "impl_api"), ask(api, "lead"), ask(api, "impl_api", "compact")
    read(api, "lead")
    old = Request.objects.filter(public_id__in=[ignored["request"]["id"], seen["request"]["id"]])
    old.update(created_at=timezone.now() - timedelta(hours=2))
    start_worker()
    send_job("inbox.tasks.follow_up_requests")
    wait_for(lambda: inbox(api)["unread"])
    requests.follow_up_requests()

    for client in (api, impl):
        reminders = [each for each in inbox(client)["messages"] if each["kind"] == "reminder"]
        assert [each["thread"] for each in reminders] == [ignored["thread"]]
    assert [request_of(api, each)["reminded_at"] for each in (seen, fresh)] == [None, None]
