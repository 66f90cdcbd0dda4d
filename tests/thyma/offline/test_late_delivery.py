"""What waited in the spool arrives once, as its writer, and dated when it was written."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from agents.models import WorkSession
from memories.journal import Journal
from projects.locks import lock_until_commit
from tests.support.clients import ok, refusal, wait_for
from tests.support.reporting import (
    capture,
    correct,
    corrections,
    fail,
    failures,
    key,
    record,
    report,
)
from tests.support.storage import tables_containing
from thyma.client.records import short_digest

NET_30, NET_45 = "Acme pays its invoices Net-30", "Acme pays its invoices Net-45"


def now():
    return datetime.now(UTC).isoformat()


def in_tool(machine):
    """The environment of a command that Claude Code runs."""
    machine.told("session-start")
    return {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": machine.session}


def revoke_tool_token(api):
    (token,) = (each for each in ok(api.get("/tokens"))["tokens"] if not each["personal"])
    ok(api.delete(f"/tokens/{token['id']}"))


@pytest.mark.parametrize("reinstalls", [False, True])
def test_a_revoked_tools_writes_are_not_delivered_with_another_token(alone, gate, api, reinstalls):
    tool = in_tool(alone)
    gate.close()
    alone("learn", "ops", "By the tool", **tool)
    alone.told("prompt", prompt="use bun instead of npm")
    alone("learn", "ops", "By the person")
    revoke_tool_token(api)
    if reinstalls:
        for grant in alone.home.glob("tools/tokens/*.json"):
            grant.unlink()
    gate.open()
    waiting = alone.json("spool")["writes"]
    code = "token_replaced" if reinstalls else "token_revoked"
    assert [each["refusal"]["code"] for each in waiting] == [code, code]
    assert (api.texts("ops"), corrections(api)) == (["By the person"], [])

    assert alone.json("spool", "--retry")["delivered"] == 2
    assert api.texts("ops") == ["By the tool", "By the person"]
    assert corrections(api) == [("npm", "bun")]


def test_a_tools_write_is_delivered_with_its_token_by_a_persons_command(alone, gate, api, team):
    tool = in_tool(alone)
    gate.close()
    alone("learn", "ops", "By the tool", **tool)
    gate.open()
    alone("agents")
    assert team.project.changes.get().token.name.startswith("Coding tools")


def test_a_queued_fact_is_older_than_one_written_during_the_outage(alone, gate, api):
    gate.close()
    alone("learn", "ops", NET_30)
    newer = api.learn("ops", NET_45)
    gate.open()
    alone("spool")
    stale, _ = api.export("ops")
    assert stale["text"] == NET_30
    for field in ("created_at", "updated_at", "reinforced_at"):
        assert stale[field] < newer[field]


@pytest.mark.parametrize("author", ["ops", "lead"])
@pytest.mark.parametrize("act", ["delete", "replace", "edit"])
def test_a_late_write_does_not_bring_back_words_withdrawn_since(api, author, act):
    fact, written_at = api.learn(author, NET_30), now()
    if act == "delete":
        ok(api.delete(f"memories/{fact['id']}"))
    elif act == "replace":
        api.learn(author, NET_45, replaces=fact["id"])
    else:
        api.edit(fact, text=NET_45)
    late = api.learn("ops", NET_30, written_at=written_at)
    assert (late["outcome"], late["change"]) == ("outdated", None)
    assert "Net-30" not in api.context("ops", "Acme invoices")["prompt_block"]

    api.learn("ops", NET_30, written_at=now())
    assert NET_30 in api.texts("ops")


def test_a_write_queued_before_a_purge_elsewhere_is_dropped(alone, gate, api):
    doomed = [api.learn("lead", "The code word is yarborough"), correct(api, "npm", "bun")]
    api.edit(doomed[0], text="The code word has changed")
    in_tool(alone)
    gate.close()
    alone("learn", "ops", "The code word is yarborough")
    alone.told("prompt", prompt="use bun instead of npm")
    alone("learn", "ops", NET_30)
    assert alone.files_containing("yarborough")
    for memory in doomed:
        ok(api.post(f"memories/{memory['id']}/purge", json={}))
    gate.open()
    assert alone.json("spool")["writes"] == []
    assert (api.texts("ops"), corrections(api)) == ([NET_30], [])
    assert tables_containing("yarborough") == alone.files_containing("yarborough") == []

    again = api.learn("ops", "The code word is yarborough", written_at=now())
    assert again["outcome"] == "created"


def test_a_failure_from_before_its_purge_is_not_captured_again(api):
    ok(api.post(f"memories/{capture(api, 'make zanzibar')['id']}/purge", json={}))
    assert fail(api, "make zanzibar", days_ago=1)[1] == ["withdrawn"]
    assert tables_containing("zanzibar") == []
    assert capture(api, "make zanzibar")["count"] == 1


@pytest.mark.parametrize("writer", ["ops", "lead"])
def test_a_late_write_does_not_share_what_was_made_private_since(api, writer):
    fact, written_at = api.learn("lead", NET_30), now()
    api.edit(fact, private=True)
    late = {"agent": writer, "type": "semantic", "text": NET_30, "written_at": written_at}
    assert refusal(api.post("memories", json=late)) == (409, "withdrawn")
    assert api.recall("other", "Acme invoices") == []

    ok(api.post("memories", json=late | {"private": True}))
    assert api.learn(writer, NET_30, written_at=now())["outcome"] == "created"


def test_a_late_write_does_not_reveal_words_that_were_always_private(api):
    written_at = now()
    api.edit(api.learn("lead", NET_30, private=True), pinned=True)
    assert api.learn("ops", NET_30, written_at=written_at)["outcome"] == "created"


def test_a_queued_write_joins_its_session_without_storing_its_name(alone, gate, api):
    session = {"THYMA_SESSION": "deploy née hunter2-quillon"}
    alone("learn", "ops", NET_30, **session)
    gate.close()
    alone("learn", "ops", NET_45, **session)
    assert alone.files_containing("quillon") == []
    gate.open()
    alone("spool")
    first, queued = api.export("ops")
    assert queued["session"] == first["session"]


def test_a_tools_bare_undo_takes_back_its_queued_write(alone, gate, api):
    tool = in_tool(alone)
    alone("learn", "ops", NET_30, **tool)
    gate.close()
    alone("learn", "ops", NET_45, **tool)
    gate.open()
    alone("undo", **tool)
    assert api.texts("ops") == [NET_30]

    alone.told("prompt", prompt="use bun instead of npm")
    assert corrections(api) == [("npm", "bun")]
    alone("undo", **tool)
    assert (api.texts("ops"), corrections(api)) == ([NET_30], [])


def test_a_late_write_neither_renews_a_repeat_nor_replaces_a_newer_edit(api):
    written_at = now()
    fact = api.learn("ops", NET_30)
    again = api.learn("ops", NET_30, written_at=written_at)
    assert (again["times_written"], again["reinforced_at"]) == (2, fact["reinforced_at"])
    late = {"agent": "ops", "type": "semantic", "text": "Net-15", "written_at": now()}
    api.edit(fact, text=NET_45)
    replacing = api.post("memories", json=late | {"replaces": fact["id"]})
    assert refusal(replacing) == (409, "version_conflict")
    assert api.learn("ops", "Soon", written_at="2999-01-01T00:00:00Z")["created_at"] < "2999"


def test_a_late_correction_yields_to_what_happened_since(api):
    stale = {"kind": "correction", "days_ago": 1, "type": "tool-preference"}
    correct(api, "bun", "npm")
    ok(api.delete(f"memories/{correct(api, 'pip', 'uv')['id']}"))
    for wrong, right in (("npm", "bun"), ("pip", "uv"), ("make", "just")):
        report(api, wrong=wrong, right=right, **stale)
    assert corrections(api) == [("bun", "npm"), ("make", "just")]


def test_queued_corrections_keep_their_order(alone, gate, api):
    correct(api, "npm", "bun")
    gate.close()
    alone.told("prompt", prompt="use npm instead of bun")
    alone.told("prompt", prompt="use bun instead of npm")
    gate.open()
    assert alone.json("spool")["delivered"] == 2
    assert corrections(api) == [("npm", "bun")]


def test_a_correction_typed_during_a_stall_is_stored_once(laptop, api, team):
    laptop.told("session-start")
    with transaction.atomic():
        lock_until_commit(f"memories of {team.project.pk}")
        assert "--remove=npm" in laptop.told("prompt", prompt="use bun instead of npm")
    wait_for(lambda: not (laptop.home / "spool.jsonl").exists())
    assert team.project.memories.get().times_written == 1


def test_only_a_digest_of_a_write_id_is_stored(api):
    body = {"agent": "ops", "type": "semantic", "text": "A fact", "write_id": "hunter2-quillon"}
    ok(api.post("memories", json=body))
    assert refusal(api.post("memories", json=body)) == (409, "already_written")
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM projects_idempotencykey k WHERE k::text LIKE '%quillon%'")
        assert cursor.fetchall() == []


def test_release_1s_spool_and_outbox_are_delivered_once(alone, gate, api, team):
    account, project = short_digest(gate.url, None), team.project.public_id
    at = (datetime.now(UTC) - timedelta(days=2)).replace(microsecond=0)
    memories = [{"agent": "ops", "type": "semantic", "text": text} for text in ("Taken", "Not yet")]
    place = {"account": account, "server": gate.url, "project": project, "session": None}
    entries = [
        {"version": 1, "id": f"thyma-spl-222222222{n}", "queued_at": at.isoformat()}
        | place
        | {"memory": memory, "refusal": None}
        for n, memory in enumerate(memories, 2)
    ]
    failure = {"version": 1, "at": at.isoformat(), "kind": "failure", "agent": "ci"}
    failure |= {"key": key("make"), "words": ["make"], "command": "make", "exit_code": 2}
    reports = [failure | {"sequence": 1766000000000000 + n, "output": "boom"} for n in range(3)]
    outbox = alone.home / "guard" / "outbox" / f"{short_digest(account, project)}.jsonl"
    outbox.parent.mkdir(parents=True)
    outbox.with_suffix(".json").write_text('{"version": 1, "sender": "0123abcd"}\n')
    for path, rows in ((outbox, reports), (alone.home / "spool.jsonl", entries)):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    ok(api.post("memories", json=memories[0] | {"write_id": entries[0]["id"]}))
    ok(api.post("experience/reports", json={"sender": "0123abcd", "reports": reports[:2]}))

    assert alone.json("spool") == {"delivered": 2, "writes": []}
    late, taken = api.export("ops")
    assert (late["text"], datetime.fromisoformat(late["created_at"])) == ("Not yet", at)
    assert (taken["times_written"], failures(api)[0]["count"]) == (1, 3)
    assert not outbox.exists()


def test_purge_leaves_nothing_on_this_machine(alone, gate, api):
    secrets = {
        "zanzibar": capture(api, "make zanzibar"),
        "quillon": correct(api, "make quillon"),
        "xebec": record(api, "release", "make xebec"),
        "yarborough": api.learn("ops", "The code word is yarborough"),
    }
    kept = capture(api, "make docs")
    tool = in_tool(alone)
    alone("corrections")
    alone.fire("claude-code", "after-tool", command="make xebec", tool_response={"stdout": ""})
    alone.fire("claude-code", "before-command", command="git reset --hard zanzibar")
    gate.close()
    alone("learn", "ops", "The code word is yarborough", **tool)
    alone("learn", "ops", "Something else", **tool)
    alone.told("prompt", prompt="never run `make quillon`")
    assert "quillon" in (alone.home / "spool.jsonl").read_text()
    revoke_tool_token(api)
    gate.open()
    for word, memory in secrets.items():
        assert alone.files_containing(word)
        alone("purge", memory["id"], "--yes")
        assert alone.files_containing(word) == []
    assert alone.files_containing(kept["id"])
    assert [each["memory"]["text"] for each in alone.json("spool")["writes"]] == ["Something else"]


def test_a_write_that_meets_a_bug_is_kept_and_reported_and_holds_up_no_other(
    alone, gate, api, monkeypatch
):
    create = Journal.create

    def create_with_a_broken_foreign_key(journal, memories):
        if "npm" in memories[0].body:
            WorkSession.objects.create(agent_id=-1)
        create(journal, memories)

    monkeypatch.setattr(Journal, "create", create_with_a_broken_foreign_key)
    assert "The server failed" in alone.fails("learn", "ops", "npm is not queued")
    assert "refused 1 write" in alone.told("prompt", prompt="use bun instead of npm")
    gate.close()
    alone("learn", "ops", "npm is slow")
    alone("learn", "ops", NET_30)
    gate.open()
    waiting = alone.json("spool")["writes"]
    assert [each["refusal"]["code"] for each in waiting] == ["server_error"] * 2
    assert api.texts("ops") == [NET_30]

    monkeypatch.undo()
    assert alone.json("spool", "--retry")["delivered"] == 2
