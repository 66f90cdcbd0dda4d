"""Cursor, from its documentation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from thyma.hosts.base import Hook, Host, common_event, dig, text, texts
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import (
    ALLOWED_COMMANDS,
    ALLOWED_TOOLS,
    MCP_NAME,
    Component,
    ConfigListItem,
    ConfigValue,
    Scope,
    Setting,
    mcp_entry,
)
from thyma.shared.json_type import Json


class Cursor(Host):
    name = "cursor"
    title = "Cursor"
    programs = ("cursor", "cursor-agent")
    shell_marker = "CURSOR_AGENT"
    shows_user_messages = False
    uses_own_shell = True
    # Cursor counts no output as a failure, and some versions then block the action. It accepts
    # `{}`, which unlike `"permission": "allow"` cannot skip the user's approval.
    json_moments = frozenset(Moment)
    hooks = (
        Hook("sessionStart", Moment.SESSION_START),
        Hook("beforeSubmitPrompt", Moment.PROMPT),
        Hook("preToolUse", Moment.BEFORE_COMMAND, "Shell"),
        Hook("preToolUse", Moment.BEFORE_EDIT, "Write"),
        Hook("postToolUse", Moment.AFTER_TOOL, "Shell|Write"),
        Hook("postToolUse", Moment.AT_FILE, "Read"),
        Hook("postToolUseFailure", Moment.AFTER_TOOL, "Shell"),
        Hook("preCompact", Moment.COMPACT),
        Hook("stop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".cursor")

    def hooks_file(self, scope: Scope) -> Path:
        return (scope.root / ".cursor" if scope.root else self.user_folder(scope)) / "hooks.json"

    def handler(self, hook: Hook, command: str) -> Json:
        return {"command": command, "timeout": self.timeout}

    def settings(self, scope: Scope) -> Iterator[Setting]:
        hooks = self.hooks_file(scope)
        yield ConfigValue(Component.HOOKS, hooks, ("version",), 1, is_required=True)
        yield from self.hook_items(scope)
        # The editor does not start servers in the project's folder.
        server = {"type": "stdio", **mcp_entry("--folder", "${workspaceFolder}")}
        yield ConfigValue(
            Component.MCP, hooks.with_name("mcp.json"), ("mcpServers", MCP_NAME), server
        )
        if scope.root:
            # A project's file must have a `deny` list, which might replace each teammate's own.
            return
        permissions = hooks.with_name("cli-config.json")
        rules = [f"Shell(thyma:{command}*)" for command in ALLOWED_COMMANDS]
        for rule in (*rules, *(f"Mcp({MCP_NAME}:{tool})" for tool in ALLOWED_TOOLS)):
            yield ConfigListItem(Component.ALLOW, permissions, ("permissions", "allow"), rule)
        yield ConfigValue(
            Component.ALLOW, permissions, ("permissions", "deny"), [], is_required=True
        )

    def manual_steps(self, scope: Scope) -> list[str]:
        steps = ["Trust the workspace, and turn on the `thyma` server in the MCP settings."]
        if scope.root:
            steps.append("For allow rules, run `thyma install cursor --user --allow`.")
        return steps

    def parse(self, moment: Moment, payload: Json) -> Event:
        subagent_id = text(payload, "parent_tool_call_id")
        event = common_event(moment, payload)
        event = replace(
            event,
            other_folders=texts(payload, "workspace_roots"),
            is_folder_certain=bool(event.command_folder),
            session=text(payload, "conversation_id"),
            folder=text(payload, "cwd") or text(payload, "workspace_roots", 0),
            is_subagent=bool(subagent_id),
            subagent_id=subagent_id,
            was_interrupted=payload.get("status") in ("aborted", "error"),
        )
        if moment is not Moment.AFTER_TOOL or not event.command:
            return event
        if "failure_type" in payload:
            # Denials and timeouts come this way too, and no exit code ever does.
            failed = payload["failure_type"] == "error"
            output = text(payload, "error_message")
            return replace(event, exit_code=1 if failed else None, output=output)
        result = None
        with suppress(ValueError):
            result = json.loads(text(payload, "tool_output"))
        code = dig(result, "exitCode")
        output = text(result, "output") or text(result, "stdout")
        return replace(event, exit_code=code if isinstance(code, int) else None, output=output)

    def render(self, event: Event, answer: Answer) -> Json:
        if answer.deny:
            return {"permission": "deny", "user_message": answer.deny, "agent_message": answer.deny}
        if answer.hand_over:
            return {"followup_message": answer.hand_over}
        parts = {"additional_context": answer.context, "user_message": answer.user_message}
        return {name: value for name, value in parts.items() if value}
