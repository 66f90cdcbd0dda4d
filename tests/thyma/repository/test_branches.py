import pytest

from tests.support.clients import ok
from tests.thyma.repository.conftest import RETRIES, source
from thyma.repository.recording import with_checkout
from thyma.repository.refs import read_refs
from thyma.repository.verifying import judge_all

REMOVED = "run_sync has been removed"
MARK = "learned on the unmerged branch `try/async`"


def experiment(repo):
    repo.git("checkout", "-b", "try/async")
    repo.commit({RETRIES: source("run_async")})


def memory_in(repo):
    return with_checkout(repo.root, [{"id": "", "text": REMOVED}])[0]


def state(repo, memory):
    return judge_all(read_refs(repo.root), [memory])[0].verdict.branch


def squash(repo):
    repo.git("merge", "--squash", "try/async")
    repo.commit()


def test_it_is_marked_everywhere_else_until_it_is_merged(repo, api):
    experiment(repo)
    memory = repo.learn(REMOVED)
    assert "learned on" not in repo.briefing(REMOVED)
    repo.git("checkout", "main")
    teammate = repo.clone("--single-branch")
    for served in (
        repo.briefing(REMOVED),
        teammate.briefing(REMOVED),
        teammate.thyma("recall", "ops", REMOVED),
        teammate.thyma("open", memory["id"]),
        api.context("ops", REMOVED)["prompt_block"],
    ):
        assert served.count(MARK) == 1
    squash(repo)
    assert "learned on" not in repo.briefing(REMOVED)
    repo.assert_stale()
    assert "learned on" not in api.context("ops", REMOVED)["prompt_block"]
    repo.thyma("undo")
    assert api.texts("ops") == []


@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("is_committed", [True, False])
def test_each_way_of_merging_is_seen_after_the_branch_is_deleted(repo, way, is_committed):
    repo.git("checkout", "-b", "try/async")
    repo.write({RETRIES: source("run_async")})
    if is_committed:
        repo.commit()
    memory = memory_in(repo)
    repo.commit({RETRIES: source("run_async", 3), "more.py": source("more")})
    repo.git("checkout", "main")
    repo.commit({"src/app.py": source("other")})
    assert state(repo, memory) == "unmerged"
    if way == "rebase":
        repo.git("rebase", "main", "try/async")
        repo.git("checkout", "main")
    if way == "squash":
        squash(repo)
    else:
        repo.git("merge", "--no-edit", "try/async")
    repo.git("branch", "-D", "try/async")
    repo.commit({RETRIES: source("later")})
    assert state(repo, memory) == "merged"


def test_work_after_a_squash_is_not_merged(repo):
    experiment(repo)
    repo.git("checkout", "main")
    squash(repo)
    repo.git("checkout", "try/async")
    repo.commit({RETRIES: source("run_async", 13)})
    memory = memory_in(repo)
    repo.git("checkout", "main")
    assert state(repo, memory) == "unmerged"


def test_only_the_writers_clone_calls_a_branch_abandoned(repo, api):
    experiment(repo)
    memory = repo.learn(REMOVED)
    repo.git("checkout", "main")
    teammate = repo.clone()
    repo.git("branch", "-m", "try/async", "renamed")
    assert state(repo, memory) == "unmerged"
    repo.git("branch", "-D", "renamed")
    teammate.git("fetch", "--prune")
    assert (state(repo, memory), state(teammate, memory)) == ("abandoned", "unmerged")
    assert f"{MARK}, now deleted" in repo.briefing(REMOVED)
    repo.assert_stale()
    teammate.assert_stale()
    assert ok(api.get("checkouts"))["memories"][0]["reported"]["is_abandoned"]
    repo.git("branch", "try/async", memory["checkout"]["commit"])
    repo.assert_stale()
    assert ok(api.get("checkouts"))["memories"][0]["reported"] is None


def test_a_branch_whose_name_is_used_again_is_not_merged_by_that(repo):
    experiment(repo)
    memory = memory_in(repo)
    repo.git("checkout", "-B", "try/async", "main")
    repo.commit({"other.py": source("other")})
    repo.git("checkout", "main")
    repo.git("merge", "try/async")
    assert state(repo, memory) == "unmerged"


def test_a_branch_that_builds_on_it_is_not_told(repo):
    experiment(repo)
    memory = memory_in(repo)
    repo.git("checkout", "-b", "stacked")
    assert state(repo, memory) == "checked_out"


def test_no_branch_is_recorded_where_the_code_is_the_default_branchs(repo):
    repo.git("checkout", "-b", "fresh")
    assert "branch" not in memory_in(repo)["checkout"]
    repo.git("branch", "-m", "main", "stable")
    repo.git("checkout", "stable")
    clone = repo.clone()
    clone.commit({"unpushed.py": ""})
    assert "branch" not in memory_in(clone)["checkout"]
    experiment(clone)
    assert memory_in(clone)["checkout"]["branch"] == "try/async"


def test_a_repeat_never_narrows_a_fact_to_a_branch_but_can_widen_it(repo):
    known = repo.learn("Deploys are on Tuesdays")
    experiment(repo)
    assert "branch" not in repo.learn(known["text"])["checkout"]
    assert "branch" in repo.learn(REMOVED)["checkout"]
    repo.git("checkout", "main")
    assert "branch" not in repo.learn(REMOVED)["checkout"]


def test_an_edit_on_a_branch_is_marked_if_it_changes_the_words(repo):
    memory = repo.learn("run_sync blocks the loop")
    experiment(repo)
    assert "branch" not in repo.cli.json("edit", memory["id"], "--path", "src")["checkout"]
    repo.thyma("edit", memory["id"], REMOVED)
    repo.git("checkout", "main")
    assert MARK in repo.briefing(REMOVED)


def test_the_dashboard_and_a_resumed_session_name_the_branch(repo, web):
    experiment(repo)
    memory = repo.learn(REMOVED)
    repo.thyma("close", "ops", "--title", "Tried async")
    repo.git("checkout", "main")
    assert MARK in repo.thyma("resume", "ops")
    assert "unmerged branch try/async" in web.text(f"/m/{memory['id']}")


@pytest.mark.parametrize("text", ["Caching is in cache.py", "Call warm_cache first"])
def test_a_new_file_is_a_branchs_work_before_it_is_added(repo, text):
    repo.git("checkout", "-b", "try/async")
    repo.write({"cache.py": source("warm_cache")})
    assert "branch" not in memory_in(repo)["checkout"]
    [memory] = with_checkout(repo.root, [{"id": "", "text": text}])
    repo.commit()
    repo.git("checkout", "main")
    assert state(repo, memory) == "unmerged"
    squash(repo)
    assert state(repo, memory) == "merged"
