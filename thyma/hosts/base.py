"""The adapter base class. Its defaults are Claude Code's contract, which most tools resemble."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from thyma.hosts.events import Answer, Event, Moment
from thyma.hosts.settings import (
    HOOK_PROGRAM,
    TOOL_TIMEOUT_SECONDS,
    Component,
    ConfigListItem,
    ConfigValue,
    Scope,
    Setting,
    hook_command,
    hook_mark,
)
from thyma.shared.json_type import Json

_FOLDER_ARGUMENTS = ("workdir", "dir_path", "working_directory", "cwd")


class Hook(NamedTuple):
    event: str
    moment: Moment
    matcher: str = ""


def dig(value: Any, *keys: str | int) -> Any:
    """A nested value, or None if any part of the payload is missing or has another type."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def text(value: Any, *keys: str | int) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def texts(value: Any, *keys: str | int) -> tuple[str, ...]:
    found = dig(value, *keys)
    return paths(*map(text, found)) if isinstance(found, list) else ()


def paths(*found: str) -> tuple[str, ...]:
    return tuple(path for path in found if path)


def patched_files(patch: str) -> tuple[str, ...]:
    """The files that an `apply_patch` call changes. OpenAI's models use it in several tools."""
    found = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", patch)
    return tuple(path.strip() for path in found)


class Host(ABC):
    name: str
    title: str
    programs: tuple[str, ...]
    hooks: tuple[Hook, ...]
    # Environment variables that the tool sets in the shell that runs an agent's commands.
    shell_marker = ""
    session_variable = ""
    # The moments at which the model sees a hook's output. At other moments the text is held back
    # for the next hook.
    context_moments = frozenset(
        {
            Moment.SESSION_START,
            Moment.PROMPT,
            Moment.SUBAGENT_START,
            Moment.BEFORE_COMMAND,
            Moment.AT_FILE,
            Moment.AFTER_TOOL,
        }
    )
    # The moments at which a hook must print `{}` if it has nothing to say.
    json_moments: frozenset[Moment] = frozenset()
    # Whether a subagent's events differ from its parent's.
    marks_subagents = True
    # Whether the user reliably sees `Answer.user_message`.
    shows_user_messages = True
    # Whether the tool runs hooks in the user's own shell, which may not be POSIX.
    uses_own_shell = False
    timeout: int = TOOL_TIMEOUT_SECONDS

    @abstractmethod
    def user_folder(self, scope: Scope) -> Path: ...

    @abstractmethod
    def hooks_file(self, scope: Scope) -> Path: ...

    @abstractmethod
    def settings(self, scope: Scope) -> Iterator[Setting]:
        """The tool's configuration for Thyma: hooks, the MCP server and allow rules."""

    @abstractmethod
    def parse(self, moment: Moment, payload: Json) -> Event: ...

    def manual_steps(self, scope: Scope) -> list[str]:
        """Set-up steps that the user must do inside the tool."""
        return []

    def disabling_settings(self, scope: Scope) -> Iterator[ConfigValue]:
        """The settings that disable all of the tool's hooks, highest precedence first."""
        return iter(())

    def outdated_settings(self, scope: Scope) -> Iterator[ConfigListItem]:
        """What an earlier Thyma wrote, and this one removes."""
        return iter(())

    def needs_outdated_settings(self, config: Json) -> bool:
        """Whether the user's own settings in that file only work together with them."""
        return False

    def skills_folder(self, scope: Scope) -> Path:
        return (scope.root or Path.home()) / ".agents" / "skills"

    def is_installed(self, scope: Scope) -> bool:
        try:
            found = self.hooks_file(scope).read_bytes().replace(b"\0", b"")
        except OSError:
            return False
        return f"{HOOK_PROGRAM} {self.name} ".encode() in found

    def real_sender(self, payload: Json, environment: Mapping[str, str]) -> str:
        """The name of the tool that really ran the hook. Some tools run another tool's hooks."""
        return self.name

    def subagent_task(self, event: Event) -> str:
        """For a tool that does not pass it to the prompt hook."""
        return ""

    def can_ask(self, payload: Json, environment: Mapping[str, str]) -> bool:
        """Whether a person would be asked. Given "ask", some tools run the command or hang."""
        return False

    def render(self, event: Event, answer: Answer) -> Json:
        """The hook's output. Every tool takes an empty one to mean "carry on"."""
        if answer.hand_over:
            return {"decision": "block", "reason": answer.hand_over}
        specific: Json = {"additionalContext": answer.context} if answer.context else {}
        if reason := answer.deny or answer.ask:
            decision = "deny" if answer.deny else "ask"
            specific |= {"permissionDecision": decision, "permissionDecisionReason": reason}
        name = event.name or next(hook.event for hook in self.hooks if hook.moment == event.moment)
        output: Json = {"systemMessage": answer.user_message} if answer.user_message else {}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": name, **specific}
        return output

    def hook_items(self, scope: Scope, under: str = "hooks") -> Iterator[ConfigListItem]:
        for hook in self.hooks:
            build = partial(hook_command, self.name, hook.moment, any_shell=self.uses_own_shell)
            command = build(always_json=hook.moment in self.json_moments)
            entry = ({"matcher": hook.matcher} if hook.matcher else {}) | self.handler(
                hook, command
            )
            yield ConfigListItem(
                Component.HOOKS,
                self.hooks_file(scope),
                (under, hook.event),
                entry,
                mark=hook_mark(self.name, hook.moment),
                upgrade=(build(), command),
            )

    def handler(self, hook: Hook, command: str) -> Json:
        return {"hooks": [{"type": "command", "command": command, "timeout": self.timeout}]}


def common_event(moment: Moment, payload: Json) -> Event:
    """The fields that the tools with snake_case payloads share."""
    arguments = payload.get("tool_input")
    files = paths(*(text(arguments, name) for name in ("file_path", "path", "notebook_path")))
    is_about_task = moment in (Moment.DELEGATE, Moment.SUBAGENT_STOP)
    return Event(
        moment=moment,
        session=text(payload, "session_id"),
        folder=text(payload, "cwd"),
        name=text(payload, "hook_event_name"),
        loses_context=moment is Moment.COMPACT or payload.get("source") in ("compact", "clear"),
        is_subagent=bool(payload.get("agent_id")),
        subagent_id=text(payload, "agent_id"),
        transcript=text(payload, "transcript_path"),
        prompt=text(arguments if is_about_task else payload, "prompt"),
        tool=text(payload, "tool_name"),
        command=text(arguments, "command"),
        command_folder=next(
            (it for name in _FOLDER_ARGUMENTS if (it := text(arguments, name))), ""
        ),
        files=files,
        written=files if moment is Moment.AFTER_TOOL else (),
    )
