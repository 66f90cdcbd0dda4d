"""Google Antigravity, from its documentation."""

import re
from collections.abc import Iterator
from pathlib import Path

from thyma.hosts.base import Hook, Host, dig, paths, text, texts
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import MCP_NAME, Component, ConfigValue, Scope, Setting, mcp_entry
from thyma.shared.json_type import Json

_WRITE_TOOLS = "write_to_file|replace_file_content|multi_replace_file_content"


class Antigravity(Host):
    name = "antigravity"
    title = "Antigravity"
    programs = ("agy", "antigravity")
    session_variable = "ANTIGRAVITY_CONVERSATION_ID"
    context_moments = frozenset({Moment.SESSION_START, Moment.TURN})
    uses_own_shell = True
    hooks = (
        Hook("SessionStart", Moment.SESSION_START),
        Hook("PreInvocation", Moment.TURN),
        Hook("PreToolUse", Moment.BEFORE_COMMAND, "run_command"),
        Hook("PostToolUse", Moment.AFTER_TOOL, f"run_command|{_WRITE_TOOLS}"),
        Hook("PostToolUse", Moment.AT_FILE, "view_file"),
        Hook("Stop", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".gemini/config")

    def _folder(self, scope: Scope) -> Path:
        return scope.root / ".agents" if scope.root else self.user_folder(scope)

    def hooks_file(self, scope: Scope) -> Path:
        return self._folder(scope) / "hooks.json"

    def skills_folder(self, scope: Scope) -> Path:
        return self._folder(scope) / "skills"

    def handler(self, hook: Hook, command: str) -> Json:
        handler = {"command": command, "timeout": self.timeout}
        return {"hooks": [handler]} if hook.matcher else handler

    def settings(self, scope: Scope) -> Iterator[Setting]:
        yield from self.hook_items(scope, under="thyma")
        servers = self._folder(scope) / "mcp_config.json"
        yield ConfigValue(Component.MCP, servers, ("mcpServers", MCP_NAME), mcp_entry())

    def parse(self, moment: Moment, payload: Json) -> Event:
        arguments = dig(payload, "toolCall", "args")
        command = text(arguments, "CommandLine")
        after = moment is Moment.AFTER_TOOL
        error = text(payload, "error")
        status = re.search(r"exit status (\d{1,9})", error)
        # `error` is also empty while a command is still running, so that does not mean success.
        code = int(status[1]) if status else 1 if error else None
        return Event(
            moment=moment,
            session=text(payload, "conversationId"),
            folder=text(payload, "workspacePaths", 0),
            other_folders=texts(payload, "workspacePaths"),
            command=command,
            command_folder=text(arguments, "Cwd"),
            exit_code=code if after and command else None,
            output=error,
            files=paths(text(arguments, "TargetFile"), text(arguments, "AbsolutePath")),
            written=paths(text(arguments, "TargetFile")) if after and not error else (),
        )

    def render(self, event: Event, answer: Answer) -> Json:
        # Never answer "allow" before a command: that would skip the user's approval.
        if answer.deny:
            return {"decision": "deny", "reason": answer.deny}
        if answer.hand_over:
            return {"decision": "continue", "reason": answer.hand_over}
        step = {"systemMessage": {"systemMessage": answer.context}}
        return {"injectSteps": [step]} if answer.context else {}
