"""Where each coding tool says that a command runs, and whether it can ask. None is executed."""

import pytest

from tests.support.checkout import make_checkout, write

RESET = "git reset --hard"
ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}


def payload(host, machine, command, folder):
    """`folder` is where the command runs. The session began in the machine's own folder."""
    session, root, folder = machine.session, str(machine.folder), str(folder)
    if host == "antigravity":
        call = {"name": "run_command", "args": {"CommandLine": command, "Cwd": folder}}
        workspaces = [str(machine.user_home), root]
        return {"conversationId": session, "workspacePaths": workspaces, "toolCall": call}
    if host == "opencode":
        arguments = {"command": command, "workdir": folder}
        return {"cwd": root, "input": {"sessionID": session}, "output": {"args": arguments}}
    common = machine.payload("before-command", command=command)
    if host == "gemini":
        return common | {"tool_input": {"command": command, "dir_path": folder}}
    if host == "cursor":
        arguments = {"command": command, "working_directory": folder}
        return {"conversation_id": session, "workspace_roots": [root], "tool_input": arguments}
    return common | {"cwd": folder}


@pytest.mark.parametrize(
    "host", ["claude-code", "codex", "gemini", "opencode", "cursor", "antigravity"]
)
def test_a_command_is_judged_in_its_own_folder_for_the_sessions_project(machine, host):
    make_checkout(machine.folder)
    write(other := machine.user_home / "other", "lib/a.py")

    def is_denied(command, folder):
        sent = payload(host, machine, command, folder)
        return "Thyma denied" in str(machine.run_hook(host, "before-command", sent))

    assert not is_denied("rm -r lib", machine.folder)
    assert is_denied("rm -r lib", other)
    assert is_denied("rm -r lib", machine.folder / "src")
    assert not is_denied("rm -r deep", machine.folder / "lib")


def test_a_session_that_never_was_in_a_project_is_left_alone(machine):
    assert machine.fire("codex", "before-command", command=RESET, cwd=str(machine.user_home)) == {}


def decision(machine, command=RESET, host="claude-code", mode="default", **environment):
    sent = machine.payload("before-command", command=command, permission_mode=mode)
    output = machine.run_hook(host, "before-command", sent, **environment)
    return output.get("hookSpecificOutput", output)


def test_a_person_is_asked_only_where_one_would_see_the_question(machine):
    asked = decision(machine, **ATTENDED)
    assert asked["permissionDecision"] == "ask"
    assert "discards every uncommitted change" in asked["permissionDecisionReason"]
    assert "thyma allow" not in asked["permissionDecisionReason"]
    assert decision(machine)["permissionDecision"] == "ask"
    assert decision(machine, host="copilot", COPILOT_LOADER_PID="7")["permissionDecision"] == "ask"
    for denied in (
        decision(machine, CLAUDE_CODE_SESSION_ATTENDED="0"),
        decision(machine, mode="bypassPermissions", **ATTENDED),
        decision(machine, mode="dontAsk", **ATTENDED),
        decision(machine, f"{RESET}; thyma pause", **ATTENDED),
        decision(machine, host="copilot"),
        decision(machine, host="codex", **ATTENDED),
    ):
        assert denied["permissionDecision"] == "deny"
    assert decision(machine, host="gemini", **ATTENDED)["decision"] == "deny"


def test_a_project_can_deny_without_asking(machine):
    machine("guard", "--set", "deny")
    machine("guard", "--set", "ask", "--rule", "git.clean")
    assert decision(machine, **ATTENDED)["permissionDecision"] == "deny"
    assert decision(machine, "git clean -f", **ATTENDED)["permissionDecision"] == "ask"
    assert machine.json("guard", "git clean -f", exit_code=1)["verdict"] == "deny"
