"""The hooks, fired as a coding tool fires them. No command named here is ever run."""

import json
import re
import shlex
import uuid

import pytest

from tests.support.clients import ok, wait_for
from tests.support.machine import Machine
from tests.support.reporting import capture, correct, corrections, failures
from tests.support.storage import tables_containing

TOKEN = "ghp_" + "aB3dE5gH7j" * 4
RESET = "git reset --hard"


def before(machine, command):
    output = machine.fire("claude-code", "before-command", command=command)
    return output.get("hookSpecificOutput", {})


def warning(machine, command):
    """In a new session, which has been told nothing yet."""
    return machine.told("before-command", command=command, session_id=str(uuid.uuid4()))


def ran(machine, command, output="", exit_code=0):
    outcome = {"error": f"Exit code {exit_code}\n{output}"} if exit_code else {}
    machine.fire("claude-code", "after-tool", command=command, **outcome)


def test_a_denial_gives_its_reason_and_a_person_lets_one_run_through(machine, team, api):
    assert before(machine, "git status") == {}
    denial = before(machine, f"cd app && {RESET}")
    assert denial.keys() == {"hookEventName", "permissionDecision", "permissionDecisionReason"}
    assert denial["permissionDecision"] == "deny"
    assert "git stash push" in denial["permissionDecisionReason"]
    code = re.search(r"thyma allow (\w+)", denial["permissionDecisionReason"])[1]

    assert before(machine, f"thyma allow {code}")["permissionDecision"] == "deny"
    assert "Only a person" in machine.fails("allow", code, CLAUDECODE="1")
    assert "Only a person" in machine.fails("allow", code, THYMA_TOKEN=team.narrowed().token)
    assert RESET in machine("allow", code)
    assert before(machine, f"cd app && {RESET} HEAD~9") != {}
    assert before(machine, f"cd app && {RESET}") == {}
    assert before(machine, f"cd app && {RESET}") != {}

    def denied():
        return {each["name"]: each["denied"] for each in ok(api.get("guard"))["warnings"]}

    wait_for(lambda: denied() == {"git.reset-hard": 3, "thyma.people-only": 1})


def test_a_project_sets_a_rule_or_the_whole_guard_and_install_says_which_applies(machine):
    machine("guard", "--set", "warn", "--rule", "git.reset-hard")
    assert before(machine, RESET).keys() == {"hookEventName", "additionalContext"}
    assert machine.json("guard", "git clean -f", exit_code=1)["verdict"] == "deny"
    machine("guard", "--set", "off")
    assert before(machine, "git clean -f") == {}
    assert "The guard is off in this project (git.reset-hard: warn)." in machine("install", "codex")


def test_a_rule_or_the_whole_guard_goes_back_to_its_default(machine):
    machine("guard", "--set", "warn", "--rule", "git.reset-hard")
    machine("guard", "--set", "off")
    assert machine.json("guard", "--set", "default")["modes"] == {"git.reset-hard": "warn"}
    assert machine.json("guard", "--set", "default", "--rule", "git.reset-hard")["modes"] == {}
    assert machine.json("guard", RESET, exit_code=1)["verdict"] == "deny"


def test_a_correction_takes_effect_on_the_very_next_command_and_can_be_undone(machine, api):
    told = machine.told("prompt", prompt="Fix the tangelo bug. And use bun instead of npm, please.")
    assert "saved the user's correction (tool-preference)" in told
    assert "use `bun` instead of `npm`" in before(machine, "npm install")["additionalContext"]
    assert before(machine, "npm run build") == {}
    assert warning(machine, "echo npm; pnpm i; bun add x") == ""
    assert tables_containing("tangelo") == machine.files_containing("tangelo") == []

    wait_for(lambda: corrections(api) == [("npm", "bun")])
    machine(*shlex.split(re.search(r"undo it with `thyma (.+?)`", told)[1]), CLAUDECODE="1")
    assert corrections(api) == []
    wait_for(lambda: warning(machine, "npm install") == "")


def test_a_correction_wins_over_the_vocabulary_and_warnings_are_few(machine, api):
    (vocabulary := machine.folder / ".thyma/vocabulary").mkdir()
    (vocabulary / "bun.md").write_text("synonyms:: npm, yarn")
    (vocabulary / "empty.md").touch()
    correct(api, "bun", "npm")
    correct(api, "pytest", "uv run pytest")
    for number in range(4):
        api.practice("web", f"case {number}", "check `yarn publish` twice")
    told = warning(machine, "yarn publish && bun x")
    assert [line[:20] for line in told.splitlines()[1:3]] == [
        "- The user said: use",
        "- This project uses ",
    ]
    assert told.count("\n- ") == 3
    assert "empty.md is broken" in told
    assert "- " not in warning(machine, "npm i && uv run pytest")


