import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from memories import sync
from projects.models import IdempotencyKey
from tests.support.clients import ok, refusal, wait_for
from thyma import locks
from thyma.client.connection import locate
from thyma.offline.context import from_copy
from thyma.offline.copy import LocalCopy
from thyma.offline.sync import Syncer
from thyma.shared.errors import Unreachable
from thyma_web.operations.expiry import delete_expired

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def test_writes_are_queued_without_secrets_and_delivered_in_order_once(alone, gate, api):
    gate.close()
    assert "Queued" in alone("learn", "ops", f"The deploy token is {SECRET}", "--tag", "ci")
    assert alone.json("observe", "ops", "second")["outcome"] == "queued"
    spool = alone.home / "spool.jsonl"
    spool.write_text(spool.read_text() + '{"half a line')
    alone("practice", "ops", "--when", "a", "--then", "b")
    assert "empty" in alone.fails("learn", "ops", " ")
    assert "Cannot reach" in alone.fails("context", "ops", "deploy token", exit_code=3)
    assert "3 writes not yet delivered" in alone("doctor", exit_code=3)
    assert alone.files_containing(SECRET) == []
    assert spool.stat().st_mode & 0o777 == 0o600

    gate.open()
    with ThreadPoolExecutor() as pool:
        list(pool.map(alone, ["agents"] * 3))
    stored = api.export("ops")
    assert [(each["type"], each["times_written"]) for each in stored] == [
        ("semantic", 1),
        ("episodic", 1),
        ("procedural", 1),
    ]
    assert (stored[0]["tags"], SECRET in stored[0]["text"]) == (["ci"], False)
    assert spool.read_text() == '{"half a line\n'


def test_a_write_whose_reply_was_lost_is_not_stored_again_however_late(alone, gate, api, team):
    gate.loses_replies = True
    assert "Queued" in alone("learn", "ops", "Stored, but never acknowledged")
    (stored,) = api.export("ops")
    ok(api.post(f"memories/{stored['id']}/purge", json={}))
    IdempotencyKey.objects.filter(Q(user=team.user) | Q(project=team.project)).update(
        created_at=timezone.now() - timedelta(days=400)
    )
    delete_expired()
    gate.loses_replies = False
    gate.open()
    assert alone.json("spool") == {"delivered": 1, "writes": []}
    assert api.export("ops") == []


def test_a_refused_write_is_kept_and_reported_and_blocks_no_other(alone, gate, api, team):
    gate.close()
    wrong = alone.json("learn", "ops", "Corrects nothing", "--replaces", "thyma-mem-2222222222")
    alone("learn", "ops", "Waits for Pro")
    gate.open()
    team.downgrade()
    done = alone.run("context", "ops", "anything")
    assert wrong["spool_id"] in done.stderr
    assert "refused 2 writes" in json.loads(done.stdout)["notice"]
    team.upgrade()
    listing = alone("spool")
    assert api.texts("ops") == ["Waits for Pro"]
    assert "Corrects nothing" in listing
    assert "No memory 'thyma-mem-2222222222'" in listing
    assert alone.json("spool", "--drop", wrong["spool_id"])["writes"] == []


def test_context_and_hooks_answer_from_the_copy_and_the_daemon_delivers(laptop, gate, api):
    laptop("install", "claude-code", "--agent", "ops")
    api.practice("lead", "Stripe rate limits a batch of invoices", "halve the batch")
    api.observe("lead", "Stripe invoices made the lead nervous")
    api.learn("lead", "The office plant is a fern")
    episode = api.observe("ops", "Stripe invoices were slow today")
    wait_for(lambda: laptop.files_containing("slow today"))

    gate.close()
    laptop("learn", "ops", "Stripe invoices need a PO number")
    answer = json.loads(laptop("context", "ops", "send invoices through Stripe"))
    assert list(answer) == ["has_context", "memory_count", "prompt_block", "notice"]
    assert answer["memory_count"] == 3
    assert all(each in answer["prompt_block"] for each in ("halve", "slow today", "PO number"))
    assert "Offline" in answer["notice"]
    nothing = json.loads(laptop("context", "ops", "plan a birthday party", "--limit", "2"))
    assert (nothing["has_context"], "Offline" in nothing["notice"]) == (False, True)

    gate.is_frozen = True
    gate.open()
    told = laptop.told("prompt", prompt="Stripe rate limits our batch")
    assert "halve" in told
    assert "cannot be reached" in told
    gate.close()
    gate.is_frozen = False
    gate.open()
    wait_for(lambda: "Stripe invoices need a PO number" in api.texts("ops"))

    laptop("daemon", "stop")
    laptop("purge", episode["id"], "--yes")
    assert laptop.files_containing("slow today") == []


