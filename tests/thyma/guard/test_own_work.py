"""A session may discard what it made. Only the set-up commands are run, in a throwaway folder."""

import subprocess
import time

import pytest

from tests.support.checkout import git, make_checkout, write


@pytest.fixture
def shop(machine):
    return make_checkout(machine.folder)


def run(machine, command):
    assert is_allowed(machine, command)
    subprocess.run(["sh", "-c", command], cwd=machine.folder, env=machine.environment, check=True)
    machine.fire("claude-code", "after-tool", command=command)


def edit(machine, name):
    machine.fire("claude-code", "at-file", wrote=machine.folder / name)
    write(machine.folder, name, "the agent's")
    machine.fire("claude-code", "after-tool", wrote=machine.folder / name)


def user_writes(shop, name):
    time.sleep(0.05)
    write(shop, name, "by hand")
    time.sleep(0.05)


def is_allowed(machine, command, **fields):
    # On a busy machine, git may miss the guard's deadline.
    for _ in range(5):
        output = machine.fire("claude-code", "before-command", command=command, **fields)
        if "no time to check" not in str(output):
            break
    return "permissionDecision" not in output.get("hookSpecificOutput", {})


def test_its_scratch_folder_may_go_but_not_for_another_session(machine, shop):
    (shop / "fill.sh").write_text("echo 1 > scratch/runs/result.txt")
    run(machine, "mkdir -p scratch/runs ~/trial --mode=0755")
    run(machine, "sh fill.sh && git stash list")
    edit(machine, "scratch/notes.md")
    machine.fire("claude-code", "prompt", prompt="clean up")
    assert is_allowed(machine, "rm -rf scratch ~/trial")
    assert is_allowed(machine, "git clean -fd scratch")
    assert not is_allowed(machine, "rm -rf scratch", session_id="another")
    assert not is_allowed(machine, "git clean -fd")


def test_the_users_file_in_its_folder_is_kept_even_after_the_agent_rewrites_it(machine, shop):
    run(machine, "mkdir one two")
    user_writes(shop, "one/notes.md two/notes.md")
    assert not is_allowed(machine, "rm -rf one")
    edit(machine, "one/notes.md")
    assert not is_allowed(machine, "rm -rf one")
    machine.fire("claude-code", "prompt", prompt="format it")
    run(machine, "sed -i s/by/By/ two/*")
    assert not is_allowed(machine, "rm -rf two")


@pytest.mark.parametrize(
    "commands",
    [
        ["mv docs kept"],
        ["mkdir kept", "sed -i s/the/The/ new.py", "mv new.py kept"],
        ["mkdir kept", "sh tidy.sh"],
        ["mkdir kept && sh tidy.sh"],
        ["mkdir kept && cp new.py kept && rm new.py"],
    ],
)
def test_what_it_moved_is_not_its_own(machine, shop, commands):
    (shop / "tidy.sh").write_text("mv new.py kept")
    time.sleep(0.05)
    for command in commands:
        run(machine, command)
    assert not is_allowed(machine, "rm -rf kept")


def test_a_move_that_has_yet_to_run_suspends_the_proof(machine, shop):
    assert is_allowed(machine, "mv new.py lib")
    assert not is_allowed(machine, "rm -rf lib")
    machine.fire("claude-code", "after-tool", command="mv new.py lib", error="Exit code 1")
    assert is_allowed(machine, "rm -rf lib")


def test_it_may_undo_its_own_edits_but_not_the_users(machine, shop):
    for name in ("lib/a.py", "lib/a.py", "lib/deep/b.py", "src/edited.py", "probe_1.py"):
        edit(machine, name)
    run(machine, "sed -i s/committed/changed/ tool.py && echo 1 > probe_2.py")
    user_writes(shop, "lib/deep/b.py")
    assert is_allowed(machine, "git checkout lib/a.py && git restore tool.py && rm probe_*.py")
    assert not is_allowed(machine, "git checkout lib/deep/b.py")
    assert not is_allowed(machine, "git checkout src/edited.py")
    edit(machine, "lib/deep/b.py")
    assert not is_allowed(machine, "git checkout lib/deep/b.py")


def test_appending_is_an_edit_like_any_other(machine, shop):
    run(machine, "echo 1 >> tool.py && echo 1 >> probe.py && echo 1 >> src/edited.py")
    assert is_allowed(machine, "git checkout tool.py && rm probe.py")
    assert not is_allowed(machine, "git checkout src/edited.py")


def test_a_file_that_it_only_read_is_not_its_own(machine, shop):
    command = "sed -n 1,80p lib/a.py && make test"
    assert is_allowed(machine, command)
    user_writes(shop, "lib/a.py")
    machine.fire("claude-code", "after-tool", command=command)
    assert not is_allowed(machine, "git checkout lib/a.py")


def test_a_clean_after_new_ignore_rules_has_no_proof(machine, shop):
    edit(machine, "mixed/m.py")
    edit(machine, "mixed/probe.py")
    assert is_allowed(machine, "git checkout mixed && git clean -fd mixed")
    assert not is_allowed(machine, "rm .gitignore && git clean -fd mixed")
    assert not is_allowed(machine, "git checkout mixed; echo '!*' >>.gitignore; git clean -f mixed")
    run(machine, "echo '/docs/new.md' >> .gitignore && sed -i /dist/d .gitignore")
    edit(machine, "docs/probe.py")
    assert is_allowed(machine, "git clean -fd docs")
    assert not is_allowed(machine, "git checkout '.git*' && git clean -fd docs")


def test_a_commit_starts_its_edits_afresh(machine, shop):
    edit(machine, "lib/a.py")
    git(shop, "commit", "-qam", "Keep")
    run(machine, "sed -i s/the/The/ lib/a.py")
    assert is_allowed(machine, "git checkout lib/a.py")


def test_the_record_holds_no_word_of_a_command(machine, shop):
    assert is_allowed(machine, "login tangerine-4417")
    assert machine.files_containing("tangerine-4417") == []