def test_a_correction_names_its_successor_and_knows_a_branch_by_any_spelling(machine, api):
    correct(api, "npm", "bun")
    correct(api, "bun", "pnpm")
    correct(api, "push to main")
    told = warning(machine, "npm i && git push origin HEAD:main")
    assert "of `npm`. They also said: use `pnpm` instead of `bun`." in told
    assert "never `push to main`" in told
    assert warning(machine, "git push origin HEAD:main-fix") == ""


def test_a_correction_of_letter_case_warns_only_on_the_wrong_spelling(machine, api):
    correct(api, "make Release", "make release")
    told = warning(machine, "make Release")
    assert "use `make release` instead of `make Release`" in told
    assert "also said" not in told
    assert warning(machine, "make release") == ""


def test_rules_and_notes_that_quote_a_command_warn(machine, api):
    api.practice("web", "running terraform plan", "select the staging workspace first")
    api.note("web", "Releases", "Intro.\nNever `git push --tags`: CI makes the tags.")
    api.note("web", "Run `make docs` with:", "- Run `make docs` with:\n  - a clean tree")
    api.practice("web", "running make seed", "a private matter", private=True)
    wait_for(lambda: "staging workspace" in warning(machine, "terraform plan -out x"))
    wait_for(
        lambda: "Releases: Never `git push --tags`" in warning(machine, "git push origin --tags")
    )
    assert wait_for(lambda: warning(machine, "make docs")).count("Run `make docs` with:") == 1
    assert warning(machine, "git push; terraform fmt; make seed; echo terraform plan") == ""
    assert machine.json("guard", "git push --tags")["verdict"] == "warn"


def test_a_failure_warns_with_its_fix_until_it_works_again(machine, api):
    command = f"GITHUB_TOKEN={TOKEN} npm install"
    ran(machine, "pytest", "1 failed", 1)
    for _ in range(2):
        ran(machine, command, f"npm warn old\nnpm error ERESOLVE with {TOKEN}", 1)
    assert machine.files_containing(TOKEN) == []
    ran(machine, "git status")
    ran(machine, "npm install --legacy-peer-deps")
    told = warning(machine, "npm install")
    assert "failed 2 times" in told
    assert "ERESOLVE" in told
    assert "What worked afterwards: `npm install --legacy-peer-deps`" in told
    assert warning(machine, "npm install --legacy-peer-deps; npm run build") == ""
    (failure,) = wait_for(lambda: [each for each in failures(api) if each["fix"]])
    assert (failure["count"], failure["command"]) == (
        2,
        "GITHUB_TOKEN=[REDACTED:github-token] npm install",
    )
    assert len(failures(api)) == 1

    ran(machine, f"{command} | tail")
    assert warning(machine, "npm install") != ""
    ran(machine, command)
    assert warning(machine, "npm install") == ""
    wait_for(lambda: failures(api) == [])


def test_a_missing_program_warns_whatever_its_arguments_until_it_is_there(machine):
    ran(machine, "alembic current", "bash: line 1: alembic: command not found", 127)
    ran(machine, "source .venv/bin/activate && alembic current")
    assert "afterwards: `source .venv" in warning(machine, "alembic upgrade head")
    assert warning(machine, "uv run alembic current") == ""
    ran(machine, "alembic heads")
    assert warning(machine, "alembic current") == ""


def test_a_command_belongs_to_the_folder_where_it_started(machine):
    (web := machine.folder / "web").mkdir()
    ran(machine, "cd web && make dist", "boom", 2)
    before(machine, "cd web && make dist")
    machine.fire("claude-code", "after-tool", command="cd web && make dist", cwd=str(web))
    (step,) = machine.json("procedure", "record", "dist", "--from-session")["steps"]
    assert step["folder"] == "."
    assert warning(machine, "cd web && make dist") == ""


def test_a_purge_reaches_this_machine(machine, api):
    failure = capture(api, "make zanzibar")
    assert "failed" in warning(machine, "make zanzibar")
    ok(api.post(f"memories/{failure['id']}/purge", json={}))
    wait_for(lambda: machine.files_containing("zanzibar") == [])
    assert warning(machine, "make zanzibar") == ""


