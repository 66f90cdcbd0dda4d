"""What hooks keep of prompts and failures, and for whom. No command named here is ever run."""

import re
import shlex
import uuid
from importlib import import_module

import pytest
from django.apps import apps

from memories.models import Failure
from tests.support.clients import ok, wait_for
from tests.support.machine import Machine
from tests.support.reporting import capture, correct, corrections, failures
from tests.support.storage import tables_containing
from tests.thyma.guard.test_hooks import ran, warning
from thyma.hosts.settings import ALLOWED_COMMANDS

RULE = "from now on keep PR descriptions under 200 words"


@pytest.fixture
def other_machine(team, tmp_path_factory):
    environment = {"THYMA_URL": team.url, "THYMA_TOKEN": team.owner.token, "THYMA_DAEMON": "off"}
    return Machine(tmp_path_factory.mktemp("other"), **environment).join(team)


def stop(machine):
    return machine.fire("claude-code", "stop").get("reason", "")


def test_the_person_is_told_of_a_save_and_the_agent_may_undo_it_unasked(machine, api):
    output = machine.fire("claude-code", "prompt", prompt="never use npm")
    assert "never use `npm`" in output["systemMessage"]
    undo = shlex.split(output["systemMessage"].partition("Undo: thyma ")[2])
    assert undo[0] in ALLOWED_COMMANDS
    assert warning(machine, "npm i").count("- The user said: never use `npm`") == 1
    machine(*undo, CLAUDECODE="1")
    assert corrections(api) == []


def test_a_passing_remark_holds_for_its_session_until_the_user_lifts_it(machine, api):
    assert "Worth" not in machine.told("prompt", prompt="don't run nox or tox, I'll do it")
    assert "do not use `nox`" in machine.told("before-command", command="nox -x")
    assert warning(machine, "nox -x") == ""
    assert machine.json("corrections")["corrections"] == tables_containing("`nox`") == []
    machine.told("prompt", prompt="now run tox")
    assert machine.told("before-command", command="tox") == ""
    assert stop(machine) == ""


def test_a_longer_word_does_not_lift_a_passing_remark(machine):
    machine.told("prompt", prompt="don't run git, I'll do it")
    machine.told("prompt", prompt="Fix the github workflow, git-lfs and the .git hooks")
    assert "do not use `git`" in machine.told("before-command", command="git status")


def test_an_exception_for_one_session_silences_the_standing_correction_there_only(machine, api):
    correct(api, "npm", "bun")
    machine("corrections")
    machine.told("prompt", prompt="for now use npm instead of bun")
    assert machine.told("before-command", command="npm i") == ""
    assert "use `bun` instead of `npm`" in warning(machine, "npm i")


def test_an_unanswered_question_is_asked_again_at_the_stop_once(machine):
    (line,) = re.findall("(?m)^Worth remembering\\?.*", machine.told("prompt", prompt=RULE))
    assert "thyma practice ops --when" in line
    assert "the next agent should know" in (asked := stop(machine))
    # Some tools send the reason back as a prompt.
    assert "Worth" not in machine.told("prompt", prompt=asked)
    machine.told("prompt", prompt=f"and {RULE}")
    assert stop(machine) == ""


def test_an_answered_question_leaves_the_stop_silent(machine):
    machine.told("prompt", prompt=RULE)
    machine("practice", "ops", "--when", "a PR", "--then", "200 words at most", CLAUDECODE="1")
    assert stop(machine) == ""


def test_the_stop_asks_after_a_failure_was_got_past_and_not_before(machine):
    ran(machine, "pytest", "1 failed", 1)
    ran(machine, "pytest")
    ran(machine, "npm install", "npm error ERESOLVE", 1)
    assert stop(machine) == ""
    ran(machine, "npm install --legacy-peer-deps")
    assert "the next agent should know" in stop(machine)


def test_on_free_the_agent_is_told_once_why_nothing_is_saved(machine, team):
    team.downgrade()
    assert "this project is on Free" in machine.told("prompt", prompt=RULE)
    assert machine.told("prompt", prompt="never use npm") == stop(machine) == ""


def test_a_subagents_brief_is_not_the_users(machine, api):
    for prompt in ("never use npm", RULE):
        output = machine.fire("codex", "prompt", prompt=prompt, agent_id="a1")
        assert not re.search("Worth remembering|Thyma saved", str(output))
    assert corrections(api) == []


def test_what_an_agent_passes_on_is_its_report_and_keeps_its_scope(machine, api):
    correct(api, "fetch", "axios")
    ok(api.patch("guard", json={"rule": "corrections", "mode": "deny"}))
    machine.told("session-start")
    machine("corrections", "--add", "never use axios outside `src/api/client.ts`", CLAUDECODE="1")
    said = "ops reports that the user said: never use `axios` (outside `src/api/client.ts`)."
    assert said in warning(machine, "npm install axios")
    assert said in api.context("web", "call the API with axios")["prompt_block"]
    assert "ops's report" in machine("corrections")
    assert corrections(api) == [("fetch", "axios"), ("axios", None)]


