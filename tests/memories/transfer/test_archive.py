import json

import pytest
from django.apps import apps

from memories.models import Memory
from tests.support.clients import ok, refusal
from thyma.shared.transfer.markdown_export import write_folder

EXPORTED = {
    "projects": "Project",
    "agents": "Agent WorkSession",
    "memories": "Memory Change Revision MovedEntry UpkeepPolicy "
    "GuardSettings Failure Procedure ProcedureRun WarningCount",
}
LEFT_OUT = {
    "who may do what is the server's own affair": {
        "projects": "User Membership Token Pairing Machine AccountLink Invitation AuditEvent "
        "Licence PlanRequest PlanPolicy DeletedProjectToken",
    },
    "derived again from the memories": {
        "memories": "IndexEntry Passage TermCount Chunk Finding Notice Origin",
    },
    "IDs of this server's other projects": {"memories": "FormerId"},
    "machines report it again": {"agents": "MemoryFile FilePointer", "memories": "StaleReport"},
    "keyed by this server's secret, and `thyma seed` makes it again": {
        "memories": "SeededRepository"
    },
    "addressed to this server's people": {"inbox": "Mailbox Thread Request Message"},
    "logs and short-lived state": {
        "projects": "Throttle IdempotencyKey",
        "memories": "BriefingLog Serving WarningLog ChangeNotice PurgedDigest",
        "thyma_web": "JobRecord",
    },
}
KINDS = {
    *("upkeep", "agent", "session", "memory", "replacement", "moved_entry"),
    *("guard", "failure", "procedure", "run", "warning_count"),
}
ENTRY = {"line": 3, "title": "Deploys", "when": "deploying", "text": "- Deploy late\n  or never"}


def test_every_model_is_exported_or_left_out_for_a_reason():
    groups = [EXPORTED, *LEFT_OUT.values()]
    listed = [f"{app}.{name}" for each in groups for app in each for name in each[app].split()]
    ours = [m._meta.label for m in apps.get_models() if not m.__module__.startswith("django.")]
    assert sorted(listed) == sorted(ours)


@pytest.fixture
def lived_in(api, bring):
    """Something of every kind."""
    limits = {"most_facts": 7, "most_rules": 8, "most_episodes": 9, "retention_days": 400}
    ok(api.patch("upkeep", json=limits))
    old = api.learn("ops", "Acme pays Net-30", tags=["billing"])
    api.edit(old, text="Acme pays Net-40", pinned=True)
    api.practice("ops", "deploying", "migrate first")
    api.observe("ops", "The deploy\u2028failed", private=True)
    ok(api.post("agents/junior/bootstrap", json={"source": "ops"}))
    new = api.learn("ops", "Acme pays Net-45", replaces=old["id"])
    ok(api.delete(f"memories/{api.learn('ops', 'A mistake')['id']}"))
    long = api.note("ops", "../Long", "a " * 60_000)
    for word in "bcd":
        api.edit(long, text=f"{word} " * 60_000)
    entry = ENTRY | {"original": "- Deploy late\r\n  or never\r\n"}
    moving = {
        "agent": "ops",
        "path": "/repo/AGENTS.md",
        "fingerprint": "f" * 64,
        "entries": [entry],
    }
    (moved,) = ok(api.post("files/entries", json=moving))["ids"]
    ok(api.patch("guard", json={"mode": "warn"}))
    ok(api.post("corrections", json={"agent": "ops", "wrong": "npm", "right": "pnpm"}))
    ship = {"agent": "ops", "name": "ship", "steps": [{"command": "make ship", "timeout": 9}]}
    digest = ok(api.post("procedures", json=ship))["digest"]
    common = {"at": "2026-01-02T03:04:05Z", "agent": "ops"}
    reports = [
        {"kind": "failure", "key": "a", "words": ["make"], "command": "make", "exit_code": 2}
        | {"output": "No rule"},
        {"kind": "warning", "source": "rule", "name": "git.force-push", "denied": True},
        {"kind": "run", "procedure": "ship", "digest": digest, "machine": "m", "succeeded": False}
        | {"failed_step": 1, "reason": "Exit 2", "seconds": 1.5, "output": "No rule"},
    ]
    numbered = [common | each | {"sequence": n} for n, each in enumerate(reports, 1)]
    ok(api.post("experience/reports", json={"sender": "m", "reports": numbered}))
    ok(api.post("agents/ops/close", json={"title": "Billing work"}))
    return {"old": old["id"], "new": new["id"], "moved": moved}


def comparable(exported):
    """The records, less what an import rightly changes."""
    records, histories = [], {}
    for record in map(json.loads, exported.splitlines()):
        for past in record.pop("history", []):
            if past["event"] != "imported":
                histories.setdefault(record.get("id") or record["memory"], []).append(
                    past | {"by": 0}
                )
        # A session arrives closed, and the import is itself at work in none.
        if record["kind"] == "session":
            record["closed_at"] = record["closed_at"] or record["last_active_at"]
        if record["kind"] not in ("project", "end", "history"):
            records.append(record)
    return records, histories


