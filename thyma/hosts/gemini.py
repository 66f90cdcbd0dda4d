"""Gemini CLI."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from thyma.client.project_file import worktree_of
from thyma.hooks.last_run import last_run_at
from thyma.hosts.base import Hook, Host, common_event, text, texts
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import (
    ALLOWED_COMMANDS,
    MCP_NAME,
    TOOL_TIMEOUT_SECONDS,
    Component,
    ConfigListItem,
    ConfigValue,
    ManagedFile,
    Scope,
    Setting,
    mcp_entry,
)
from thyma.shared.json_type import Json

# The status lines come last, after output that may hold such a line itself.
_STATUS = re.compile(
    r"(?:^(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*\n?)+"
    r"(?:</untrusted_context>)?\s*\Z",
    re.MULTILINE,
)
# The priority is that of `tools.allowed`, so `tools.exclude` still overrides it.
_POLICY = f"""[[rule]]
toolName = "run_shell_command"
commandPrefix = {json.dumps([f"thyma {command}" for command in ALLOWED_COMMANDS])}
decision = "allow"
priority = 300
"""
_ALLOWED = ("tools", "allowed")
_OUTDATED_RULES = [f"run_shell_command(thyma {command})" for command in ALLOWED_COMMANDS]


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    programs = ("gemini",)
    shell_marker = "GEMINI_CLI"
    context_moments = Host.context_moments - {Moment.BEFORE_COMMAND}
    marks_subagents = False
    timeout = TOOL_TIMEOUT_SECONDS * 1000
    hooks = (
        Hook("SessionStart", Moment.SESSION_START),
        Hook("BeforeAgent", Moment.PROMPT),
        Hook("BeforeTool", Moment.BEFORE_COMMAND, "^run_shell_command$"),
        Hook("BeforeTool", Moment.BEFORE_EDIT, "^(write_file|replace)$"),
        Hook("AfterTool", Moment.AT_FILE, "^(read_file|read_many_files)$"),
        Hook("AfterTool", Moment.AFTER_TOOL, "^(run_shell_command|write_file|replace)$"),
        Hook("BeforeTool", Moment.DELEGATE, "^invoke_agent$"),
        Hook("AfterTool", Moment.SUBAGENT_STOP, "^invoke_agent$"),
        Hook("PreCompress", Moment.COMPACT),
        Hook("AfterAgent", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder("", "GEMINI_CLI_HOME") / ".gemini"

    def hooks_file(self, scope: Scope) -> Path:
        return (scope.root / ".gemini" if scope.root else self.user_folder(scope)) / "settings.json"

    def settings(self, scope: Scope) -> Iterator[Setting]:
        yield from self.hook_items(scope)
        file, keys = self.hooks_file(scope), ("mcpServers", MCP_NAME)
        # Gemini CLI does not pass variables that are named like secrets to MCP servers.
        server = mcp_entry() | {"env": {"THYMA_TOKEN": "${THYMA_TOKEN:-}"}}
        yield ConfigValue(Component.MCP, file, keys, server)
        yield ConfigValue(Component.ALLOW, file, (*keys, "trust"), True)
        # Gemini CLI reads no policies from a repository.
        if not scope.root:
            yield ManagedFile(Component.ALLOW, file.parent / "policies" / "thyma.toml", _POLICY)

    def outdated_settings(self, scope: Scope) -> Iterator[ConfigListItem]:
        # One shell command in this list makes Gemini CLI deny all that are not in it.
        for rule in _OUTDATED_RULES:
            yield ConfigListItem(Component.ALLOW, self.hooks_file(scope), _ALLOWED, rule)

    def needs_outdated_settings(self, config: Json) -> bool:
        rules = set(texts(config, *_ALLOWED)).difference(_OUTDATED_RULES)
        return any(rule.startswith("run_shell_command(") for rule in rules)

    def disabling_settings(self, scope: Scope) -> Iterator[ConfigValue]:
        yield ConfigValue(
            Component.HOOKS, self.hooks_file(scope), ("hooksConfig", "enabled"), False
        )

    def manual_steps(self, scope: Scope) -> list[str]:
        step = (
            "Trust this folder when it asks. For allow rules in its shell, run "
            "`thyma install gemini --user --allow`."
        )
        return [step] if scope.root else []

    def can_ask(self, payload: Json, environment: Mapping[str, str]) -> bool:
        """Given "ask", a headless session hangs. Only an interactive one logs what was typed."""
        with suppress(OSError, ValueError, IndexError, TypeError):
            log = Path(text(payload, "transcript_path")).parents[1] / "logs.json"
            worktree = worktree_of(Path(text(payload, "cwd")).resolve())
            # What was typed before this start says nothing about a session that was resumed.
            started_at = last_run_at(worktree, self.name, Moment.SESSION_START)
            return started_at is not None and any(
                datetime.fromisoformat(text(entry, "timestamp")) > started_at
                for entry in json.loads(log.read_bytes())
                if text(entry, "sessionId") == text(payload, "session_id")
            )
        return False

    def parse(self, moment: Moment, payload: Json) -> Event:
        event = common_event(moment, payload)
        if moment is Moment.COMPACT:
            # It also fires before every request, when it merely considers compressing.
            return replace(event, loses_context=payload.get("trigger") == "manual")
        if event.prompt.startswith("<hook_context>"):
            return replace(event, prompt=event.prompt.partition("</hook_context>")[2].lstrip())
        if included := texts(payload, "tool_input", "include"):
            return replace(event, files=included)
        if moment is not Moment.AFTER_TOOL or not event.command:
            return event
        return replace(
            event,
            exit_code=_exit_code(text(payload, "tool_response", "llmContent")),
            output=text(payload, "tool_response", "returnDisplay"),
        )

    def render(self, event: Event, answer: Answer) -> Json:
        if reason := answer.deny or answer.hand_over:
            return {"decision": "deny", "reason": reason}
        if answer.ask:
            return {"decision": "ask", "reason": answer.ask, "systemMessage": answer.ask}
        return super().render(event, answer)


def _exit_code(result: str) -> int | None:
    """A command that ran in the background, timed out or was cancelled has no status lines."""
    has_finished = result.removeprefix("<untrusted_context>\n").startswith("Output: ")
    if not (has_finished and (status := _STATUS.search(result[-500:]))):
        return None
    if code := re.search(r"(?m)^Exit Code: (\d{1,9})\n(?!.*Exit Code)", f"{status[0]}\n"):
        return int(code[1])
    return None if re.search(r"(?m)^(?:Error|Signal): ", status[0]) else 0