def test_the_users_own_word_replaces_a_report_of_it_and_not_the_other_way(team, api):
    tool = team.narrowed()
    for client, reporter in ((tool, "ops"), (api, ""), (tool, "")):
        correct(client, "npm", "bun")
        assert [row["reported_by"] for row in ok(api.get("corrections"))["corrections"]] == [
            reporter
        ]


def test_a_failure_of_one_machine_warns_only_there_and_its_fix_helps_others(
    machine, other_machine, api
):
    missing = "make: cmake: No such file or directory"
    ran(machine, "make dist", "error: the manifest is invalid", 2)
    ran(machine, "make install", missing, 2)
    wait_for(lambda: len(failures(api)) == 2)
    assert "manifest" in warning(other_machine, "make dist")
    assert warning(other_machine, "make install") == ""
    assert other_machine.json("failures")["total"] == 1
    ran(other_machine, "make install")
    assert "only on this machine" in machine("failures")
    assert missing in warning(machine, "make install")

    for command in ("which cmake", "brew install cmake", "cmake --version", "make install"):
        ran(machine, command)
    assert warning(machine, "make install") == ""
    wait_for(lambda: len(failures(api)) == 1)
    ran(other_machine, "make install", missing, 2)
    fix = "What worked afterwards: `brew install cmake && make install`"
    assert fix in warning(other_machine, "make install")


def test_after_an_edit_no_command_gets_the_credit(machine, api):
    ran(machine, "make dist", "error: syntax", 2)
    machine.fire("claude-code", "after-tool", wrote=machine.folder / "main.c")
    ran(machine, "git add main.c")
    ran(machine, "make dist")
    machine("failures")
    assert [each["fix"] for each in failures(api, retired=True)] == [""]


def test_only_the_errors_own_line_leaves_the_machine_and_it_is_masked(machine, api):
    output = (
        "charging Zebediah Quux\nrefund failed for Zebediah Quux\nTraceback (most recent call):\n"
        "ValueError: card 4242 4242 4242 4242 of zq@example.org (078-05-1120) was declined"
    )
    ran(machine, "python charge.py --to zq@example.org", output, 1)
    (failure,) = wait_for(lambda: failures(api))
    assert failure["output"] == (
        "ValueError: card [MASKED:number] of [MASKED:email] ([MASKED:number]) was declined"
    )
    for text in ("Zebediah", "zq@example.org"):
        assert tables_containing(text) == machine.files_containing(text) == []


def gemini(result):
    return {"tool_response": {"llmContent": f"<untrusted_context>\n{result}\n</untrusted_context>"}}


UNKNOWN_OUTCOMES = [
    ("claude-code", {"tool_input": {"command": "make dist", "run_in_background": True}}),
    ("claude-code", {"tool_response": {"stdout": "", "backgroundTaskId": "b1"}}),
    ("claude-code", {"tool_response": {"stdout": "", "interrupted": True}}),
    ("gemini", gemini("Command moved to background (PID: 7). Output hidden.")),
    ("gemini", gemini("Command was cancelled by user before it could complete.")),
    ("gemini", gemini("Command was automatically cancelled because it exceeded the timeout")),
    ("gemini", gemini("Output: (empty)\nSignal: 9\nProcess Group PGID: 7")),
    ("antigravity", {"toolCall": {"args": {"CommandLine": "make dist"}}, "error": ""}),
    ("cursor", {"tool_output": "{}"}),
]


def test_an_unknown_outcome_retires_no_warning(machine, api):
    ran(machine, "make dist", "error: the manifest is invalid", 2)
    for host, fields in UNKNOWN_OUTCOMES:
        session = str(uuid.uuid4())
        names = {"conversationId": session, "conversation_id": session, "session_id": session}
        names["workspacePaths"] = [str(machine.folder)]
        machine.fire(host, "after-tool", command="make dist", **names | fields)
        assert "manifest" in warning(machine, "make dist"), fields
    success = gemini("Output: done\nProcess Group PGID: 7")
    machine.fire("gemini", "after-tool", command="make dist", **success)
    assert warning(machine, "make dist") == ""


def test_the_upgrade_narrows_the_first_releases_failures(api):
    outputs = {
        "make dist": "sent to zq@example.org\nerror: bounced by zq@example.org\nbye",
        "docker ps": "Cannot connect to the Docker daemon",
    }
    for command, output in outputs.items():
        stored = Failure.objects.filter(memory__public_id=capture(api, command)["id"])
        stored.update(output=output)
    cursor = ok(api.get("experience"))["cursor"]
    import_module("memories.migrations.0012_first_captures").narrow_failures(apps, None)
    changed = ok(api.get("experience", params={"cursor": cursor}))["failures"]
    assert {(each["output"], each["retired"]) for each in changed} == {
        ("error: bounced by [MASKED:email]", False),
        ("Cannot connect to the Docker daemon", True),
    }
