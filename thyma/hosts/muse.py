"""Muse Code, from its users' notes. Its payloads and answers follow Claude Code's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from thyma.hosts.base import Hook, Host, common_event
from thyma.hosts.claude_code import with_outcome
from thyma.hosts.events import Event, Moment
from thyma.hosts.settings import MCP_NAME, Component, ConfigValue, Scope, Setting, mcp_entry
from thyma.shared.json_type import Json


class Muse(Host):
    name = "muse"
    title = "Muse Code"
    programs = ("muse",)
    uses_own_shell = True
    # No matchers, since its shell tool's name is not documented.
    hooks = (
        Hook("SessionStart", Moment.SESSION_START),
        Hook("UserPromptSubmit", Moment.PROMPT),
        Hook("PreToolUse", Moment.BEFORE_COMMAND),
        Hook("PostToolUse", Moment.AFTER_TOOL),
        Hook("PostToolUseFailure", Moment.AFTER_TOOL),
        Hook("PreCompact", Moment.COMPACT),
        Hook("Stop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".config", "XDG_CONFIG_HOME") / "muse"

    def hooks_file(self, scope: Scope) -> Path:
        personal = self.user_folder(scope) / "settings.json"
        return scope.root / ".muse" / "hooks.json" if scope.root else personal

    def settings(self, scope: Scope) -> Iterator[Setting]:
        file = self.hooks_file(scope)
        if not scope.root:
            yield ConfigValue(Component.HOOKS, file, ("schema_version",), 1, is_required=True)
            # Muse accepts either key, but ignores every server if both are present.
            key = "mcpServers"
            with suppress(OSError):
                key = "mcp_servers" if b'"mcp_servers"' in file.read_bytes() else key
            server = {"transport": "stdio", **mcp_entry(), "mode": "optional"}
            yield ConfigValue(Component.MCP, file, (key, MCP_NAME), server)
        yield from self.hook_items(scope)

    def manual_steps(self, scope: Scope) -> list[str]:
        notes = []
        if scope.root:
            notes.append("Trust the workspace. For MCP too, run `thyma install muse --user`.")
        if scope.environment.get("THYMA_HOME"):
            notes.append("Its hooks see no THYMA_HOME. Link ~/.local/share/thyma to that folder.")
        return notes

    def parse(self, moment: Moment, payload: Json) -> Event:
        event = with_outcome(common_event(moment, payload), payload)
        event = replace(event, is_folder_certain=bool(event.command_folder))
        if payload.get("tool_name") in ("write_file", "edit_file"):
            return event
        is_read = payload.get("tool_name") == "read_file"
        return replace(event, files=event.files if is_read else (), written=())