def test_a_project_comes_back_whole_with_its_ids(team, api, new_team, bring, lived_in):
    team.downgrade()
    exported = api.get("export").content
    team.project.delete()
    other = new_team().owner
    summary = bring(other, exported, agent="ignored")
    assert (summary.format, summary.problems) == ("thyma", [])
    (records, histories), (wanted, wanted_histories) = map(
        comparable, (other.get("export").content, exported)
    )
    assert {record["kind"] for record in wanted} == KINDS
    assert records == wanted
    assert histories == wanted_histories
    assert other.open({"id": lived_in["old"]})["id"] == lived_in["new"]

    again = bring(other, exported)
    assert (again.added, again.restored, again.problems, again.change) == (0, 0, [], None)
    assert comparable(other.get("export").content) == (records, histories)
    assert other.recall("junior", "mistake") == []
    assert other.undo()["skipped"].keys() == {lived_in["moved"]}
    assert other.texts("ops") == [ENTRY["text"]]


def test_pointers_work_in_a_second_project_of_the_same_server(api, new_team, bring, lived_in):
    other = new_team().owner
    assert refusal(other.get(f"memories/{lived_in['old']}"))[0] == 404
    assert bring(other, api.get("export").content).problems == []
    assert other.texts("ops") == api.texts("ops")
    found = other.open({"id": lived_in["old"]})
    assert (found["text"], found["id"] == lived_in["new"]) == ("Acme pays Net-45", False)
    asked = {"ids": [lived_in["moved"]], "fingerprint": "f" * 64}
    assert "late\\r\\n" in other.post("files/pointers", json=asked).text
    assert bring(other, api.get("export").content).added == 0
    assert "Billing work" in other.get("agents/ops/sessions").text


def test_an_export_that_was_cut_short_says_so_and_the_whole_one_completes_it(
    api, new_team, bring, lived_in
):
    exported, other = api.get("export").content, new_team().owner
    cut = exported[: exported.index(b'{"thyma_export":1,"kind":"history"')]
    assert "cut short" in bring(other, cut).problems[0].message
    assert bring(other, exported).problems == []
    assert other.open({"id": lived_in["old"]})["text"] == "Acme pays Net-45"
    lengths = [
        list(map(len, comparable(each.get("export").content)[1].values())) for each in (api, other)
    ]
    assert lengths[0] == lengths[1]


def test_no_file_can_make_memories_replace_each_other(team, api, bring):
    ids = ["thyma-mem-222222222a", "thyma-mem-222222222b"]
    rows = [{"id": each, "agent": "ops", "text": each, "status": "replaced"} for each in ids]
    rows += [{"kind": "replacement", "memory": a, "successor": b} for a, b in (ids, ids[::-1])]
    summary = bring(api, "\n".join(json.dumps({"thyma_export": 1} | row) for row in rows))
    assert [each.line for each in summary.problems] == [4]
    assert Memory.objects.filter(project=team.project, successor=None).count() == 1


def test_the_markdown_folder_is_readable_and_overwrites_nothing(cli, lived_in):
    assert cli.json("export", "--all", "--markdown", "out")["memory_count"] == 10
    facts = (cli.folder / "out/ops/facts.md").read_text()
    assert facts.startswith(f"# Facts of ops\n\n- Acme pays Net-45\n  <!-- {lived_in['new']}")
    assert "Billing work" in (cli.folder / "out/ops/sessions.md").read_text()
    assert len(list((cli.folder / "out/ops/notes").iterdir())) == 3
    assert "(ops/rules.md)" in (cli.folder / "out/README.md").read_text()
    assert "not empty" in cli.fails("export", "--all", "--markdown", "out")


def test_the_markdown_files_come_back_as_what_they_were(api, new_team, bring, tmp_path):
    written = [
        {"type": "episodic", "text": "It broke\n\n- twice\n  ```", "private": True, "pinned": True},
        {"type": "semantic", "text": "Net-30", "tags": ["acme", "to do"]},
        {"type": "semantic", "text": "Net-45", "private": True},
        {"type": "procedural", "when": "late", "then": "wait"},
        {"type": "note", "title": "Runbook", "text": "Intro\n\n- a\n- b", "private": True},
    ]
    bring(api, json.dumps([each | {"date": "2025-03-01"} for each in written]), agent="ops")
    write_folder(map(json.loads, api.get("export").text.splitlines()), tmp_path)
    other = new_team().owner
    for path in tmp_path.glob("ops/**/*.md"):
        bring(other, path.read_bytes(), path.name, agent="ops" if "notes" in path.parts else None)

    def held(client):
        names = ("type", "text", "title", "when", "tags", "private", "pinned", "created_at")
        return sorted([row[name] for name in names] for row in client.export("ops"))

    assert held(other) == held(api)
    assert len(held(api)) == len(written)
