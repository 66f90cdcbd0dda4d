import json

import pytest

from tests.support.clients import ok, wait_for
from tests.thyma.repository.conftest import FACT, RETRIES, Repository, source, stale
from thyma.offline.by_path import PathIndex, most_specific_first
from thyma.offline.copy import line_of
from thyma.repository.marks import with_marks
from thyma.repository.recording import with_checkout
from thyma.repository.refs import read_refs
from thyma.repository.verifying import judge_all

POLICY = "retry/policy.py"
MOVED = f"cites `{RETRIES}`, now `{POLICY}`"


def memory_in(repo, text=f"{FACT}, by run_sync", **fields):
    return with_checkout(repo.root, [{"id": "", "text": text, **fields}])[0]


def found(repo, memory):
    """What is missing or moved, judged without a server."""
    judged = judge_all(read_refs(repo.root), [memory])
    return [each for j in judged for each in (*j.verdict.missing, *j.verdict.moved.items())]


def test_verify_reports_what_is_gone_or_moved_and_removes_nothing(repo, api):
    moved, gone = repo.learn(), repo.learn("The guide is docs/a.md")
    repo.learn("The entry point is src/app.py")
    repo.assert_stale()
    repo.move(RETRIES, POLICY)
    repo.remove("docs")
    repo.assert_stale(stale(moved, moved={RETRIES: POLICY}), stale(gone, "docs/a.md"))
    assert f"{moved['id']}  {MOVED}" in repo.thyma("verify", exit_code=1)
    assert len(api.texts("ops")) == 3


def test_a_briefing_is_marked_by_the_readers_own_checkout(repo):
    memory = repo.learn(f"{FACT}, by run_sync")
    behind = repo.clone()
    repo.move(RETRIES, POLICY)
    repo.thyma("verify", exit_code=1)
    assert f"{MOVED}] Backoff" in repo.briefing()
    assert MOVED in repo.thyma("open", memory["id"])
    assert MOVED in repo.thyma("recall", "ops", "backoff")
    assert "cites" not in behind.briefing()
    repo.commit({POLICY: source("run_async")})
    assert "cites `run_sync`, which no longer exists" in repo.briefing()


def test_a_briefing_needs_no_time_for_git_after_verify_until_head_changes(repo, monkeypatch):
    monkeypatch.setenv("THYMA_HOME", str(repo.cli.home))
    memory = repo.learn()
    repo.move(RETRIES, POLICY)
    assert with_marks(repo.root, [memory], seconds=0) == [memory]
    repo.thyma("verify", exit_code=1)
    assert with_marks(repo.root, [memory], seconds=0)[0]["marks"] == [MOVED]
    repo.remove(POLICY)
    assert "no longer exists" in with_marks(repo.root, [memory])[0]["marks"][0]


def test_marks_stay_within_the_budget(repo):
    repo.learn(f"{FACT}. " + "It goes on. " * 30)
    budget = len(repo.briefing())
    repo.move(RETRIES, POLICY)
    block = repo.briefing(FACT, "--budget", str(budget))
    assert MOVED in block
    assert len(block) <= budget


def test_several_entries_are_cut_to_make_room_for_marks(repo, api):
    checkout = memory_in(repo, FACT)["checkout"]
    for word in ("Monday", "Tuesday", "Friday"):
        api.learn("ops", f"{FACT}. " + f"We saw it on {word}. " * 5, pinned=True, checkout=checkout)
    budget = len(repo.briefing())
    repo.remove(RETRIES)
    block = repo.briefing(FACT, "--budget", str(budget))
    assert block.count("which no longer exists") == 3
    assert len(block) <= budget


def test_a_path_follows_renames_and_their_revert(repo, api):
    memory = repo.learn()
    for old, new in ((RETRIES, POLICY), (POLICY, "lib/backoff.py"), ("lib/backoff.py", RETRIES)):
        repo.move(old, new)
        repo.thyma("verify", exit_code=int(new != RETRIES))
        followed = api.open(memory)
        assert (followed["paths"], followed["updated_at"]) == ([new], memory["updated_at"])
    assert ok(api.get("checkouts"))["memories"][0]["reported"] is None