def test_on_free_nothing_is_captured_and_the_guard_goes_on(machine, team, api):
    correct(api, "npm", "bun")
    team.downgrade()
    assert "saved" not in machine.told("prompt", prompt="use uv instead of pip")
    ran(machine, "make dist", "boom", 2)
    assert warning(machine, "pip list; make dist") == ""
    assert "bun" in warning(machine, "npm i")
    assert before(machine, RESET)["permissionDecision"] == "deny"


def test_offline_it_warns_and_learns_and_reports_once_the_server_is_back(laptop, gate, api):
    laptop("install", "claude-code", "--agent", "ops")
    capture(api, "make docs")
    wait_for(lambda: warning(laptop, "make docs"))
    gate.close()
    assert "thyma corrections --remove=npm" in laptop.told("prompt", prompt="use bun, not npm")
    ran(laptop, "make dist", "boom", 2)
    laptop("daemon", "stop")
    with (laptop.home / "spool.jsonl").open("a") as spool:
        spool.write('{"torn')
    assert warning(laptop, "make docs && npm i && make dist").count("\n- ") == 3
    assert laptop.json("corrections")["corrections"][0]["right"] == "bun"
    ran(laptop, "make dist", "boom", 2)
    gate.open()
    wait_for(lambda: [each["count"] for each in failures(api)] == [2, 1])
    assert corrections(api) == [("npm", "bun")]
    fired = {each["name"]: each["warned"] for each in ok(api.get("guard"))["warnings"]}
    assert fired[failures(api)[0]["id"]] == 1
    assert '{"torn' in (laptop.home / "spool.jsonl").read_text()


def test_without_a_daemon_it_still_learns(team, api, tmp_path, hook_home):
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token, "THYMA_DAEMON": "off"}
    machine = Machine(tmp_path, **environment).join(team)
    machine("install", "claude-code")
    ran(machine, "make dist", "boom", 2)
    assert len(failures(api)) == 1
    assert "boom" in warning(machine, "make dist")


def test_a_megabyte_of_command_or_output_is_handled(machine, api):
    assert before(machine, "echo a;" * 150_000 + RESET)["permissionDecision"] == "deny"
    assert before(machine, "cat > f <<'E'\n" + f"{RESET}\n" * 60_000 + "E") == {}
    ran(machine, "make dist", "line\n" * 200_000 + "error: no space", 2)
    assert "error: no space" in warning(machine, "make dist")


@pytest.mark.parametrize(
    ("host", "recorded"),
    [
        ("claude-code", "claude-code-*/PostToolUseFailure"),
        ("copilot", "copilot-*[0-9]/postToolUse"),
        ("gemini", "gemini-*/AfterTool"),
        ("opencode", "opencode-*/tool.execute.after"),
    ],
)
def test_what_real_tools_send_is_captured_as_it_comes(machine, api, shared_data, host, recorded):
    (path,) = (shared_data / "hook-payloads").glob(f"{recorded}.shell-fail.json")
    payload = json.loads(path.read_text()) | {"cwd": str(machine.folder)}
    machine.run_hook(host, "after-tool", payload)
    machine("failures")
    assert [(each["exit_code"], "boom" in each["output"]) for each in failures(api)] == [(3, True)]


@pytest.mark.parametrize("is_online", [True, False])
def test_the_user_is_told_which_correction_theirs_replaces_and_can_undo_it(
    alone, gate, api, is_online
):
    def say(prompt):
        return alone.fire("claude-code", "prompt", prompt=prompt)["systemMessage"]

    for first in ("use bun instead of npm", "use uv instead of pip", "Use uv, not pip"):
        assert "replaces" not in say(first)
    if not is_online:
        gate.close()
    told, _, undo = say("use poetry instead of pip").partition(" Undo: ")
    assert told.endswith("It replaces the earlier correction: use `uv` instead of `pip`.")
    if not is_online:
        gate.open()
    alone(*shlex.split(undo)[1:])
    assert corrections(api) == [("npm", "bun"), ("pip", "uv")]


@pytest.mark.parametrize("is_online", [True, False])
def test_a_correction_of_another_scope_is_not_said_to_be_replaced(alone, gate, api, is_online):
    def say(prompt):
        return alone.fire("claude-code", "prompt", prompt=prompt)["systemMessage"]

    say("In all my projects, use bun instead of npm")
    say("use uv instead of pip")
    if not is_online:
        gate.close()
    assert "replaces" not in say("In all my projects, use poetry instead of pip")
    told = say("use yarn instead of npm")
    assert "replaces" not in told
    assert "bun" not in told
    say("In all my projects, use jest instead of mocha")
    assert "replaces" in say("In all my projects, use vitest instead of mocha")
