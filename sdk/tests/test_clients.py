"""Every test runs with the sync client and with the async one."""

import asyncio
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import thyma_client
from tests.relay import CUT_REPLY, HANG, LOSE_REPLY
from thyma_client import (
    AsyncThyma,
    ConfigurationError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Thyma,
    Unauthenticated,
    Unavailable,
    commands,
)

CREDIT = "Prefers refunds as store credit"


class Awaited:
    """Runs each call in a new event loop, as a script that repeats `asyncio.run` does."""

    def __init__(self, *arguments, **options):
        self.client = AsyncThyma(*arguments, **options)

    def __getattr__(self, name):
        return lambda *a, **k: asyncio.run(getattr(self.client, name)(*a, **k))


@pytest.fixture(params=[Thyma, Awaited])
def connect(request):
    return lambda **options: request.param(**{"agent": "support", "timeout": 60} | options)


@pytest.fixture
def client(connect):
    return connect()


def texts(memories):
    return [memory.text for memory in memories]


@pytest.mark.parametrize("kind", [Thyma, AsyncThyma])
def test_every_command_is_a_method(kind):
    for name, function in inspect.getmembers(commands, inspect.isfunction):
        if function.__module__ == commands.__name__ and not name.startswith("_"):
            assert getattr(kind, name).__wrapped__ is function


def test_a_memory_is_served_to_its_end_user_alone(client):
    saved = client.learn(CREDIT, user_id="c-17", cues=["refund this order"])
    assert (saved.outcome, saved.user_id, saved.cues) == ("created", "c-17", ["refund this order"])
    briefing = client.context("refund order 812", user_id="c-17")
    assert CREDIT in briefing.prompt_block
    assert briefing.memory_ids == [saved.id]
    assert texts(client.recall("refunds", user_id="c-17")) == [CREDIT]
    assert client.open(saved.id, user_id="c-17").created_at == saved.created_at

    for other in ("c-18", "C-17", "c-17&x=", None):
        assert not client.context("refund order 812", user_id=other)
        assert not client.recall("refunds", user_id=other)
        assert not client.memories(user_id=other)
        assert client.export(user_id=other) == []
        for method in (client.open, client.delete, client.restore, client.edit):
            with pytest.raises(NotFound):
                method(saved.id, user_id=other)


def test_an_empty_user_id_is_not_taken_for_the_project(client):
    for call in (lambda: client.learn(CREDIT, user_id=""), lambda: client.memories(user_id="")):
        with pytest.raises(thyma_client.Refused) as raised:
            call()
        assert raised.value.code == "invalid_user_id"


def test_each_type_is_written_and_listed(client):
    client.learn("Acme pays Net-30", tags=["billing"], pinned=True)
    client.observe("The gateway\u2028timed out\n")
    client.practice("a refund is large", "ask Dana")
    client.note("Refunds", "# Steps\n\n1. Ask")
    exported = client.export()
    assert [each.type for each in exported] == ["semantic", "episodic", "procedural", "note"]
    assert texts(client.memories()) == texts(exported)[::-1]
    assert exported[1].text == "The gateway\u2028timed out\n"
    page = client.memories(limit=1, offset=1)
    assert (page.count, page[0].then) == (4, "ask Dana")
    assert texts(client.memories(tag="billing")) == ["Acme pays Net-30"]


def test_editing_and_expiry(client):
    saved = client.learn(CREDIT, user_id="c-17", expires_at=timedelta(days=30))
    assert (saved.expires_at - datetime.now(UTC)).days == 29
    mine = {"version": saved.version, "user_id": "c-17"}
    edited = client.edit(saved.id, text="Prefers cash", **mine)
    assert (edited.text, edited.expires_at) == ("Prefers cash", saved.expires_at)
    with pytest.raises(Conflict) as raised:
        client.edit(saved.id, text="Prefers cheques", **mine)
    assert pickle.loads(pickle.dumps(raised.value)).code == "version_conflict"
    assert client.edit(saved.id, user_id="c-17", expires_at=None).expires_at is None


def test_removing_and_bringing_back(client, connect, owner_token):
    mine = {"user_id": "c-17"}
    saved, kept = client.learn(CREDIT, **mine), client.learn(CREDIT, user_id="c-18")
    assert client.delete(saved.id, **mine).ids == [saved.id]
    assert client.restore(saved.id, **mine).ids == [saved.id]
    forgotten = client.forget("store credit", **mine)
    assert client.open(saved.id, **mine).status == "trashed"
    assert client.undo(forgotten.change, **mine).ids == [saved.id]
    with pytest.raises(ValueError, match="no change"):
        client.undo(None)

    assert client.erase("c-17").count == 1
    assert client.export(**mine) == []
    with pytest.raises(Forbidden):
        client.purge(kept.id, user_id="c-18")
    assert connect(token=owner_token).purge(kept.id, user_id="c-18").ids == [kept.id]


def test_feedback_is_a_change(client):
    saved = client.learn(CREDIT, user_id="c-17")
    reply = client.feedback(saved.id, "helped", task="send the money back", user_id="c-17")
    assert client.open(saved.id, user_id="c-17").cues == ["send the money back"]
    assert client.undo(reply.change, user_id="c-17").ids == [saved.id]


