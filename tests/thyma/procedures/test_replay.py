"""Procedures, run for real. Their steps touch only the test's own folder."""

import subprocess

import psutil
import pytest

from tests.support.clients import THYMA, Cli, ok
from tests.support.reporting import record
from tests.support.storage import tables_containing
from thyma.procedures.running import run_steps
from thyma.shared.procedures import Step

TOKEN = "ghp_" + "aB3dE5gH7j" * 4


def test_steps_run_in_their_folders_and_the_run_is_recorded(cli):
    cli("procedure", "record", "build", "--step", "mkdir out", "--pre", "test ! -e out")
    cli(
        "procedure",
        "add-step",
        "build",
        "echo hi | tee made",
        "--folder",
        "out",
        "--post",
        "test -s made",
    )
    assert cli.json("procedure", "replay", "build", "--dry-run")["would_run"]
    assert not (cli.folder / "out").exists()
    assert cli("procedure", "replay", "build").startswith("hi\nbuild succeeded")
    again = cli.json("procedure", "replay", "build", exit_code=1)
    assert (again["reason"], again["confidence"]) == ("its precondition exited with code 1", 0.5)
    assert "failed at step 1: its precondition" in cli("procedure", "show", "build")


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (Step("echo boom; exit 3"), "its command exited with code 3"),
        (Step("touch later", precondition="false"), "its precondition exited with code 1"),
        (Step("true", postcondition="false"), "its postcondition exited with code 1"),
        (Step("touch later", folder="missing"), "missing is not a folder of this repository"),
        (Step("sleep 60 & wait", timeout=1), "its command timed out after 1 s"),
    ],
)
def test_the_first_failure_stops_the_run(tmp_path, step, reason):
    with (tmp_path / "shown").open("wb") as shown:
        outcome = run_steps(
            [Step("touch first"), step, Step("touch later")], tmp_path, shown, print
        )
    assert (outcome.succeeded, outcome.failed_step, outcome.reason) == (False, 2, reason)
    assert {path.name for path in tmp_path.iterdir()} == {"shown", "first"}


def test_ending_a_replay_ends_its_step(cli):
    cli("procedure", "record", "slow", "--step", "echo $$; exec sleep 20")
    words = [THYMA, "procedure", "replay", "slow"]
    with subprocess.Popen(words, cwd=cli.folder, env=cli.environment, stdout=subprocess.PIPE) as it:
        step = psutil.Process(int(it.stdout.readline()))
        it.terminate()
    assert not step.is_running()


def test_one_denied_step_and_none_runs_or_counts(cli, api):
    (cli.folder / "notes").mkdir()
    cli("procedure", "record", "bad", "--step", "touch first", "--post", "rm -r notes")
    assert "The guard denies step 1" in cli.fails("procedure", "replay", "bad")
    assert [path.name for path in cli.folder.iterdir()] == ["notes"]
    assert ok(api.get("procedures/bad"))["runs"] == 0


def test_steps_from_another_machine_need_approval_after_every_change(cli, api, team):
    record(api, "theirs", "touch made")
    cli("procedure", "add-step", "theirs", "true")
    assert "procedure approve theirs" in cli.fails("procedure", "replay", "theirs")
    assert "narrowed" in cli.fails(
        "procedure", "approve", "theirs", THYMA_TOKEN=team.narrowed().token
    )
    assert not (cli.folder / "made").exists()
    assert "1. touch made" in cli("procedure", "approve", "theirs")
    cli("procedure", "replay", "theirs")
    assert (cli.folder / "made").exists()
    record(api, "theirs", "touch other")
    assert "another machine" in cli.fails("procedure", "replay", "theirs")


def test_replays_alone_disable_it_and_a_dry_run_still_works(cli):
    cli("procedure", "record", "flaky", "--step", "false", "--agent", "ops")
    runs = [cli.json("procedure", "replay", "flaky", exit_code=1) for _ in range(5)]
    assert [run["disabled"] for run in runs] == [False] * 4 + [True]
    assert "procedure enable flaky" in cli.fails("procedure", "replay", "flaky")
    assert "1. false" in cli("procedure", "replay", "flaky", "--dry-run")
    assert cli.json("procedure", "enable", "flaky")["runs"] == 0


def test_a_secret_in_a_step_is_not_stored_and_the_step_does_not_run(cli):
    assert "Use a variable" in cli.run("procedure", "record", "x", "--step", f"echo {TOKEN}").stderr
    assert tables_containing(TOKEN) == []
    assert "A secret was taken out" in cli.fails("procedure", "replay", "x")


def test_a_replay_works_offline_and_is_recorded_later(team, api, gate, tmp_path):
    project = team.project.public_id
    cli = Cli(tmp_path, THYMA_URL=gate.url, THYMA_TOKEN=api.token, THYMA_PROJECT=project)
    cli("procedure", "record", "hello", "--step", "echo hi")
    gate.close()
    assert cli.json("procedure", "replay", "hello")["queued"]
    gate.open()
    assert cli.json("procedure", "health")["procedures"][0]["runs"] == 1


def test_a_sessions_successful_commands_become_a_procedure(machine):
    (machine.folder / "web").mkdir()
    for command in ("ls -la", "git status", "make deps", "make deps", "cat x | grep y"):
        machine.fire("claude-code", "after-tool", command=command)
    machine.fire("claude-code", "after-tool", command="make biuld", error="Exit code 2\nNo rule")
    machine.fire(
        "claude-code", "after-tool", command="bun run build", cwd=str(machine.folder / "web")
    )
    steps = machine.json("procedure", "record", "build", "--from-session")["steps"]
    assert [(step["command"], step["folder"]) for step in steps] == [
        ("make deps", "."),
        ("bun run build", "web"),
    ]
