"""Codex."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from thyma.hosts.base import Hook, Host, common_event, dig, patched_files, text
from thyma.hosts.events import Event, Moment
from thyma.hosts.settings import (
    ALLOWED_COMMANDS,
    MCP_NAME,
    MCP_VARIABLES,
    Component,
    ConfigValue,
    ManagedFile,
    Scope,
    Setting,
    mcp_entry,
)
from thyma.shared.json_type import Json

_TRANSCRIPT_TAIL_BYTES = 128 * 1024


class Codex(Host):
    name = "codex"
    title = "Codex"
    programs = ("codex",)
    session_variable = "CODEX_THREAD_ID"
    uses_own_shell = True
    hooks = (
        Hook("SessionStart", Moment.SESSION_START),
        Hook("UserPromptSubmit", Moment.PROMPT),
        Hook("PreToolUse", Moment.BEFORE_COMMAND, "^Bash$"),
        Hook("PreToolUse", Moment.AT_FILE, "^apply_patch$"),
        Hook("PostToolUse", Moment.AFTER_TOOL, "^(Bash|apply_patch)$"),
        Hook("PreCompact", Moment.COMPACT),
        Hook("Stop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".codex", "CODEX_HOME")

    def _folder(self, scope: Scope) -> Path:
        return scope.root / ".codex" if scope.root else self.user_folder(scope)

    def hooks_file(self, scope: Scope) -> Path:
        return self._folder(scope) / "hooks.json"

    def settings(self, scope: Scope) -> Iterator[Setting]:
        yield from self.hook_items(scope)
        config, keys = self._folder(scope) / "config.toml", ("mcp_servers", MCP_NAME)
        yield ConfigValue(
            Component.MCP, config, keys, mcp_entry() | {"env_vars": list(MCP_VARIABLES)}
        )
        yield ConfigValue(
            Component.ALLOW, config, (*keys, "default_tools_approval_mode"), "approve"
        )
        # An allowed command also runs outside the sandbox, which has no network.
        rule = f'prefix_rule(pattern=["thyma", {json.dumps(ALLOWED_COMMANDS)}], decision="allow")\n'
        yield ManagedFile(Component.ALLOW, self._folder(scope) / "rules" / "thyma.rules", rule)

    def disabling_settings(self, scope: Scope) -> Iterator[ConfigValue]:
        yield ConfigValue(
            Component.HOOKS, self._folder(scope) / "config.toml", ("features", "hooks"), False
        )

    def manual_steps(self, scope: Scope) -> list[str]:
        trust = "Trust this project, then approve" if scope.root else "Approve"
        return [f"{trust} Thyma's hooks with /hooks. Until then Codex skips them in silence."]

    def parse(self, moment: Moment, payload: Json) -> Event:
        event = common_event(moment, payload)
        if payload.get("tool_name") == "apply_patch":
            files = patched_files(event.command)
            written = files if moment is Moment.AFTER_TOOL else ()
            return replace(event, command="", files=files, written=written)
        if moment is not Moment.AFTER_TOOL:
            return event
        output = text(payload, "tool_response")
        return replace(event, output=output, exit_code=_exit_code(payload, len(output)))


def _exit_code(payload: Json, output_length: int) -> int | None:
    """Read the exit code from the transcript, its only source. That format is not stable."""
    call, transcript = text(payload, "tool_use_id"), Path(text(payload, "transcript_path"))
    try:
        if not (call and transcript.is_file()):
            return None
        with transcript.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _TRANSCRIPT_TAIL_BYTES - 4 * output_length))
            lines = file.read().split(b"\n")
        for line in reversed(lines):
            if b'"item_completed"' in line and call.encode() in line:
                item = dig(json.loads(line), "payload", "item")
                if dig(item, "id") == call:
                    return code if isinstance(code := item.get("exit_code"), int) else None
    except (OSError, ValueError):
        pass
    return None