def test_a_personal_memory_is_served_in_the_persons_other_projects(connect, owner_token):
    saved = connect(token=owner_token).learn("Likes tabs in makefiles", personal=True)
    elsewhere = connect(token=owner_token, project="default")
    assert elsewhere.context("tabs in makefiles").memory_ids == [saved.id]
    assert not elsewhere.context("tabs in makefiles", user_id="c-17")
    connect(token=owner_token).delete(saved.id)


def test_any_route_can_be_called(client):
    client.learn(CREDIT)
    assert client.request("GET", "/changes", params={"limit": 1})["changes"][0]["sample"] == CREDIT


@pytest.mark.parametrize("odd", ["", ".", "..", "../changes", "{}/history", "{}?x=1", "{}#"])
def test_an_id_cannot_lead_to_another_route(client, odd):
    with pytest.raises(NotFound) as raised:
        client.open(odd.format(client.learn(CREDIT).id))
    assert raised.value.code == "memory_not_found"


def test_refusals_are_typed_and_not_retried(connect, relay):
    client = connect(url=relay.url)
    for text in (" ", "x" * 20_000, "half a pair \ud83d"):
        with pytest.raises(Invalid):
            client.learn(text)
    with pytest.raises(Invalid, match="userid"):
        client.learn(CREDIT, userid="c-17")
    with pytest.raises(Unauthenticated):
        connect(url=relay.url, token="thyma-wrong").context("refund")
    with pytest.raises(NotFound):
        connect(url=relay.url, project="another").context("refund")
    assert len(relay.paths) == 6


@pytest.mark.parametrize("fault", [LOSE_REPLY, CUT_REPLY, (502, b"<h1>Bad gateway</h1>")])
def test_a_retried_write_happens_once(connect, relay, fault):
    relay.faults = [fault]
    client = connect(url=relay.url)
    saved = client.learn(CREDIT, expires_at=timedelta(days=1))
    assert (saved.outcome, saved.times_written, len(relay.paths)) == ("created", 1, 2)
    assert client.learn(CREDIT).times_written == 2


@pytest.mark.parametrize(
    ("faults", "code"),
    [
        ([(503, b'{"code": "unavailable", "message": "No database."}')] * 2, "unavailable"),
        ([(500, b'{"code": "server_error", "message": "See the log."}')], "server_error"),
        ([LOSE_REPLY] * 2, "unreachable"),
        ([(200, b"<h1>Sign in</h1>")], "unexpected_reply"),
        ([(200, b"{}")], "unexpected_reply"),
        ([(404, b"Not found")], "unexpected_reply"),
        ([(307, b"")], "unexpected_reply"),
    ],
)
def test_an_outage_is_an_error(connect, relay, faults, code):
    relay.faults = list(faults)
    with pytest.raises(Unavailable) as raised:
        connect(url=relay.url, retries=1).recall("refunds")
    assert (raised.value.code, len(relay.paths)) == (code, len(faults))


def test_a_server_that_is_down_or_silent_is_an_outage(connect, relay, dead_url):
    relay.faults = [HANG]
    for url in (dead_url, relay.url):
        with pytest.raises(Unavailable, match=url):
            connect(url=url, timeout=0.3).context("refund")
    assert len(relay.paths) == 1


def test_the_token_does_not_go_to_a_proxy(connect, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", "")
    assert connect().learn(CREDIT).outcome == "created"
    assert relay.paths == []


def test_one_client_serves_many_threads(client):
    with ThreadPoolExecutor(4) as pool:
        saved = pool.map(lambda user: client.learn(CREDIT, user_id=user), "abcdefgh")
    assert [each.user_id for each in saved] == list("abcdefgh")


@pytest.mark.parametrize("name", ["url", "token", "project"])
def test_a_missing_setting_is_named(connect, monkeypatch, name):
    monkeypatch.delenv(f"THYMA_{name.upper()}")
    with pytest.raises(ConfigurationError, match=f"THYMA_{name.upper()}"):
        connect()


@pytest.mark.parametrize(
    "setting",
    [
        {"url": "localhost:8470"},
        {"url": "http://a:secret@host"},
        {"token": "a\nsecret"},
        {"timeout": None},
    ],
)
def test_a_malformed_setting_is_refused_and_not_shown(connect, setting):
    with pytest.raises(ConfigurationError) as raised:
        connect(**setting)
    assert "secret" not in str(raised.value)


def test_a_result_names_its_scope(connect, server, project, owner_token):
    other = f"{project}-conventions"
    server.post("projects", json={"name": other}).raise_for_status()
    server.put(f"projects/{project}/includes/{other}").raise_for_status()
    connect(project=other, token=owner_token).learn("Refunds need a receipt")
    [included] = connect().recall("refunds")
    assert (included.origin, included.personal) == (other, False)
    mine = connect(token=owner_token).learn("Answer briefly", personal=True)
    connect(token=owner_token).purge(mine.id)
    assert (mine.origin, mine.personal) == (None, True)
