"""`thyma seed`, run again and again as files, branches and memories change."""

import json
import re
import shlex

import pytest

from tests.support.clients import NEEDS_PRO, ok
from tests.support.terminal import on_a_terminal
from thyma.install.installer import SKILLS

NEVER = "Never add a column without a default value."
ALWAYS = "Always add a column without a default value."
CENTS = "Amounts are stored in whole cents."
LINT = "Run the linter before each commit."
AGENT = "work-repo"


def rules(*texts, heading="Rules"):
    return {"AGENTS.md": f"# {heading}\n\n" + "".join(f"- {text}\n" for text in texts)}


@pytest.fixture
def seed(machine, repo):
    return lambda *options, at=repo: machine.json("seed", *options, cwd=at.root)


@pytest.fixture
def stored(api):
    return lambda: {memory["text"]: memory for memory in api.export(AGENT)}


def test_a_run_is_one_change_and_a_dry_run_is_none(machine, repo, api, seed, stored):
    repo.commit({"db/pool.py": "", "db/AGENTS.md": "Size the pool in `pool.py`."} | rules(CENTS))
    assert "Would add: 2" in machine("seed", "--dry-run")
    assert ok(api.get("changes"))["changes"] == ok(api.get("seed"))["repositories"] == []
    first = seed()
    pool = stored()["Size the pool in `pool.py`."]
    assert (pool["paths"], pool["source"]) == (["db/**", "db/pool.py"], "seed")
    assert pool["checkout"]["files"] == ["db/pool.py"]
    assert "seeded from: db/AGENTS.md" in machine("open", pool["id"])
    assert (seed()["change"], seed()["unchanged"]) == (None, 2)
    machine("undo", first["change"])
    assert stored() == {}
    seed()
    assert stored()[pool["text"]]["id"] == pool["id"]


def test_a_second_run_follows_edits_and_undo_takes_them_back(machine, repo, api, seed, stored):
    repo.commit(rules(NEVER, CENTS, LINT))
    seed()
    for memory in stored().values():
        api.edit(memory, cues=["alter the orders table"])
    before = stored()
    repo.write(rules("Logs go to standard error.", CENTS, ALWAYS))
    assert "Moved to the trash: 1" in machine("seed")
    after = stored()
    assert set(after) == {"Logs go to standard error.", CENTS, ALWAYS}
    assert after[CENTS] == before[CENTS]
    assert api.open(before[NEVER])["id"] == after[ALWAYS]["id"]
    assert after[ALWAYS]["cues"] == ["alter the orders table"]
    assert api.open(before[LINT])["status"] == "trashed"
    machine("undo")
    assert set(stored()) == set(before)
    seed()
    assert set(stored()) == set(after)
    repo.write(rules(NEVER, CENTS, LINT))
    seed()
    assert set(stored()) == set(before)


def test_a_rule_keeps_its_id_under_another_heading_or_in_another_file(repo, seed, stored):
    repo.commit(rules(CENTS))
    seed()
    before = stored()[CENTS]
    repo.commit({"AGENTS.md": "", ".cursor/rules/a.mdc": f"---\nglobs: *.sql\n---\n# DB\n{CENTS}"})
    assert len(seed()["moved"]) == 1
    after = stored()[CENTS]
    assert (after["id"], after["title"], after["paths"]) == (
        before["id"],
        "DB (in *.sql)",
        ["*.sql"],
    )


def test_what_was_done_in_thyma_is_not_overruled(machine, repo, api, seed, stored):
    repo.commit(rules(NEVER, CENTS, LINT))
    seed()
    memories = stored()
    api.edit(memories[NEVER], text="Add columns in two deploys.")
    machine("delete", memories[CENTS]["id"])
    machine("purge", memories[LINT]["id"], "--yes")
    assert len(seed()["left_out"]) == 2
    repo.commit(rules(CENTS, LINT))
    assert len(seed()["kept"]) == 1
    assert list(stored()) == ["Add columns in two deploys."]
    seed("--restore")
    assert len(stored()) == 3


@pytest.mark.parametrize("options", [[], ["--depth=1"]])
def test_a_checkout_that_is_behind_changes_nothing(machine, repo, seed, stored, options):
    repo.commit({})
    repo.commit(rules(NEVER))
    teammate = repo.clone("theirs", *options)
    repo.commit(rules(ALWAYS, CENTS))
    seed()
    assert "Pull or merge it first" in machine("seed", cwd=teammate.root)
    teammate.git("fetch")
    teammate.commit({"own.py": ""})
    assert seed(at=teammate)["behind"]
    assert set(stored()) == {ALWAYS, CENTS}
    teammate.git("pull", "--rebase")
    teammate.commit(rules(ALWAYS))
    seed(at=teammate)
    assert set(stored()) == {ALWAYS}
    assert seed()["behind"]
    seed("--force")
    assert set(stored()) == {ALWAYS, CENTS}


