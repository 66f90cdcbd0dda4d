"""What the server does for a memory that a file points at."""

import subprocess

import pytest

from tests.support.clients import ok, refusal
from tests.support.storage import tables_containing
from tests.support.terminal import on_a_terminal
from tests.thyma.files.support import FILLER, RACE_RULE, check
from thyma.files.rewriting import tidy_file, untidy_file

KEPT = {"pointed at by a memory file": 1}


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("wipe", {}),
        ("wipe-type", {"type": "note"}),
        ("forget", {"query": "scheduler"}),
        ("prune", {"type": "note", "older_than": "0d"}),
    ],
)
def test_no_clear_out_breaks_a_pointer(moved, rules, remote, api, action, body):
    other = api.note("ops", "Scheduler", "The scheduler is slow")
    reply = ok(api.post(f"agents/ops/{action}", json=body))
    assert (reply["ids"], reply["kept"]) == ([other["id"]], KEPT)
    untidy_file(rules, remote)
    assert ok(api.post(f"agents/ops/{action}", json=body))["ids"] == [moved["id"]]


def test_undo_leaves_a_memory_until_its_text_is_back(moved, rules, remote, api):
    assert "thyma untidy" in api.undo()["skipped"][moved["id"]]
    untidy_file(rules, remote)
    assert api.undo()["ids"] == [moved["id"]]


def test_a_successor_is_protected_too_but_its_replacement_can_be_undone(moved, api):
    better = api.learn("web", "Run the race detector", replaces=moved["id"])
    assert ok(api.post("agents/web/wipe", json={}))["kept"] == KEPT
    assert refusal(api.delete(f"memories/{better['id']}")) == (409, "pointed_at")
    assert api.undo(change=better["change"])["skipped"] == {}
    assert api.open(moved)["text"] == RACE_RULE


def test_a_pointer_written_by_hand_counts_while_its_file_reports_it(rules, remote, api):
    fact = api.learn("web", "Deploys are on Monday")
    check(remote, rules, f"- Deploys → {fact['id']}\n")
    assert refusal(api.delete(f"memories/{fact['id']}")) == (409, "pointed_at")
    check(remote, rules, "- No pointer\n")
    assert ok(api.delete(f"memories/{fact['id']}"))["count"] == 1


def test_a_tracked_files_pointer_may_live_on_another_branch(rules, remote, api):
    subprocess.run(["git", "add", "AGENTS.md"], cwd=rules.parent, check=True)
    tidy_file(rules, remote)
    check(remote, rules, "- Another branch\n")
    assert ok(api.post("agents/ops/wipe", json={}))["kept"] == KEPT


def test_on_a_terminal_delete_asks_first(moved, cli, api):
    assert "would dangle" in on_a_terminal(cli, "delete", moved["id"], typed="n\n")
    assert api.open(moved)["status"] == "live"
    on_a_terminal(cli, "delete", moved["id"], typed="y\n")
    assert api.open(moved)["status"] == "trashed"


def test_purge_erases_the_original_and_what_reports_quote(tmp_path, remote, api):
    rule = RACE_RULE.replace("scheduler changes", "quillonward changes")
    (tmp_path / "CLAUDE.md").write_bytes(rule.replace("\n", "\r\n").encode())
    (memory_id,) = tidy_file(tmp_path / "CLAUDE.md", remote).ids
    check(remote, tmp_path / "MEMORY.md", "- A fact\n" * 200 + rule)
    assert {"memories_movedentry", "agents_memoryfile"} < set(tables_containing("quillonward"))
    assert ok(api.post(f"memories/{memory_id}/purge", json={}))["files"] == ["CLAUDE.md"]
    assert tables_containing("quillonward") == []