def test_a_path_that_the_text_does_not_name_follows_and_is_then_settled(repo, api):
    memory = repo.learn("Never sleep here", "--path", "src/**/*.py", "--path", RETRIES)
    repo.move("src", "lib")
    repo.assert_stale(stale(memory, moved={RETRIES: "lib/retries.py", "src/": "lib/"}))
    assert api.open(memory)["paths"] == ["lib/**/*.py", "lib/retries.py"]
    repo.assert_stale()


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_rename_that_only_this_checkout_has_is_not_reported(repo, api, is_committed):
    memory = repo.learn()
    if is_committed:
        repo.git("checkout", "-b", "topic")
    repo.git("mv", RETRIES, "src/policy.py")
    if is_committed:
        repo.commit()
    repo.assert_stale(stale(memory, moved={RETRIES: "src/policy.py"}))
    assert api.open(memory)["paths"] == [RETRIES]
    assert ok(api.get("checkouts"))["memories"][0]["reported"] is None


def test_a_clone_that_is_behind_does_not_take_a_report_back(repo, api):
    memory = repo.learn()
    behind = repo.clone()
    repo.move(RETRIES, POLICY)
    repo.thyma("verify", exit_code=1)
    behind.git("fetch")
    behind.assert_stale()
    assert api.open(memory)["paths"] == [POLICY]


def test_a_clone_that_is_behind_reports_nothing(repo):
    repo.remove(RETRIES)
    behind = repo.clone()
    repo.commit({RETRIES: source("run_sync")})
    memory = memory_in(repo)
    assert found(behind, memory) == []
    behind.git("fetch")
    assert found(behind, memory) == []
    behind.git("merge", "origin/main")
    behind.remove(RETRIES)
    assert found(behind, memory) == [RETRIES, "run_sync"]


def test_a_sparse_clone_reports_only_what_is_really_gone(repo):
    memory = memory_in(repo, paths=["src/**"])
    sparse = repo.clone("--sparse", "--filter=blob:none")
    assert found(sparse, memory) == []
    repo.move(RETRIES, POLICY)
    sparse.git("pull")
    assert found(sparse, memory) == [(RETRIES, POLICY)]


def test_a_partial_clone_needs_no_old_content(repo):
    memory = memory_in(repo, FACT)
    repo.git("rm", RETRIES)
    repo.commit({POLICY: source("other")})
    assert found(repo.clone("--filter=blob:none"), memory) == [RETRIES]


def test_a_shallow_clone_says_what_it_could_not_check(repo):
    memory = repo.learn()
    repo.remove(RETRIES)
    shallow = repo.clone("--depth=1")
    assert "1 memory could not be checked" in repo.cli.run("verify", cwd=shallow.root).stderr
    shallow.git("fetch", "--unshallow")
    shallow.assert_stale(stale(memory, RETRIES))


def test_another_repository_reports_nothing(repo, tmp_path):
    memory = memory_in(repo)
    other = Repository(tmp_path / "other", repo.cli)
    other.write({RETRIES: source("run_sync") + "# Its own\n"})
    other.git("init")
    other.commit()
    other.remove(RETRIES)
    assert found(other, memory) == []


def test_a_file_that_was_not_committed_yet_is_judged_once_it_was(repo):
    repo.write({"new.py": source("new_thing")})
    memory = memory_in(repo, "new_thing is in new.py")
    teammate = repo.clone()
    assert found(teammate, memory) == []
    repo.commit()
    repo.remove("new.py")
    teammate.git("pull")
    assert found(teammate, memory) == ["new.py", "new_thing"]


def test_a_name_that_moved_or_is_still_used_is_not_reported(repo):
    repo.commit({"src/app.py": "from retries import run_sync\n", "CHANGES.md": "run_sync\n"})
    memory = memory_in(repo, "run_sync blocks")
    repo.commit({RETRIES: "from library import *\n"})
    assert found(repo, memory) == []
    repo.commit({"src/app.py": "", "src/sync.py": source("run_sync")})
    assert found(repo, memory) == []
    repo.write({"src/sync.py": source("run_sync_later")})
    assert found(repo, memory) == ["run_sync"]


