"""The settings that an adapter needs in its tool's configuration. `thyma.install` writes them."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from thyma.hosts.events import Moment

HOOK_PROGRAM = "thyma-hook"
TOOL_TIMEOUT_SECONDS = 10
MCP_NAME = "thyma"
# Without braces, which some tools would expand themselves, each by its own rules.
_MCP_SCRIPT = 'PATH="$PATH:$THYMA_HOME/bin:$HOME/.local/share/thyma/bin" exec thyma mcp'
# The variables that `thyma mcp` reads, for tools that pass on only those that are listed.
MCP_VARIABLES = tuple(
    f"THYMA_{name}"
    for name in ("HOME", "URL", "TOKEN", "PROJECT", "AGENT", "SESSION", "ALLOW_HTTP")
)
# Commands that read, add or undo. Any other removal or rewrite still needs the user's approval.
ALLOWED_COMMANDS = (
    *("context", "recall", "open", "history", "export", "stats", "sessions", "resume", "whoami"),
    *("learn", "observe", "practice", "note", "close", "inbox", "send", "reply"),
    *("corrections", "cues", "feedback", "undo"),
)
ALLOWED_TOOLS = (
    *("context", "recall", "open", "learn", "observe", "practice", "close"),
    *("feedback", "cues", "inbox", "send", "reply"),
)


class Component(StrEnum):
    SKILLS = "skills"
    HOOKS = "hooks"
    MCP = "MCP"
    ALLOW = "allow rules"


@dataclass(frozen=True)
class Scope:
    """One repository or, if `root` is None, the user's global configuration."""

    root: Path | None
    environment: Mapping[str, str]

    def folder(self, default: str, variable: str = "") -> Path:
        """A folder under the user's home, unless the environment variable overrides it."""
        override = self.environment.get(variable)
        return Path(override).expanduser() if override else Path.home() / default


@dataclass(frozen=True)
class ManagedFile:
    part: Component
    file: Path
    text: str


@dataclass(frozen=True)
class ConfigValue:
    """A value under a path of keys, in a JSON or TOML file."""

    part: Component
    file: Path
    keys: tuple[str, ...]
    value: Any
    # The file is invalid without it, so uninstalling removes it only when nothing else is left.
    is_required: bool = False


@dataclass(frozen=True)
class ConfigListItem:
    """An item to append to a list in a JSON file."""

    part: Component
    file: Path
    keys: tuple[str, ...]
    value: Any
    # A substring that identifies the hook even after the user has edited it.
    mark: str = ""
    # A hook's command as 0.1 wrote it, and as it is now.
    upgrade: tuple[str, str] | None = None


Setting = ManagedFile | ConfigValue | ConfigListItem


def bin_folder(environment: Mapping[str, str] = os.environ) -> Path:
    """Where committed hooks and MCP entries look for Thyma, on any system."""
    home = environment.get("THYMA_HOME") or "~/.local/share/thyma"
    return Path(home).expanduser().absolute() / "bin"


def hook_mark(host: str, moment: Moment) -> str:
    return f"{HOOK_PROGRAM} {host} {moment}"


def hook_command(
    host: str, moment: Moment | str, *, any_shell: bool = False, always_json: bool = False
) -> str:
    """A command without machine-specific paths, which exits 0 silently if Thyma is missing."""
    path = 'PATH="${THYMA_HOME:-$HOME/.local/share/thyma}/bin:$PATH"'
    command = f"{path} {HOOK_PROGRAM} {host} {moment} 2>/dev/null || true"
    if always_json:
        command = f'reply=$({command}); [ -n "$reply" ] || reply={{}}; printf %s "$reply"'
    # Some tools run hooks in the user's own shell, which may be fish.
    return f"sh -c {shlex.quote(command)}" if any_shell else command


def mcp_entry(*arguments: str) -> dict[str, Any]:
    """An MCP server entry that finds `thyma` even if it is not on PATH, as in a desktop app."""
    passed = [f'{_MCP_SCRIPT} "$@"', "thyma", *arguments] if arguments else [_MCP_SCRIPT]
    return {"command": "sh", "args": ["-c", *passed]}
