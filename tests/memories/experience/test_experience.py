"""Corrections, failures and procedures in the store."""

import json
from datetime import timedelta

from django.utils import timezone

from memories.models import Memory
from tests.support.clients import ok, refusal
from tests.support.reporting import (
    capture,
    correct,
    corrections,
    fail,
    failures,
    key,
    record,
    report,
    run,
)
from tests.support.storage import tables_containing

TOKEN = "ghp_" + "aB3dE5gH7j" * 4


def test_a_later_opposite_correction_replaces_the_earlier_and_can_be_undone(api):
    first = correct(api, "npm", "bun")
    assert correct(api, "NPM", "bun", agent="web")["id"] == first["id"]
    correct(api, "make db-reset")
    opposite = correct(api, "bun", "npm", agent="web")
    assert opposite["replaced"] == [first["id"]]
    assert corrections(api) == [("make db-reset", None), ("bun", "npm")]
    api.undo(change=opposite["change"])
    assert corrections(api) == [("npm", "bun"), ("make db-reset", None)]
    assert refusal(api.post("corrections", json={"wrong": " "})) == (422, "invalid")


def test_no_agents_memory_replaces_a_correction_and_only_a_person_edits_it(team, api):
    rule = correct(api, "npm", "bun")
    tool = team.narrowed()
    body = {"agent": "ops", "type": "semantic", "text": "Use npm", "replaces": rule["id"]}
    assert refusal(tool.post("memories", json=body)) == (409, "is_a_correction")
    edit = {"version": 1, "then": "Use `pnpm` instead of `npm`."}
    assert refusal(tool.patch(f"memories/{rule['id']}", json=edit)) == (403, "is_a_correction")
    assert ok(api.post("agents/new/bootstrap", json={"source": "ops"}))["change"] is None
    assert corrections(api) == [("npm", "bun")]
    ok(api.patch(f"memories/{rule['id']}", json=edit))
    assert corrections(api) == [("npm", "pnpm")]


def test_a_correction_comes_first_in_context(api):
    fact = api.learn("web", "Install the packages with npm install")
    task = "install the packages with npm"
    rule = correct(api, "npm install", "bun install")
    assert api.context("web", task)["memory_ids"] == [rule["id"], fact["id"]]


def test_between_equal_matches_repetition_and_recency_decide_in_context(api):
    east, west = (api.learn("ops", f"The queue is drained by worker {n}") for n in (11, 12))

    def order():
        return api.context("ops", "which worker drains the queue")["memory_ids"]

    for winner, loser in ((east, west), (west, east)):
        for memory, days in ((winner, 0), (loser, 90)):
            then = timezone.now() - timedelta(days=days)
            Memory.objects.filter(public_id=memory["id"]).update(
                updated_at=then, reinforced_at=then
            )
        assert order() == [winner["id"], loser["id"]]


def test_a_failure_is_one_episode_with_a_count_that_the_team_sees(team, api):
    fact = api.learn("ops", "The last thing that the agent wrote")
    failure = capture(api, "make dist", "No space left, pid 1")
    body, _ = fail(api, "make dist", "No space left, pid 2", agent="web")
    ok(api.post("experience/reports", json=body))
    (seen,) = failures(team.narrowed(agent="other"))
    assert (seen["id"], seen["count"]) == (failure["id"], 2)
    assert api.open(failure)["type"] == "episodic"
    assert api.texts("web") == []
    assert api.undo()["ids"] == [fact["id"]]

    report(api, "fix", key=key("make dist"), fix="make clean dist", fix_key="a")
    assert api.open(failure)["text"] == (
        "`make dist` failed with exit code 1.\nNo space left, pid 1\n"
        "What worked afterwards: `make clean dist`"
    )
    report(api, "success", key=key("make dist"), days_ago=1)
    assert len(failures(api)) == 1
    report(api, "success", key=key("make dist"))
    assert failures(api) == []
    assert capture(api, "make dist")["count"] == 3


def test_recency_really_decays_and_severity_and_repeats_count(api):
    for command, fields in {
        "old": {"days_ago": 30},
        "new": {},
        "crash": {"exit_code": 139},
        "gone": {"days_ago": 91},
    }.items():
        fail(api, command, **fields)
    assert [each["command"] for each in failures(api)] == ["crash", "new", "old"]
    for _ in range(5):
        fail(api, "new")
    assert failures(api)[0]["command"] == "new"


