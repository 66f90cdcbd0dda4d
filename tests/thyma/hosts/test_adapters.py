"""Each adapter against what its tool really sends, and what it documents."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyma.hosts import HOSTS
from thyma.hosts.events import Answer, Event, Moment

CAPTURED = {
    "claude-code-2.1.358": "claude-code",
    "codex-0.177.3": "codex",
    "copilot-1.0.102": "copilot",
    "copilot-1.0.102-claude-settings": "copilot",
    "gemini-cli-0.72.0": "gemini",
    "opencode-1.19.5": "opencode",
}
FAILING = 'sh -c "echo out; echo boom >&2; exit 3"'


def captured_events(shared_data, folder):
    host = HOSTS[CAPTURED[folder]]
    installed = HOSTS["claude-code"] if "claude" in folder else host
    for_other_tools = (Moment.AT_FILE, Moment.BEFORE_EDIT, Moment.DELEGATE, Moment.SUBAGENT_STOP)
    moments = {
        event: moment for event, moment, _ in installed.hooks if moment not in for_other_tools
    }
    events = {}
    for path in (shared_data / "hook-payloads" / folder).glob("*.json"):
        name, _, case = path.stem.partition(".shell-" if ".shell-" in path.stem else ".write")
        if name in moments:
            payload = {"cwd": "/srv/project"} | json.loads(path.read_text())
            payload["transcript_path"] = str(path.with_name("transcript-excerpt.jsonl"))
            assert installed.real_sender(payload, {"COPILOT_CLI": "1"}) == host.name
            events[moments[name], case] = host.parse(moments[name], payload)
    return events


@pytest.mark.parametrize("folder", CAPTURED)
def test_captured_payloads_become_the_same_events(shared_data, folder):
    events = captured_events(shared_data, folder)
    assert len({event.session for event in events.values()} - {""}) == 1
    assert {event.folder for event in events.values()} == {"/srv/project"}
    assert not any(event.loses_context for event in events.values())
    assert events[Moment.PROMPT, ""].prompt.strip('"') == "run the demo"
    assert events[Moment.BEFORE_COMMAND, "fail"].command == FAILING
    failed, passed = events[Moment.AFTER_TOOL, "fail"], events[Moment.AFTER_TOOL, "ok"]
    assert (failed.command, failed.exit_code) == (FAILING, 3)
    assert sorted(failed.output.split()) == ["boom", "out"]
    assert (passed.exit_code, passed.output.strip(), passed.written) == (0, "hello", ())
    wrote = events[Moment.AFTER_TOOL, ""]
    assert ([path.removeprefix("/srv/project/") for path in wrote.written], wrote.command) == (
        ["note.md"],
        "",
    )
    assert (Moment.STOP, "") in events


@pytest.mark.parametrize(
    ("host", "payload", "outcome"),
    [
        ("cursor", {"tool_output": '{"stdout": "fine", "exitCode": 0}'}, (0, "fine")),
        ("cursor", {"failure_type": "error", "error_message": "boom"}, (1, "boom")),
        ("cursor", {"failure_type": "permission_denied", "error_message": "no"}, (None, "no")),
        ("antigravity", {"error": "exit status 3"}, (3, "exit status 3")),
        ("muse", {"error": "Exit code 3\nboom"}, (3, "boom")),
    ],
)
def test_documented_payloads_give_the_commands_outcome(host, payload, outcome):
    payload |= dict.fromkeys(("conversation_id", "conversationId", "session_id"), "s")
    payload |= dict.fromkeys(("workspace_roots", "workspacePaths"), ["/srv"])  # noqa: RUF024
    payload |= {"tool_input": {"command": "ls"}, "toolCall": {"args": {"CommandLine": "ls"}}}
    event = HOSTS[host].parse(Moment.AFTER_TOOL, payload)
    assert (event.session, event.command, event.exit_code, event.output) == ("s", "ls", *outcome)


NESTED_DENIAL = {
    "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "why",
    }
}
DENIALS = {
    "claude-code": NESTED_DENIAL,
    "codex": NESTED_DENIAL,
    "muse": NESTED_DENIAL,
    "copilot": {"permissionDecision": "deny", "permissionDecisionReason": "why"},
    "cursor": {"permission": "deny", "user_message": "why", "agent_message": "why"},
    "gemini": {"decision": "deny", "reason": "why"},
    "antigravity": {"decision": "deny", "reason": "why"},
    "opencode": {"deny": "why"},
}


@pytest.mark.parametrize("name", HOSTS)
def test_a_denial_has_the_tools_shape_and_a_warning_grants_nothing(name):
    host, event = HOSTS[name], Event(moment=Moment.BEFORE_COMMAND, session="s", folder="/")
    assert host.render(event, Answer(deny="why")) == DENIALS[name]
    assert host.render(event, Answer()) == {}
    warning = json.dumps(host.render(event, Answer(context="careful")))
    assert "careful" in warning
    assert "allow" not in warning


KEYS = st.sampled_from(
    "tool_input toolArgs toolCall args command input output parts metadata exit tool_response "  # noqa: SIM905
    "toolResult tool_output error prompt source workspace_roots path transcript_path".split()
)
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, VALUES))
def test_a_payload_of_any_shape_gives_an_event_of_plain_text(payload):
    for host in HOSTS.values():
        for hook in host.hooks:
            event = host.parse(hook.moment, payload)
            texts = (event.session, event.folder, event.prompt, event.command, event.output)
            assert all(isinstance(each, str) for each in (*texts, *event.written))