def test_an_end_user_is_never_answered_from_the_copy_nor_served_from_the_queue(laptop, gate, api):
    api.learn("ops", "Refunds need approval")
    api.learn("ops", "Refunds go to the old card", user_id=SECRET)
    laptop("context", "ops", "refunds")
    wait_for(lambda: list(laptop.home.glob("copies/*/*/shared.json")))
    assert laptop.files_containing("old card") == []

    gate.close()
    laptop("learn", "ops", "Refunds go to store credit", "--user-id", SECRET, "--expires", "2d")
    assert "Cannot reach" in laptop.fails(
        "context", "ops", "refunds", "--user-id", SECRET, exit_code=3
    )
    assert json.loads(laptop("context", "ops", "refunds"))["memory_count"] == 1
    gate.open()
    laptop("spool")
    assert [bool(each["expires_at"]) for each in api.export("ops", user_id=SECRET)] == [False, True]


def test_the_copy_heeds_tags_and_expiry(laptop, gate, api):
    api.learn("ops", "Refunds need approval", tags=["Billing"])
    laptop("context", "ops", "refunds")
    wait_for(lambda: list(laptop.home.glob("copies/*/*/shared.json")))
    gate.close()
    laptop("learn", "ops", "Refunds are slow this week", "--expires", "1w")
    laptop("learn", "ops", "Refunds are frozen", "--expires", "1s", "--pin")
    wait_for(lambda: "frozen" not in laptop("context", "ops", "refunds"))
    assert json.loads(laptop("context", "ops", "refunds"))["memory_count"] == 2
    assert json.loads(laptop("context", "ops", "refunds", "--tag", "billing"))["memory_count"] == 1
    gate.open()
    assert laptop.json("spool")["writes"] == []
    assert len(api.export("ops")) == 2


def test_every_outage_is_announced(alone, gate):
    for _ in range(2):
        assert "cannot be reached" not in alone.told("prompt", prompt="hello")
        gate.close()
        assert "cannot be reached" in alone.told("prompt", prompt="hello")
        gate.open()


def test_context_gives_up_on_a_frozen_server_after_a_few_seconds(laptop, gate, api):
    api.learn("lead", "Invoices go out through Stripe")
    laptop("context", "ops", "invoices")
    wait_for(lambda: list(laptop.home.glob("copies/*/*/shared.json")))
    gate.close()
    laptop("learn", "ops", "Stripe invoices need a PO number")
    gate.is_frozen = True
    gate.open()
    started = time.monotonic()
    assert json.loads(laptop("context", "ops", "Stripe invoices"))["memory_count"] == 2
    # Far from both the three seconds that it takes and a request's usual deadline.
    assert time.monotonic() - started < 15


class Mirror:
    """The daemon's syncing, a step at a time."""

    def __init__(self, team, token, tmp_path):
        environment = {"THYMA_URL": team.url, "THYMA_TOKEN": token}
        self.target = locate(tmp_path, environment, project=team.project.name)
        self.syncer = Syncer()

    def texts(self, *agents):
        self.syncer.sync(self.target.connect(), agents)
        files = LocalCopy.find(self.target).folder.glob("*.jsonl")
        return sorted(
            json.loads(line)["text"] for f in files for line in f.read_bytes().splitlines()
        )


@pytest.fixture
def mirror(team, tmp_path, monkeypatch):
    monkeypatch.setenv("THYMA_HOME", str(tmp_path))
    monkeypatch.setattr(sync, "PAGE_MEMORIES", 2)
    return Mirror(team, team.narrowed().token, tmp_path)