def test_an_amended_commit_is_not_behind_itself(repo, seed, stored):
    repo.commit(rules(NEVER))
    seed()
    repo.commit(rules(NEVER, CENTS))
    seed()
    repo.write(rules(ALWAYS))
    repo.git("commit", "-a", "--amend", "--no-edit")
    seed()
    assert set(stored()) == {ALWAYS}


def test_a_branch_only_adds_until_it_is_merged(repo, seed, stored):
    repo.commit(rules(NEVER, LINT))
    seed()
    repo.git("switch", "-c", "experiment")
    repo.commit(rules(ALWAYS, CENTS))
    assert len(seed()["waiting"]) == 2
    branches = {text: memory["checkout"].get("branch") for text, memory in stored().items()}
    assert branches == {NEVER: None, LINT: None, CENTS: "experiment"}
    repo.git("switch", "main")
    assert seed()["change"] is None
    repo.git("merge", "experiment")
    seed()
    assert set(stored()) == {ALWAYS, CENTS}
    assert "branch" not in stored()[CENTS]["checkout"]


def test_a_branch_follows_what_the_default_branch_changed(repo, seed, stored):
    repo.commit(rules(NEVER))
    seed()
    repo.commit(rules(ALWAYS))
    repo.git("switch", "-c", "feature")
    repo.commit({"code.py": ""})
    seed()
    assert "branch" not in stored()[ALWAYS]["checkout"]
    assert NEVER not in stored()


def test_a_file_that_cannot_be_read_keeps_its_notes(repo, seed, stored):
    repo.commit(rules(NEVER) | {"db/AGENTS.md": CENTS, "CLAUDE.md": LINT})
    seed()
    repo.git("sparse-checkout", "set", "api")
    repo.write({"AGENTS.md": "<<<<<<< ours\na b\n=======\nc d\n>>>>>>> theirs\n"})
    repo.write({"CLAUDE.md": b"\x89PNG\0\0\0\x01\xff"})
    report = seed()
    assert (report["change"], len(report["warnings"]), len(stored())) == (None, 3, 3)


def test_two_repositories_of_one_project_leave_each_other_alone(repo, api, seed, stored):
    other = repo.clone("mobile")
    other.git("remote", "remove", "origin")
    other.commit(rules(LINT))
    repo.commit(rules(CENTS))
    seed()
    seed(at=other)
    assert (list(stored()), api.texts("mobile-repo")) == ([CENTS], [LINT])


def test_what_tidy_moves_is_not_served_twice(machine, repo, api, seed, stored):
    long = "Before merging scheduler changes, run the race detector. " + "It finds deadlocks. " * 20
    repo.commit({"db/AGENTS.md": f"# Rules\n\n- {long.strip()}\n- {CENTS}\n"})
    seed()
    machine("tidy", "db/AGENTS.md", "--agent", "ops")
    assert len(seed()["tidied"]) == 1
    assert list(stored()) == [CENTS]
    assert api.export("ops")[0]["paths"] == ["db/**"]


def test_an_exported_project_goes_on_following_the_files(machine, repo, api, new_team, seed):
    repo.commit(rules(NEVER, CENTS))
    seed()
    (export := repo.root.parent / "all.jsonl").write_text(
        "\n".join(map(json.dumps, api.export(AGENT)))
    )
    other = new_team()
    there = {"THYMA_TOKEN": other.owner.token, "THYMA_PROJECT": other.project.public_id}
    machine("import", str(export), **there)
    repo.commit(rules(ALWAYS, CENTS))
    machine("seed", **there)
    assert set(other.owner.texts(AGENT)) == {ALWAYS, CENTS}


def test_seeding_needs_pro_and_the_digest_needs_no_server(machine, repo, team, dead_port):
    repo.commit(rules(CENTS), "Fix rounding\n\nTotals were off because floats cannot hold 0.1.")
    team.downgrade()
    assert NEEDS_PRO in machine.fails("seed")
    assert "floats cannot" in machine("seed", "--digest", THYMA_URL=f"http://127.0.0.1:{dead_port}")


def test_install_offers_it_until_it_has_run(laptop, repo, stored):
    repo.commit(rules(CENTS))
    assert "run `thyma seed`" in laptop("install", "codex", "--allow")
    assert (repo.root / ".agents/skills/thyma/seeding.md").exists()
    assert "Added: 1" in on_a_terminal(laptop, "install", "codex", typed="y\n")
    assert list(stored()) == [CENTS]
    assert "thyma seed" not in laptop("install", "codex")


def test_every_command_in_the_skills_page_works(machine, repo, api):
    repo.commit(rules(CENTS))
    page = (SKILLS / "thyma/seeding.md").read_text()
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        machine(*shlex.split(line.replace("AGENT", "ops"))[1:])
    assert (len(api.export(AGENT)), len(api.export("ops"))) == (1, 2)