def test_the_server_knows_each_files_health_as_it_stands_now(moved, rules, remote, api, team):
    check(remote, rules.with_name("MEMORY.md"), "- A fact\n" * 200 + "- Lost\n")
    agents_md, memory_md = ok(api.get("files", params={"agent": "ops"}))["files"]
    assert (agents_md["worktree"], agents_md["dangling"]) == (str(rules.parent), [])
    assert (memory_md["fullness"], memory_md["unloaded"][0]["excerpt"]) == (1.005, "- Lost")

    ok(api.delete(f"memories/{moved['id']}", params={"force": True}))
    dangling = ok(team.narrowed(agent="ops").get("files"))["files"][0]["dangling"]
    assert dangling == [{"id": moved["id"], "line": 6, "is_trashed": True, "target": moved["id"]}]
    assert ok(team.narrowed(agent="other").get("files"))["files"] == []


def test_a_pointer_shows_nothing_that_its_reader_could_not_open(moved, api, team, new_team):
    body = {"ids": [moved["id"]], "fingerprint": "0" * 64}
    other = team.narrowed(agent="other")
    assert ok(other.post("files/pointers", json=body))["targets"][moved["id"]]["text"] == RACE_RULE
    assert ok(new_team().owner.post("files/pointers", json=body))["targets"] == {}
    api.edit(moved, private=True)
    assert ok(other.post("files/pointers", json=body))["targets"] == {}


def test_context_does_not_repeat_a_title_that_the_trigger_holds(rules, remote, api):
    rules.write_text(f"- **Queue limits**: {FILLER}, and {FILLER}.\n")
    tidy_file(rules, remote)
    block = api.context("web", "raise the queue limits")["prompt_block"]
    assert "] When working on queue limits: **Queue limits**: the queue" in block


def test_a_rule_is_said_once_where_its_first_words_are_its_title(moved, api, cli):
    assert "note  ops  just now  - Before merging" in cli(
        "recall", "web", "merge scheduler changes"
    )
    block = api.context("web", "merge the scheduler changes")["prompt_block"]
    assert block.count("Before merging scheduler changes") == 1


def test_untidy_quotes_words_that_were_added_to_a_pointer_by_hand(moved, rules, remote):
    rules.write_text(rules.read_text() + "\n- A new rule\n")
    assert untidy_file(rules, remote, dry_run=True).warnings == []
    rules.write_text(rules.read_text().replace("changes →", "changes, ping Bob →"))
    (warning,) = untidy_file(rules, remote).warnings
    assert '"Before merging scheduler changes, ping Bob"' in warning
    assert f"- Before merging scheduler changes, ping Bob\n{RACE_RULE}\n" in rules.read_text()


def test_untidy_takes_back_a_pointer_and_a_hint_that_a_formatter_wrapped(rules, remote):
    original = rules.read_text()
    tidy_file(rules, remote)
    wrapped = rules.read_text().replace("scheduler changes → ", "scheduler\n  changes →\n  ")
    rules.write_text(wrapped.replace("rule: `thyma", "rule:\n> `thyma"))
    assert untidy_file(rules, remote).warnings == []
    assert rules.read_text() == original


def test_a_topic_file_that_changed_after_it_was_copied_is_named_then_followed(cli, api):
    (cli.folder / "MEMORY.md").write_text(f"- [Queue limits](queue.md) — {FILLER}\n")
    topic = cli.folder / "queue.md"
    topic.write_text("The limit is 400.\n")
    cli("tidy", "MEMORY.md", "--agent", "ops")
    assert cli.run("tidy", "MEMORY.md", "--check").stderr == ""
    topic.write_text(topic.read_text().replace("400", "500"))
    assert "queue.md differs from its copy" in cli.run("tidy", "MEMORY.md", "--check").stderr

    def copy_after_tidy(limit):
        topic.write_text(f"The limit is {limit}.\n")
        cli("tidy", "MEMORY.md", "--agent", "ops")
        (note,) = api.export("ops")
        return note

    assert copy_after_tidy(500)["text"].endswith("is 500.")
    behind = copy_after_tidy(400)
    assert behind["text"].endswith("is 500.")
    api.edit(behind, text=behind["text"].replace("500", "550"))
    assert copy_after_tidy(600)["text"].endswith("is 550.")
