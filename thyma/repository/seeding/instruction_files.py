"""Which files hold instructions for coding tools, what they apply to, and what they import."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from thyma.files.textfile import read_file
from thyma.shared.errors import ThymaError
from thyma.shared.transfer.front_matter import declared_globs

_INSTRUCTION_FILE = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)(?:"
    r"(?:\.claude/)?(?:AGENTS|CLAUDE)(?:\.override|\.local)?\.md|GEMINI\.md|\.cursorrules"
    r"|\.github/copilot-instructions\.md|\.github/instructions/.+\.instructions\.md"
    r"|\.claude/rules/.+\.md|\.cursor/.+\.mdc|\.cursor/rules/.+\.md)"
)
# What these hold was written for another project, or is loaded with a skill.
_FOREIGN = re.compile(
    r"(?:^|/)(?:node_modules|vendor|third[_-]party|testdata|_*fixtures_*|\.[^/]+/skills)/"
)
_CODE_OR_COMMENT = re.compile(r"```.*?```|`[^`\n]*+`|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w.~/-]+\.mdc?)\b")
_MAX_IMPORT_HOPS = 4
# In a repository, these are a person's own unless git tracks them.
OWN_FILES = ("CLAUDE.local.md", "AGENTS.override.md")


def folder_of(name: str) -> str | None:
    """The folder that an instruction file is for, as "" or "src/". None for any other file."""
    found = _INSTRUCTION_FILE.fullmatch(name)
    return found["folder"] if found else None


def is_foreign(name: str) -> bool:
    return bool(_FOREIGN.search(name))


def scope_of(folder: str, front_matter: str) -> list[str]:
    """The globs that a file declares, or else its folder. Empty if it applies everywhere."""
    globs = [
        glob if glob.startswith(folder) else f"{folder}{'' if '/' in glob else '**/'}{glob}"
        for glob in declared_globs(front_matter)
    ]
    return globs or ([f"{folder}**"] if folder else [])


def text_or_empty(path: Path) -> str:
    try:
        return read_file(path).text
    except ThymaError:
        return ""


def with_imports(path: Path) -> list[Path]:
    """The file, then the Markdown files that its `@path` lines pull in."""
    found, latest = {path: None}, [path]
    for _ in range(_MAX_IMPORT_HOPS):
        named = (
            Path(os.path.normpath(each.parent / os.path.expanduser(name)))  # noqa: PTH111
            for each in latest
            for name in _IMPORT.findall(_CODE_OR_COMMENT.sub("", text_or_empty(each)))
        )
        latest = [each for each in dict.fromkeys(named) if each not in found]
        found |= dict.fromkeys(latest)
    return list(filter(os.path.isfile, found))


def _home(environment: Mapping[str, str]) -> Path:
    """The daemon answers for a tool's environment, not its own."""
    return Path(environment.get("HOME") or Path.home())


def user_files(environment: Mapping[str, str]) -> dict[str, Path]:
    """The file of instructions that each tool loads in all of a person's projects."""
    home = _home(environment)

    def folder(variable: str, default: str) -> Path:
        return Path(environment.get(variable) or home / default).expanduser()

    return {
        "claude-code": folder("CLAUDE_CONFIG_DIR", ".claude") / "CLAUDE.md",
        "codex": folder("CODEX_HOME", ".codex") / "AGENTS.md",
        "copilot": folder("COPILOT_HOME", ".copilot") / "copilot-instructions.md",
        "gemini": home / ".gemini/GEMINI.md",
        "opencode": folder("XDG_CONFIG_HOME", ".config") / "opencode/AGENTS.md",
    }


def personal_name(path: Path, environment: Mapping[str, str] = os.environ) -> str:
    """How a person's own file is named in a memory."""
    home = _home(environment)
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
