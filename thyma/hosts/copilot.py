"""GitHub Copilot CLI."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from thyma.hosts.base import Hook, Host, patched_files, paths, text
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import MCP_NAME, Component, ConfigValue, Scope, Setting, mcp_entry
from thyma.shared.json_type import Json

_EXIT = re.compile(r"\n?<[^<>\n]{0,80} exit code (\d{1,9})>\s*$")


class Copilot(Host):
    name = "copilot"
    title = "GitHub Copilot CLI"
    programs = ("copilot",)
    shell_marker = "COPILOT_CLI"
    session_variable = "COPILOT_AGENT_SESSION_ID"
    shows_user_messages = False
    hooks = (
        Hook("sessionStart", Moment.SESSION_START),
        Hook("userPromptSubmitted", Moment.PROMPT),
        Hook("preToolUse", Moment.BEFORE_COMMAND, "bash"),
        Hook("preToolUse", Moment.AT_FILE, "view|create|edit|apply_patch"),
        Hook("postToolUse", Moment.AFTER_TOOL, "bash|create|edit|apply_patch"),
        Hook("preCompact", Moment.COMPACT),
        Hook("agentStop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".copilot", "COPILOT_HOME")

    def hooks_file(self, scope: Scope) -> Path:
        folder = scope.root / ".github" if scope.root else self.user_folder(scope)
        return folder / "hooks" / "thyma.json"

    def handler(self, hook: Hook, command: str) -> Json:
        return {"type": "command", "bash": command, "timeoutSec": self.timeout}

    def settings(self, scope: Scope) -> Iterator[Setting]:
        yield ConfigValue(
            Component.HOOKS, self.hooks_file(scope), ("version",), 1, is_required=True
        )
        yield from self.hook_items(scope)
        personal = self.user_folder(scope) / "mcp-config.json"
        servers = scope.root / ".mcp.json" if scope.root else personal
        yield ConfigValue(
            Component.MCP, servers, ("mcpServers", MCP_NAME), {"type": "stdio", **mcp_entry()}
        )

    def manual_steps(self, scope: Scope) -> list[str]:
        return [
            *(["Trust this folder when it asks."] if scope.root else []),
            f"It reads no allow rules from a file. To be asked less, add --allow-tool {MCP_NAME}.",
        ]

    def can_ask(self, payload: Json, environment: Mapping[str, str]) -> bool:
        # Only its interactive sessions set this. Any other takes "ask" for a denial.
        return "COPILOT_LOADER_PID" in environment

    def parse(self, moment: Moment, payload: Json) -> Event:
        """When Copilot runs Claude Code's hooks, the same fields arrive in snake_case."""
        arguments = payload.get("toolArgs") or payload.get("tool_input")
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        output = text(payload, "toolResult", "textResultForLlm") or text(
            payload, "tool_result", "text_result_for_llm"
        )
        files = paths(text(arguments, "path"))
        if payload.get("toolName") == "apply_patch":
            files = patched_files(text(arguments) or text(arguments, "input"))
        # The result says "success" whatever the command did.
        ending = _EXIT.search(output, max(0, len(output) - 200))
        session = text(payload, "sessionId") or text(payload, "session_id")
        parent = text(payload, "parentAgentId") or text(payload, "parent_agent_id")
        subagent_id = text(payload, "agentId") or text(payload, "agent_id") or (parent and session)
        return Event(
            moment=moment,
            session=parent or session,
            folder=text(payload, "cwd"),
            name=text(payload, "hook_event_name"),
            loses_context=moment is Moment.COMPACT,
            is_subagent=bool(subagent_id),
            subagent_id=subagent_id,
            prompt=text(payload, "prompt"),
            tool=text(payload, "toolName"),
            command=text(arguments, "command"),
            is_folder_certain=not text(arguments, "shellId"),
            exit_code=int(ending[1]) if ending else None,
            output=output[: ending.start()] if ending else output,
            files=files,
            written=files if moment is Moment.AFTER_TOOL else (),
        )

    def render(self, event: Event, answer: Answer) -> Json:
        nested = super().render(event, replace(answer, user_message=""))
        flat = nested.get("hookSpecificOutput", nested).copy()
        flat.pop("hookEventName", None)
        return dict(flat | nested if event.name else flat)
