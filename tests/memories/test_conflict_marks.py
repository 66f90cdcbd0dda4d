import pytest

from memories.models import Finding, Memory, Problem
from memories.upkeep.checking import check_store
from memories.upkeep.findings import mark_kept
from tests.support.clients import ok
from thyma.client.connection import locate
from thyma.offline import sync
from thyma.offline.context import from_copy

OLD, NEW = "Acme Corp payment terms are Net-30", "Acme Corp payment terms are Net-45"
TASK = "what are the payment terms of Acme Corp?"


@pytest.fixture(params=["context", "hook", "offline"])
def briefing(request, team, api, tmp_path, monkeypatch):
    monkeypatch.setenv("THYMA_HOME", str(tmp_path))
    monkeypatch.setattr(sync, "CONFLICTS_SECONDS", 0)
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token}
    target, syncer = locate(tmp_path, environment, project=team.project.name), sync.Syncer()

    def block_for(agent):
        if request.param == "context":
            return api.context(agent, TASK)["prompt_block"]
        if request.param == "hook":
            body = {"agent": agent, "tool": "codex", "prompt": TASK}
            return ok(api.post("hooks/briefing", json=body))["prompt_block"]
        syncer.sync(target.connect(), [agent])
        return from_copy(target, agent, TASK)["prompt_block"]

    return block_for


@pytest.mark.parametrize("private", [False, True])
def test_both_sides_are_marked_at_once_and_until_one_changes(api, briefing, private):
    old, new = (api.learn("billing", text, private=private) for text in (OLD, NEW))
    block = briefing("billing")
    assert f"conflicts with the newer {new['id']}] {OLD}" in block
    assert f"conflicts with the older {old['id']}] {NEW}" in block

    api.edit(old, text="Acme Corp asked about its payment terms in March")
    assert "conflicts" not in briefing("billing")


def test_a_conflict_that_the_job_finds_is_marked_until_both_are_kept(team, api, briefing):
    api.learn_all("billing", [OLD, NEW])
    briefing("support")
    check_store(team.project, lambda: None, float("inf"))
    assert briefing("support").count("conflicts with the") == 2

    mark_kept([(Problem.CONFLICT, *Memory.objects.filter(project=team.project))])
    block = briefing("support")
    assert (OLD in block, NEW in block, "conflicts" in block) == (True, True, False)


def test_a_mark_names_no_memory_that_the_reader_cannot_see(team, api, briefing):
    api.learn("billing", OLD)
    hidden = api.learn("billing", NEW)
    assert hidden["id"] in briefing("support")
    api.edit(hidden, private=True)
    assert Finding.objects.filter(project=team.project).exists()
    block = briefing("support")
    assert (OLD in block, "conflicts" in block) == (True, False)


def test_a_side_that_the_limit_cuts_still_marks_the_other(api):
    api.learn("billing", OLD)
    api.learn("billing", NEW)
    reply = api.context("billing", TASK, limit=1)
    assert (reply["memory_count"], reply["prompt_block"].count("conflicts with the")) == (1, 1)