def test_a_file_that_a_merge_dropped_is_gone(repo):
    repo.git("checkout", "-b", "topic")
    repo.commit({"new.py": "x = 1\n"})
    memory = memory_in(repo, "See new.py")
    repo.git("checkout", "main")
    repo.git("merge", "--strategy=ours", "--no-ff", "--no-edit", "topic")
    assert found(repo, memory) == ["new.py"]


def test_empty_files_are_not_taken_for_each_other(repo):
    repo.commit({"a/__init__.py": ""})
    memory = memory_in(repo, "Keep a/__init__.py empty")
    repo.git("rm", "a/__init__.py")
    repo.commit({"b/py.typed": ""})
    assert found(repo, memory) == ["a/__init__.py"]


def test_a_memory_stays_stale_through_a_repeat_or_a_small_edit_until_it_is_kept(repo, api):
    memory = repo.learn()
    repo.remove(RETRIES)
    repo.learn()
    repo.thyma("edit", memory["id"], f"{FACT}.")
    repo.assert_stale(stale(memory, RETRIES))
    kept = repo.cli.json("verify", "--keep", memory["id"])
    repo.assert_stale()
    assert "neither stale" in repo.cli.fails("verify", "--keep", memory["id"])
    api.undo(change=kept["change"])
    repo.assert_stale(stale(memory, RETRIES))


def test_an_edit_that_gives_the_new_folder_settles_it(repo):
    memory = repo.learn(f"Backoff is in {repo.root}/{RETRIES}")
    repo.move(RETRIES, "lib/retries.py")
    for _ in range(2):
        repo.assert_stale(stale(memory, moved={RETRIES: "lib/retries.py"}))
    edited = repo.cli.json("edit", memory["id"], "Backoff is in lib/retries.py")
    assert edited["paths"] == edited["checkout"]["files"] == ["lib/retries.py"]
    repo.assert_stale()


def test_a_token_that_only_reads_can_verify(repo, team, api):
    memory = repo.learn()
    repo.move(RETRIES, POLICY)
    repo.cli.environment["THYMA_TOKEN"] = team.narrowed(read_only=True).token
    repo.assert_stale(stale(memory, moved={RETRIES: POLICY}))
    assert api.open(memory)["paths"] == [RETRIES]


def test_an_agents_token_changes_no_other_agents_memory(repo, team, api):
    memory = repo.learn()
    repo.move(RETRIES, POLICY)
    repo.thyma("verify", exit_code=1, THYMA_TOKEN=team.narrowed(agent="other").token)
    assert api.open(memory)["paths"] == [RETRIES]


def test_the_daemon_verifies_when_head_changes_and_hooks_mark_offline_too(laptop, gate, api):
    repo = Repository(laptop.folder, laptop)
    repo.git("init", "--initial-branch=main")
    repo.commit({RETRIES: source("run_sync")})
    laptop("install", "claude-code", "--user")
    memory = repo.learn(FACT, "--pin")
    repo.learn("Deploys are on Friday")
    assert "cites" not in laptop.told("session-start")
    repo.move(RETRIES, POLICY)
    wait_for(lambda: api.open(memory)["paths"] == [POLICY])
    laptop.session = "second"
    assert MOVED in laptop.told("session-start")
    wait_for(lambda: laptop.files_containing(f'"paths": ["{POLICY}"]'))
    gate.close()
    laptop.session = "third"
    assert MOVED in laptop.told("session-start")
    assert MOVED in json.loads(laptop("context", "ops", FACT))["prompt_block"]
    repo.assert_stale(stale(memory, moved={RETRIES: POLICY}))
    assert "Checked 1 memory that" in repo.thyma("verify", exit_code=1)


def test_a_checkout_from_before_a_rename_still_gets_the_memory_at_its_file(repo, api):
    memory = repo.learn("Keep the jitter", "--path", RETRIES)
    behind = repo.clone()
    repo.move(RETRIES, POLICY)
    repo.thyma("verify", exit_code=1)
    followed = api.open(memory)
    assert followed["paths"] == [POLICY]
    assert "Keep the jitter" in behind.thyma("context", "ops", "--file", RETRIES)
    assert most_specific_first([PathIndex([line_of(followed)])], [RETRIES])
    repo.thyma("edit", memory["id"], "--path", "")
    assert "Keep the jitter" not in behind.thyma("context", "ops", "--file", RETRIES)
