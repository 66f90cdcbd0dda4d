"""Personal memories as a coding tool meets them: through hooks, `tidy` and the local copy."""

import re

import pytest

from tests.support.clients import ok, wait_for
from tests.thyma.files.support import RACE_RULE
from thyma.guard.corrections.prompts import read_prompt

TASK = "merge the scheduler changes"


@pytest.mark.parametrize(
    ("prompt", "saved", "personal"),
    [
        ("For all my projects, use pnpm instead of npm", 1, 1),
        ("Always use uv instead of pip in every repo.", 1, 1),
        ("never use yarn, across all of my repositories", 1, 1),
        ("use podman instead of docker. That goes for all my projects.", 1, 1),
        ("Use uv instead of pip. This applies to all of my repos", 1, 1),
        ("Use uv instead of pip. In all my projects, please.", 1, 1),
        ("Use uv instead of pip. That fails in all my projects.", 1, 0),
        ("Always use uv instead of pip", 1, 0),
        ("Use uv instead of pip. I have the same bug in all my projects.", 1, 0),
        ("Always use uv instead of pip in all projects that have a lock file", 0, 0),
        ("Always use uv instead of pip in all my projects except this one", 0, 0),
    ],
)
def test_which_corrections_are_for_all_projects(prompt, saved, personal):
    reading = read_prompt(prompt)
    assert (len(reading.standing), len(reading.personal)) == (saved, personal)


def test_the_agent_is_asked_about_one_for_all_projects_that_is_not_saved():
    reading = read_prompt("use bat instead of cat across all of my projects")
    assert (reading.standing, reading.should_ask_agent) == ([], True)


def test_a_typed_correction_guards_the_persons_projects_only(machine, team, second):
    told = machine.told("prompt", prompt="For all my projects, use pnpm instead of npm")
    assert "for all your projects" in told
    wait_for(lambda: "pnpm" in str(machine.fire("claude-code", "before-command", command="npm i")))
    assert [each["right"] for each in ok(second.get("experience"))["corrections"]] == ["pnpm"]
    assert ok(team.member("owner").get("experience"))["corrections"] == []


@pytest.mark.parametrize(
    ("name", "everywhere"),
    [
        ("person/.claude/CLAUDE.md", True),
        ("person/.codex/AGENTS.md", True),
        ("work/CLAUDE.local.md", False),
        ("person/.claude/projects/shop/memory/MEMORY.md", False),
    ],
)
def test_what_tidy_takes_is_served_where_its_file_applied(
    alone,
    tmp_path,
    team,
    api,
    second,
    name,
    everywhere,
):
    file = tmp_path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(RACE_RULE)
    alone("tidy", file, "--agent", "ops")
    found = re.findall(r"thyma-mem-\w+", file.read_text())
    assert api.context("codex", TASK)["memory_ids"] == found != []
    assert second.context("codex", TASK)["memory_ids"] == (found if everywhere else [])
    owner = team.member("owner")
    assert found[0] not in owner.get("files").text + owner.get("export").text
    assert api.delete(f"memories/{found[0]}").json()["code"] == "pointed_at"
    alone("untidy", file)
    assert file.read_text() == RACE_RULE


def test_an_offline_briefing_has_every_scope(laptop, gate, api, second):
    ok(api.put("includes/conventions"))
    second.learn("ops", "Scheduler changes need a review before a merge")
    api.learn("ops", "Merge scheduler changes by rebasing", personal=True)
    laptop("install", "claude-code")
    laptop.told("session-start")
    wait_for(lambda: laptop.files_containing("by rebasing"))
    gate.close()
    block = laptop.json("context", "ops", TASK)["prompt_block"]
    assert block.index("personal] Merge") < block.index("from conventions] Scheduler")
