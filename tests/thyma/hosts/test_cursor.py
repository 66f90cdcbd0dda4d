import json
import os
import subprocess

import pytest

from tests.support.clients import ok
from thyma.hosts import HOSTS
from thyma.hosts.events import Moment
from thyma.hosts.settings import Scope, hook_command
from thyma.install.installer import InstallPlan


def install(root, name):
    plan = InstallPlan(Scope(root, {}))
    plan.install(HOSTS[name], allow=False)
    plan.apply()
    return HOSTS[name].hooks_file(plan.scope)


def run(command, payload, environment):
    given = json.dumps(payload).encode()
    done = subprocess.run(command, shell=True, input=given, capture_output=True, env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)


def commands(root, name, event):
    groups = json.loads(install(root, name).read_text())["hooks"][event]
    return [each["command"] for group in groups for each in group.get("hooks", [group])]


def cursor_payload(machine, **fields):
    roots = [str(machine.folder)]
    return {"cursor_version": "3", "conversation_id": "c", "workspace_roots": roots} | fields


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("THYMA_HOME", str(tmp_path / "thyma"))


# Cursor also runs Claude Code's hooks.
BEFORE_A_TOOL = [("cursor", "preToolUse"), ("claude-code", "PreToolUse")]
BEFORE_A_PROMPT = [("cursor", "beforeSubmitPrompt"), ("claude-code", "UserPromptSubmit")]


@pytest.mark.parametrize(("name", "event"), BEFORE_A_TOOL + BEFORE_A_PROMPT)
def test_a_teammate_without_thyma_is_neither_blocked_nor_granted_anything(tmp_path, name, event):
    environment = {"HOME": str(tmp_path), "PATH": os.defpath}
    replies = [run(command, {}, environment) for command in commands(tmp_path, name, event)]
    assert replies
    assert all(reply == {} for reply in replies)


@pytest.mark.parametrize(("name", "event"), BEFORE_A_TOOL)
def test_a_command_gets_an_empty_object_or_a_denial(machine, name, event):
    hook = commands(machine.folder, name, event)[0]
    harmless, risky = (
        cursor_payload(machine, tool_name="Shell", tool_input={"command": command})
        for command in ("ls", "git push --force origin main")
    )
    assert run(hook, harmless, machine.environment) == {}
    assert run(hook, risky, machine.environment)["permission"] == "deny"
    earlier = hook_command(name, Moment.BEFORE_COMMAND)
    assert run(earlier, harmless, machine.environment) == {}


def test_installing_again_upgrades_a_hook_that_may_print_nothing(tmp_path):
    file = install(tmp_path, "cursor")
    current = json.loads(file.read_text())
    current["hooks"]["preToolUse"][0]["timeout"] = 3
    earlier = json.loads(json.dumps(current))
    earlier["hooks"]["preToolUse"][0]["command"] = hook_command(
        "cursor", Moment.BEFORE_COMMAND, any_shell=True
    )
    file.write_text(json.dumps(earlier))
    assert json.loads(install(tmp_path, "cursor").read_text()) == current


@pytest.mark.parametrize("status", ["aborted", "error"])
def test_an_interrupted_turn_is_not_followed_up(machine, api, status):
    machine.run_hook("cursor", "session-start", cursor_payload(machine))
    ok(api.post("requests", json={"agent": "ops", "kind": "tidy"}))
    assert machine.run_hook("cursor", "stop", cursor_payload(machine, status=status)) == {}
    finished = machine.run_hook("cursor", "stop", cursor_payload(machine, status="completed"))
    assert "Before you stop" in finished["followup_message"]
