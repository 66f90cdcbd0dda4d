"""opencode. Its hooks are a JavaScript plugin, opencode.js, that forwards each event."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from thyma.hosts.base import Hook, Host, dig, patched_files, paths, text
from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import (
    ALLOWED_COMMANDS,
    MCP_NAME,
    Component,
    ConfigValue,
    ManagedFile,
    Scope,
    Setting,
    hook_command,
    mcp_entry,
)
from thyma.shared.json_type import Json

# A plugin that an earlier release installed does not send the session's parent.
_BUILT_IN_SUBAGENTS = ("general", "explore")


class Opencode(Host):
    name = "opencode"
    title = "opencode"
    programs = ("opencode",)
    shell_marker = "OPENCODE"
    context_moments = frozenset({Moment.PROMPT, Moment.AT_FILE, Moment.AFTER_TOOL})
    hooks = (
        Hook("chat.message", Moment.PROMPT),
        Hook("tool.execute.before", Moment.BEFORE_COMMAND),
        Hook("tool.execute.before", Moment.BEFORE_EDIT),
        Hook("tool.execute.after", Moment.AT_FILE),
        Hook("tool.execute.after", Moment.AFTER_TOOL),
        Hook("experimental.session.compacting", Moment.COMPACT),
        Hook("session.idle", Moment.STOP),
    )

    def user_folder(self, scope: Scope) -> Path:
        return scope.folder(".config", "XDG_CONFIG_HOME") / "opencode"

    def hooks_file(self, scope: Scope) -> Path:
        folder = scope.root / ".opencode" if scope.root else self.user_folder(scope)
        return folder / "plugins" / "thyma.js"

    def settings(self, scope: Scope) -> Iterator[Setting]:
        plugin = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
        command = json.dumps(hook_command(self.name, '"$0"'))
        yield ManagedFile(
            Component.HOOKS, self.hooks_file(scope), plugin.replace('"@COMMAND@"', command)
        )
        with_comments = (scope.root or self.user_folder(scope)) / "opencode.jsonc"
        file = with_comments if with_comments.exists() else with_comments.with_suffix(".json")
        entry = mcp_entry()
        server = {"type": "local", "command": [entry["command"], *entry["args"]]}
        yield ConfigValue(Component.MCP, file, ("mcp", MCP_NAME), server)
        # Under the key "bash", these rules would override a `"bash": "ask"` in the user's other
        # config file, and every command would run without approval. The pattern "bash*" adds to it
        # instead.
        for allowed in ALLOWED_COMMANDS:
            yield ConfigValue(
                Component.ALLOW, file, ("permission", "bash*", f"thyma {allowed} *"), "allow"
            )

    def parse(self, moment: Moment, payload: Json) -> Event:
        hook_input, result = payload.get("input"), payload.get("output")
        arguments = dig(hook_input, "args") or dig(result, "args")
        parts = found if isinstance(found := dig(result, "parts"), list) else []
        user_texts = [_unquoted(text(part, "text")) for part in parts if not dig(part, "synthetic")]
        files = paths(text(arguments, "filePath")) or patched_files(text(arguments, "patchText"))
        code = dig(result, "metadata", "exit")
        agent = text(result, "message", "agent")
        session = text(hook_input, "sessionID") or text(payload, "event", "properties", "sessionID")
        parent = text(payload, "parent")
        return Event(
            moment=moment,
            session=parent or session,
            folder=text(payload, "cwd"),
            loses_context=moment is Moment.COMPACT,
            is_subagent=bool(parent) or agent in _BUILT_IN_SUBAGENTS,
            subagent_id=parent and session,
            prompt="\n".join(filter(None, user_texts)),
            tool=text(hook_input, "tool"),
            command=text(arguments, "command"),
            command_folder=text(arguments, "workdir"),
            exit_code=code if isinstance(code, int) else None,
            output=text(result, "output"),
            files=files,
            written=files if moment is Moment.AFTER_TOOL else (),
        )

    def render(self, event: Event, answer: Answer) -> Json:
        return {name: value for name, value in asdict(answer).items() if value}


def _unquoted(prompt: str) -> str:
    """`opencode run` puts its argument in quotes, which would make it pass for a quotation."""
    inner = prompt[1:-1]
    is_wrapped = prompt == f'"{inner}"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_wrapped else prompt
