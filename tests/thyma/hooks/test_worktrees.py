import json
import subprocess

import pytest

from tests.support.clients import ok


def git(machine, *words):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    command = ["git", *identity, *map(str, words)]
    subprocess.run(command, cwd=machine.folder, env=machine.environment, check=True)


@pytest.fixture
def repository(alone):
    git(alone, "init", "-q")
    git(alone, "commit", "-q", "--allow-empty", "-m", "Start")
    return alone


def add_worktree(machine, name):
    git(machine, "worktree", "add", "-q", folder := machine.folder / ".claude/worktrees" / name)
    return folder


def started_as(machine, folder, session):
    told = machine.told("session-start", cwd=str(folder), session_id=session)
    return told.partition("its agent `")[2].partition("`")[0]


def agents(api):
    return {agent["name"] for agent in ok(api.get("agents"))["agents"]}


def test_an_agent_keeps_its_name_and_session_in_a_new_worktree(repository, api):
    repository("install", "claude-code")
    name = started_as(repository, repository.folder, "first")
    api.learn(name, "My sandbox is called heron", private=True)
    sloth = add_worktree(repository, "sleepy-sloth")
    assert name.endswith("-work")
    assert started_as(repository, sloth, "second") == name

    told = repository.told(
        "prompt", prompt="what is my sandbox called", cwd=str(sloth), session_id="first"
    )
    assert "heron" in told
    assert "its agent" not in told
    inside = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "first"}
    for folder in (repository.folder, sloth):
        repository("learn", name, f"Saved in {folder.name}", cwd=folder, **inside)
    assert len({each["session"] for each in api.export(name)[1:]}) == 1
    assert agents(api) == {name}


def test_a_name_is_for_the_repository_unless_it_is_given_in_a_worktree(repository):
    repository("install", "claude-code", "--agent", "billing")
    review, sloth = (add_worktree(repository, name) for name in ("review", "sloth"))
    repository("install", "claude-code", "--agent", "reviewer", cwd=review)
    assert started_as(repository, review, "first") == "reviewer"
    assert started_as(repository, sloth, "second") == "billing"
    assert started_as(repository, repository.folder, "third") == "billing"
    inside = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "first"}
    assert "its agent" not in repository.told(
        "prompt", prompt="go on", cwd=str(sloth), session_id="first"
    )
    assert "reviewer" in repository("whoami", cwd=sloth, **inside)


def test_a_worktrees_existing_agent_keeps_its_name_until_it_is_merged(repository, api):
    repository("install", "claude-code")
    name = started_as(repository, repository.folder, "first")
    stray = name.removesuffix("work") + "hotfix"
    api.learn(stray, "My sandbox is called heron", private=True)
    hotfix = add_worktree(repository, "hotfix")
    assert started_as(repository, hotfix, "second") == stray
    assert started_as(repository, repository.folder, "third") == name
    repository("agents", "--merge", stray, name)
    assert started_as(repository, hotfix, "fourth") == name
    assert agents(api) == {name}


def warnings_about(machine, name, folder=None):
    checks = json.loads(machine("doctor", "--json", cwd=folder))["checks"]
    return [check["fix"] for check in checks if check["name"] == name and check["status"] != "ok"]


def test_ignored_files_are_noticed_and_the_offers_work(repository):
    (repository.folder / ".gitignore").write_text(".claude/\n.codex/\n")
    assert "Commit these files" in repository("install", "gemini")
    said = repository("install", "claude-code", "codex")
    assert "Commit these files" not in said
    assert "`thyma install claude-code codex --user`" in said
    assert warnings_about(repository, "git") == ["thyma install claude-code codex --user"]
    assert said.count(".claude/skills/thyma/") == 2
    sloth = add_worktree(repository, "sloth")
    assert warnings_about(repository, "claude-code", sloth) == ["thyma install claude-code --user"]

    repository("install", "claude-code", "--user")
    assert started_as(repository, sloth, "first").endswith("-work")
    assert warnings_about(repository, "git") == ["thyma install codex --user"]
    git(repository, "add", "-f", *said.partition("`git add -f ")[2].partition("`")[0].split())
    assert warnings_about(repository, "git") == []