def test_the_copy_follows_every_kind_of_change(mirror, api, tmp_path):
    assert mirror.texts("ops") == []
    a, b, c, d, e = ({"id": each} for each in api.learn_all("lead", "abcde")["ids"])
    own = api.observe("ops", "quillon")
    assert mirror.texts("ops") == [*"abcde", "quillon"]
    api.edit(a, text="a2")
    api.edit(b, private=True)
    ok(api.delete(f"memories/{c['id']}"))
    api.learn("lead", "d2", replaces=d["id"])
    assert mirror.texts() == ["a2", "d2", "e", "quillon"]
    api.undo()
    assert mirror.texts() == ["a2", "d", "e", "quillon"]

    # As many as before, and in the feed of an agent that is not at work.
    for purged in (e, own):
        ok(api.post(f"memories/{purged['id']}/purge", json={}))
    api.learn("lead", "f")
    assert mirror.texts() == ["a2", "d", "f"]
    assert not [path for path in tmp_path.rglob("*.*") if b"quillon" in path.read_bytes()]


def test_a_sync_asks_only_for_the_agents_whose_memories_changed(mirror, api, monkeypatch):
    api.observe("ops", "first")
    api.observe("lead", "of the lead")
    mirror.texts("ops", "lead", "typo")
    asked, changes_since = [], sync.changes_since

    def noting(actor, agent, cursor):
        asked.append(agent)
        return changes_since(actor, agent, cursor)

    monkeypatch.setattr(sync, "changes_since", noting)
    api.observe("ops", "second")
    assert mirror.texts("lead") == ["first", "of the lead", "second"]
    assert asked == [None, "ops"]
    assert {feed.agent for feed in LocalCopy.find(mirror.target).own_feeds()} == {"ops", "lead"}


def test_feedback_holds_offline(mirror, api):
    fact = api.learn("billing", "Stripe takes 400 invoices in a batch")
    mirror.texts()
    for verdict in ("wrong", "irrelevant"):
        body = {"verdict": verdict, "task": "restyle the page that lists Stripe invoices"}
        ok(api.post(f"memories/{fact['id']}/feedback", json=body))
    mirror.texts()
    assert not from_copy(mirror.target, "ops", "restyle the Stripe invoices list")["has_context"]
    block = from_copy(mirror.target, "ops", "send a batch of 900 through Stripe")["prompt_block"]
    assert "disputed] Stripe takes 400" in block


def test_a_damaged_copy_is_rebuilt_and_a_revoked_machine_loses_it(mirror, api):
    api.learn_all("lead", "abc")
    mirror.texts()
    shared = LocalCopy.find(mirror.target).shared.path
    shared.write_bytes(shared.read_bytes()[:-20])
    assert from_copy(mirror.target, "ops", "anything")["memory_count"] == 0
    mirror.syncer = Syncer()
    assert mirror.texts() == [*"abc"]

    (token,) = (each for each in ok(api.get("/tokens"))["tokens"] if not each["personal"])
    ok(api.delete(f"/tokens/{token['id']}"))
    with pytest.raises(Exception, match="revoked"):
        mirror.texts()
    assert from_copy(mirror.target, "ops", "anything") is None


def test_a_sync_whose_copy_another_process_removes_can_be_tried_again(mirror, api, monkeypatch):
    api.learn("lead", "a")
    mirror.texts()
    copy, acquire = LocalCopy.find(mirror.target), locks.acquire
    with monkeypatch.context() as patch:
        patch.setattr(locks, "acquire", lambda path: copy.remove() or acquire(path))
        with pytest.raises(Unreachable, match="removed"):
            mirror.texts()
    assert mirror.texts() == ["a"]


def test_an_agents_token_syncs_no_other_agents_memories_nor_their_ids(team, api):
    other = team.narrowed(agent="other")
    api.learn("ops", "Shared")
    cursor = ok(other.get("sync"))["cursor"]
    api.observe("ops", "An episode")
    api.learn("ops", "Private", private=True)
    page = ok(other.get("sync", params={"cursor": cursor}))
    assert (page["memories"], page["removed"], page["count"]) == ([], [], 1)
    for path in ("sync", "sync/ids"):
        assert refusal(other.get(path, params={"agent": "ops"})) == (403, "wrong_agent")