def test_routine_clear_outs_keep_corrections_and_live_warnings_and_say_so(api):
    correct(api, "npm", "bun")
    capture(api, "make dist")
    retired = capture(api, "make docs")
    ok(api.post(f"failures/{retired['id']}/retire"))
    pruned = ok(api.post("agents/ops/prune", json={"type": "episodic"}))
    assert (pruned["ids"], pruned["kept"]) == ([retired["id"]], {"with a live failure warning": 1})
    wiped = ok(api.post("agents/ops/wipe-type", json={"type": "procedural"}))
    assert (wiped["ids"], wiped["kept"]) == ([], {"from users' corrections": 1})
    ok(api.post("agents/ops/wipe", json={}))
    assert corrections(api) == failures(api) == []
    assert capture(api, "make dist")["count"] == 1


def test_secrets_are_redacted_here_too_and_a_purge_erases_every_copy(api):
    failure = capture(api, f"deploy marzipan --token {TOKEN}", f"denied for {TOKEN}")
    procedure = record(api, "ship", f"deploy marzipan {TOKEN}")
    record(api, "ship", "deploy again")
    run(api, procedure, succeeded=False, output="marzipan")
    rule = correct(api, "marzipan", "bun")
    report(api, "warning", source="failures", name=failure["id"], denied=False)
    assert tables_containing(TOKEN) == []
    for each in (failure, procedure, rule):
        ok(api.post(f"memories/{each['id']}/purge", json={}))
    assert tables_containing("marzipan") == []
    assert ok(api.get("guard"))["warnings"] == []


def test_on_free_captures_are_skipped_and_what_is_known_goes_on(team, api):
    capture(api, "make dist")
    team.downgrade()
    assert fail(api, "make docs")[1] == ["pro_required"]
    feed = ok(api.get("experience"))
    assert ([each["command"] for each in feed["failures"]], feed["captures"]) == (
        ["make dist"],
        False,
    )
    assert report(api, "success", key=key("make dist"))[1] == []


def test_only_a_person_sets_the_guard_or_approves(team, api):
    tool, procedure = team.narrowed(), record(api, "ship", "true")
    assert refusal(tool.patch("guard", json={"mode": "off"})) == (403, "forbidden")
    assert refusal(tool.post("procedures/ship/approve", json={})) == (403, "forbidden")
    assert refusal(api.patch("guard", json={"rule": "gti", "mode": "off"})) == (422, "invalid")
    assert ok(api.patch("guard", json={"rule": "git", "mode": "warn"}))["modes"] == {"git": "warn"}
    assert refusal(api.post("procedures/ship/approve", json={"digest": "0"}))[0] == 409
    ok(api.post("procedures/SHIP/approve", json={"digest": procedure["digest"]}))


def test_a_procedure_is_suggested_until_it_disables_itself_and_enabling_counts_afresh(api):
    procedure = record(api, "release", "make dist", description="Publish a new version to PyPI")

    def suggested():
        return api.context("web", "publish the new version to PyPI")["prompt_block"]

    assert "thyma procedure replay release" in suggested()
    states = [run(api, procedure, succeeded=n < 2) for n in range(7)]
    assert [each["health"] for each in states] == [*["unproven"] * 2, *["degraded"] * 4, "disabled"]
    assert states[-1]["confidence"] == 2 / 7
    assert "release" not in suggested()
    (message,) = ok(api.get("inbox", params={"agent": "ops"}))["messages"]
    assert "release has disabled itself: 2 of its 7 runs" in message["text"]

    ok(api.patch("procedures/release", json={"enabled": True}))
    after = run(api, procedure, succeeded=False)
    assert (after["runs"], after["disabled"], len(after["history"])) == (1, False, 8)


def test_a_procedures_steps_change_only_by_recording_and_come_back_with_undo(api):
    first = record(api, "ship", "echo one")
    second = record(api, "SHIP", "echo two")
    assert second["id"] == first["id"]
    edit = {"version": 2, "text": "echo three"}
    assert refusal(api.patch(f"memories/{first['id']}", json=edit)) == (409, "is_a_procedure")
    api.undo(change=second["change"])
    assert ok(api.get("procedures/ship"))["steps"] == first["steps"]
    for step in (
        {"command": " "},
        {"command": "x", "folder": "a/../.."},
        {"command": "x", "timeout": 0},
    ):
        assert refusal(api.post("procedures", json={"name": "bad", "steps": [step]})) == (
            422,
            "invalid",
        )


def test_everything_exports(api, cli):
    ok(api.patch("guard", json={"mode": "warn"}))
    correct(api, "npm", "bun")
    run(api, record(api, "ship", "make dist"), succeeded=True)
    capture(api, "make docs", "error: ``` # Not a heading")
    report(api, "warning", source="rule", name="git.clean", denied=True)
    kinds = [json.loads(line)["kind"] for line in cli("experience").splitlines()]
    assert kinds == ["setting", "correction", "procedure", "failure", "warning"]
    markdown = cli("experience", "--format", "markdown")
    assert "- Use `bun` instead of `npm` (tool-preference" in markdown
    assert "````\n$ make docs\nerror: ``` # Not a heading\n````" in markdown
