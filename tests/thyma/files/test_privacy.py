import re
from pathlib import Path

import pytest

from tests.support.clients import ok
from tests.support.git import git
from tests.support.storage import tables_containing
from tests.thyma.files.support import FILLER, RACE_RULE, check
from thyma.files.privacy import is_personal
from thyma.files.rewriting import tidy_file, untidy_file

TASK = "merge my scheduler change"


def write(path, text=RACE_RULE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    return Path.home()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shop/AGENTS.md", False),
        ("shop/docs/rules.md", False),
        ("shop/tracked.local.md", False),
        ("shop/linked.local.md", False),
        (".codex/worktrees/shop/AGENTS.md", False),
        ("initialised/AGENTS.md", False),
        ("shop/CLAUDE.local.md", True),
        ("shop/AGENTS.override.md", True),
        ("shop/.claude/agent-memory-local/reviewer/MEMORY.md", True),
        ("shop/ignored/AGENTS.md", True),
        ("shop/docs/imported.md", True),
        ("shop/GEMINI.md", True),
        (".claude/CLAUDE.md", True),
        ("dotfiles/claude.md", True),
        (".claude/projects/shop/memory/MEMORY.md", True),
        ("notes/AGENTS.md", True),
    ],
)
def test_whose_a_file_is(home, name, expected):
    shop, dotfiles = home / "shop", home / "dotfiles"
    for file in (shop / "tracked.local.md", dotfiles / "claude.md", dotfiles / "gemini.md"):
        git(write(file).parent, "init")
        git(file.parent, "add", ".")
    git(write(home / ".codex/worktrees/shop/AGENTS.md").parent, "init")
    write(shop / ".gitignore", "ignored/\n")
    write(shop / "CLAUDE.local.md", "See @docs/imported.md.\n")
    write(home / "initialised/.thyma/project.toml", "")
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").symlink_to(dotfiles / "claude.md")
    (shop / "GEMINI.md").symlink_to(dotfiles / "gemini.md")
    (shop / "linked.local.md").symlink_to("tracked.local.md")
    path = home / name
    assert is_personal(path if path.exists() else write(path)) is expected


def test_a_bare_tidy_keeps_a_personal_file_private_and_its_pointer_opens(repo, cli, team):
    mine = write(repo / "CLAUDE.local.md")
    assert "what moves is personal" in cli("tidy", "--agent", "ops")
    (memory_id,) = re.findall(r"thyma-mem-\w+", mine.read_text())
    assert not (repo / ".thyma").exists()

    my_tools, teammate = team.narrowed(with_personal=True), team.member("owner")
    assert RACE_RULE in cli("open", memory_id, THYMA_TOKEN=my_tools.token, THYMA_AGENT="second")
    assert my_tools.context("ops", TASK)["memory_ids"] == [memory_id]
    assert len(ok(my_tools.get("files"))["files"]) == 1
    cli("untidy")
    assert mine.read_text() == RACE_RULE
    assert teammate.context("ops", TASK)["memory_ids"] == []
    assert teammate.get(f"memories/{memory_id}").status_code == 404
    assert ok(team.member().get("files"))["files"] == []


def test_the_same_rule_in_both_kinds_of_file_gets_two_notes(rules, remote, api):
    mine = write(rules.with_name("CLAUDE.local.md"))
    (private,), (shared,) = tidy_file(mine, remote).ids, tidy_file(rules, remote).ids
    assert [api.open({"id": each})["personal"] for each in (private, shared)] == [True, False]
    untidy_file(mine, remote)
    assert tidy_file(mine, remote).ids == [private]


def test_a_teams_file_gives_away_nothing_of_a_personal_one(repo, remote):
    write(repo / ".gitignore", "mine.md\n")
    write(repo / "mine.md", "The heron is my own project.\n")
    assert tidy_file(
        write(repo / "MEMORY.md", f"- **Birds**: [Mine](mine.md), {FILLER}"), remote
    ).ids
    write(repo / "api/AGENTS.override.md", "- The heron is lost past the cut.\n")
    check(remote, repo / "AGENTS.md", f"- {'r' * 1021}\n" * 32)
    assert tables_containing("heron") == []


def test_what_was_published_is_withdrawn_once_the_file_proves_personal(rules, remote, api, team):
    rules.write_text(f"{RACE_RULE}\n{RACE_RULE.replace('scheduler', 'billing')}\n")
    also_the_teams, withdrawn = ({"id": each} for each in tidy_file(rules, remote).ids)
    tidy_file(write(rules.with_name("CLAUDE.md")), remote)
    write(rules.with_name(".gitignore"), "AGENTS.md\n")
    team.downgrade()
    check(remote, rules, rules.read_text())
    assert (api.open(also_the_teams)["private"], api.open(withdrawn)["private"]) == (False, True)

    team.upgrade()
    api.edit(withdrawn, private=False)
    check(remote, rules, rules.read_text())
    assert not api.open(withdrawn)["private"]
