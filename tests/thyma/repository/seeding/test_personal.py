"""`thyma seed --personal`."""

import pytest

from tests.support.clients import NEEDS_PRO

EVERYWHERE = "Answer my questions about refunds briefly."
HERE = "Test refunds against my own sandbox account."
TEAMS = "Refunds are paid in whole cents."


@pytest.fixture(autouse=True)
def files(machine, repo):
    repo.commit({"AGENTS.md": TEAMS})
    repo.write({"../person/.claude/CLAUDE.md": EVERYWHERE, "CLAUDE.local.md": HERE})


def found(client):
    return {memory["text"] for memory in client.recall("ops", "refunds")}


def test_own_files_are_read_only_on_request_and_for_oneself(machine, team, api, second):
    machine("seed")
    machine("seed", "--personal", "--dry-run")
    assert found(api) == {TEAMS}
    assert "~/.claude/CLAUDE.md" in machine("seed", "--personal")
    assert found(api) == {TEAMS, EVERYWHERE, HERE}
    assert found(second) == {EVERYWHERE}
    assert found(team.member("owner")) == {TEAMS}
    machine("undo")
    assert found(api) == {TEAMS}


def test_a_run_follows_edits_and_leaves_other_repositories_alone(machine, repo, api):
    machine("seed", "--personal")
    repo.write({"../person/.claude/CLAUDE.md": EVERYWHERE.replace("briefly", "fully")})
    elsewhere = repo.clone("elsewhere")
    report = machine.json("seed", "--personal", cwd=elsewhere.root)
    assert (len(report["replaced"]), report["removed"]) == (1, [])
    assert found(api) == {EVERYWHERE.replace("briefly", "fully"), HERE}


def test_they_reach_the_tools_that_do_not_load_them(machine):
    machine("seed", "--personal")
    for host, is_served in {"claude-code": False, "codex": True}.items():
        told = str(machine.fire(host, "prompt", prompt=f"{HERE} {EVERYWHERE}"))
        assert (HERE in told, EVERYWHERE in told) == (is_served, is_served)


def test_it_needs_pro(machine, team):
    team.downgrade()
    assert NEEDS_PRO in machine.fails("seed", "--personal")
