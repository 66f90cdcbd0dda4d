"""The test server has no Redis, so all of this is delivery with Redis down."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

from django.conf import settings
from django.db import connection

from inbox.models import Mailbox, Message
from inbox.reading import BATCH
from tests.inbox.mail import events, inbox, messages_in, send, thread
from tests.support.clients import ok, refusal, wait_for

LISTENERS = "FROM pg_stat_activity WHERE application_name = 'thyma listener'"


def test_a_reconnecting_stream_misses_nothing_among_concurrent_senders(api, impl):
    assert not settings.REDIS_URL
    texts = [f"Number {n}" for n in range(BATCH + 20)]
    received, headers = [], {}
    with ThreadPoolExecutor(6) as pool:
        pool.map(lambda text: send(api, "impl_api", text), texts)
        while len(received) < len(texts):
            with impl.stream("GET", "inbox/stream", headers=headers) as response:
                received += islice(messages_in(events(response)), 7)
            headers = {"Last-Event-ID": str(received[-1]["cursor"])}
    assert sorted(each["text"] for each in received) == sorted(texts)

    # A backlog longer than one batch arrives without anything ringing.
    with impl.stream("GET", "inbox/stream") as response:
        again = list(islice(messages_in(events(response)), len(texts)))
    assert [each["id"] for each in again] == [each["id"] for each in received]
    assert refusal(impl.get("inbox/stream", headers={"Last-Event-ID": "x"})) == (422, "invalid")


def test_more_streams_than_threads_leave_the_api_free(api, impl):
    with ExitStack() as stack:
        responses = [
            stack.enter_context(impl.stream("GET", "inbox/stream"))
            for _ in range(settings.WEB_THREADS + 5)
        ]
        assert "thyma-subscription" not in responses[0].headers
        sent = send(api, "impl_api", "To all of you")
        assert {next(messages_in(events(each)))["id"] for each in responses} == {sent["id"]}
    assert thread(api, sent)[0]["status"] == "delivered"


def test_a_long_poll_returns_with_mail_or_at_its_time(api, impl):
    with ThreadPoolExecutor(2) as pool:
        waiting = pool.submit(inbox, impl, wait=60)
        assert inbox(api, "lead", wait=1)["messages"] == []
        assert not waiting.done()
        send(api, "impl_api", "Wake up")
        assert [each["text"] for each in waiting.result(30)["messages"]] == ["Wake up"]


def test_a_revoked_token_gets_nothing_more_from_its_stream(api, impl):
    with impl.stream("GET", "inbox/stream") as response:
        ok(api.delete(f"/tokens/{ok(impl.get('/whoami'))['id']}"))
        sent = send(api, "impl_api", "Too late")
        assert list(messages_in(events(response))) == []
    assert thread(api, sent)[0]["status"] == "sent"


def test_delivery_outlasts_a_lost_listener_and_a_lost_notification(api, impl):
    with impl.stream("GET", "inbox/stream") as response, connection.cursor() as cursor:
        stream = messages_in(events(response))

        def end_the_listener():
            cursor.execute(f"SELECT pg_terminate_backend(pid) {LISTENERS}")
            return cursor.fetchall()

        wait_for(end_the_listener)
        sent = send(api, "impl_api", "While nobody listens")
        assert next(stream)["id"] == sent["id"]

        first = Message.objects.get(public_id=sent["id"])
        Message.objects.create(
            thread=first.thread, sender=first.sender, recipient=first.recipient, text="Unannounced"
        )
        Mailbox.objects.filter(pk=first.recipient_id).update(version=1000)
        assert next(stream)["text"] == "Unannounced"
