"""Claude Code."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from thyma.hosts.base import Hook, Host, common_event, dig, text
from thyma.hosts.events import Event, Moment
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

_MAX_TASK_BYTES = 256 * 1024


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    programs = ("claude",)
    shell_marker = "CLAUDECODE"
    session_variable = "CLAUDE_CODE_SESSION_ID"
    # For Cursor, which runs these hooks too.
    json_moments = frozenset(
        {Moment.PROMPT, Moment.BEFORE_COMMAND, Moment.AT_FILE, Moment.DELEGATE}
    )
    hooks = (
        Hook("SessionStart", Moment.SESSION_START),
        Hook("UserPromptSubmit", Moment.PROMPT),
        Hook("PreToolUse", Moment.BEFORE_COMMAND, "Bash"),
        Hook("PreToolUse", Moment.AT_FILE, "Read|Write|Edit|MultiEdit|NotebookEdit"),
        Hook("PostToolUse", Moment.AFTER_TOOL, "Bash|Write|Edit|MultiEdit"),
        Hook("PostToolUseFailure", Moment.AFTER_TOOL, "Bash"),
        Hook("PreToolUse", Moment.DELEGATE, "Agent|Task"),
        Hook("SubagentStart", Moment.SUBAGENT_START),
        Hook("PreCompact", Moment.COMPACT),
        Hook("Stop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".claude", "CLAUDE_CONFIG_DIR")

    def _folder(self, scope: Scope) -> Path:
        return scope.root / ".claude" if scope.root else self.user_folder(scope)

    def hooks_file(self, scope: Scope) -> Path:
        return self._folder(scope) / "settings.json"

    def skills_folder(self, scope: Scope) -> Path:
        return self._folder(scope) / "skills"

    def settings(self, scope: Scope) -> Iterator[Setting]:
        yield from self.hook_items(scope)
        personal = scope.folder("", "CLAUDE_CONFIG_DIR") / ".claude.json"
        servers = scope.root / ".mcp.json" if scope.root else personal
        yield ConfigValue(
            Component.MCP, servers, ("mcpServers", MCP_NAME), {"type": "stdio", **mcp_entry()}
        )
        rules = [f"Bash(thyma {command}:*)" for command in ALLOWED_COMMANDS]
        rules += [f"mcp__{MCP_NAME}__{tool}" for tool in ALLOWED_TOOLS]
        for rule in rules:
            yield ConfigListItem(
                Component.ALLOW, self.hooks_file(scope), ("permissions", "allow"), rule
            )

    def disabling_settings(self, scope: Scope) -> Iterator[ConfigValue]:
        shared = self.hooks_file(scope)
        for file in [shared.with_name("settings.local.json"), shared] if scope.root else [shared]:
            yield ConfigValue(Component.HOOKS, file, ("disableAllHooks",), True)

    def manual_steps(self, scope: Scope) -> list[str]:
        return ["Trust this folder and the `thyma` MCP server when it asks."] if scope.root else []

    def real_sender(self, payload: Json, environment: Mapping[str, str]) -> str:
        # Cursor and Copilot also run Claude Code's hooks. An environment variable alone proves
        # nothing, because it may be inherited.
        if "cursor_version" in payload:
            return "cursor"
        return "copilot" if "timestamp" in payload and "COPILOT_CLI" in environment else self.name

    def subagent_task(self, event: Event) -> str:
        """The first line of its transcript, which is written only after it has started."""
        folder = Path(event.transcript.removesuffix(".jsonl"), "subagents")
        try:
            with (folder / f"agent-{event.subagent_id}.jsonl").open("rb") as file:
                return text(json.loads(file.readline(_MAX_TASK_BYTES)), "message", "content")
        except (OSError, ValueError):
            return ""

    def can_ask(self, payload: Json, environment: Mapping[str, str]) -> bool:
        # In the other modes, the user has chosen not to be asked, and may have left.
        is_asking = payload.get("permission_mode") in ("default", "acceptEdits", "plan")
        # A version that does not set this takes "ask" for a denial when nobody is there.
        return is_asking and environment.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"

    def parse(self, moment: Moment, payload: Json) -> Event:
        return with_outcome(common_event(moment, payload), payload)


def with_outcome(event: Event, payload: Json) -> Event:
    """Add the exit code and output. A failure's exit code appears only in its error message."""
    if event.moment is not Moment.AFTER_TOOL or not event.command or payload.get("is_interrupt"):
        return event
    if error := text(payload, "error"):
        found = re.match(r"Exit code (\d{1,9})\n?", error)
        output = error[found.end() :] if found else error
        return replace(event, exit_code=int(found[1]) if found else 1, output=output)
    if _has_not_finished(payload):
        return event
    streams = (text(payload, "tool_response", name) for name in ("stdout", "stderr"))
    return replace(event, exit_code=0, output="\n".join(filter(None, streams)))


def _has_not_finished(payload: Json) -> bool:
    """Whether the command was interrupted, or started in or moved to the background."""
    return bool(
        dig(payload, "tool_input", "run_in_background")
        or dig(payload, "tool_response", "backgroundTaskId")
        or dig(payload, "tool_response", "interrupted")
    )
