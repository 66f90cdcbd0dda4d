"""Find the memory files that coding tools load in a folder."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from thyma.client.project_file import main_checkout, repository_root
from thyma.repository.git import git

_NAMES = (
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "MEMORY.md",
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    ".agents/memory/MEMORY.md",
)
_PATTERNS = (
    ".cursor/rules/**/*.mdc",
    ".claude/rules/**/*.md",
    ".claude/agent-memory/*/MEMORY.md",
    ".github/instructions/**/*.instructions.md",
)
_SLUG_LENGTH = 200


def is_memory_file(path: Path) -> bool:
    return (
        path.name in {Path(name).name for name in _NAMES}
        or path.name.endswith((".mdc", ".instructions.md"))
        or (path.suffix == ".md" and "/.claude/rules/" in path.as_posix())
    )


def folders_down_to(folder: Path) -> list[Path]:
    """From the worktree's root to `folder`; outside a repository, just `folder`."""
    root = repository_root(folder) or folder
    return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(root)]


def find_memory_files(folder: Path) -> list[Path]:
    """The folder's memory files, without duplicates and without those that all projects share."""
    folders = folders_down_to(folder)
    found = [each / name for each in folders for name in _NAMES]
    found += [path for each in folders for glob in _PATTERNS for path in sorted(each.glob(glob))]
    # A symlink in a cloned repository must not get a file outside it rewritten.
    root = folders[0].resolve()
    found = [path for path in found if _exists(path) and path.resolve().is_relative_to(root)]
    found += [path for path in _private_indexes(folders[0]) if _exists(path)]
    return distinct(sorted(found, key=Path.is_symlink))


def _exists(path: Path) -> bool:
    """On a disk that ignores case, `is_file` alone would take `memory.md` for `MEMORY.md`."""
    return path.is_file() and path.name in (each.name for each in path.parent.iterdir())


def distinct(paths: Iterable[Path]) -> list[Path]:
    first: dict[object, Path] = {}
    for path in paths:
        try:
            status = path.stat()
            first.setdefault((status.st_dev, status.st_ino), path)
        except OSError:  # The error is reported when the file is read.
            first.setdefault(path, path)
    return list(first.values())


def names_of(path: Path) -> list[Path]:
    """Every name under which a tool may load this file."""
    nearby = [folder / name for folder in folders_down_to(path.parent) for name in _NAMES]
    same = [name for name in nearby if _exists(name) and name.samefile(path)]
    target = path.resolve()
    return list(dict.fromkeys([path, *same, *([target] if path.is_symlink() else [])]))


def is_tracked(path: Path) -> bool:
    target = path.resolve()
    return bool(git(target.parent, "ls-files", "--", f":(literal){target.name}"))


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser()


def tool_folders() -> list[Path]:
    """The folders where coding tools keep the user's own instructions and memories."""
    here = folders_down_to(Path.cwd())[0]
    others = (".claude", ".gemini", ".cursor", ".copilot", ".config", ".local/share/muse")
    return [_claude_home(), _claude_memory(here), codex_home(), *(Path.home() / n for n in others)]


def _claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").expanduser()


def _claude_slug(folder: Path) -> str:
    named = os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME")
    return named or re.sub(r"[^A-Za-z0-9]", "-", str(folder))


def claude_project_folders(root: Path) -> list[Path]:
    """Where Claude Code may keep the transcripts of sessions in this folder, or below it."""
    return list((_claude_home() / "projects").glob(f"{_claude_slug(root)[:_SLUG_LENGTH]}*/"))


def _private_indexes(root: Path) -> list[Path]:
    muse = Path.home() / ".local/share/muse/memory/projects"
    return [_claude_memory(root) / "MEMORY.md", *muse.glob(f"*-{_fnv1a(root):016x}/MEMORY.md")]


def _claude_memory(root: Path) -> Path:
    config = _claude_home()
    # Ignore the committed settings.json: a cloned repository must not choose what is rewritten.
    candidates = (root / ".claude/settings.local.json", config / "settings.json")
    for settings in filter(os.path.isfile, candidates):
        try:
            return Path(json.loads(settings.read_bytes())["autoMemoryDirectory"]).expanduser()
        except (OSError, ValueError, KeyError, TypeError, RuntimeError):
            continue
    # Worktrees share the folder of their main checkout.
    checkout = main_checkout(root) or root
    slug = _claude_slug(checkout)
    projects = config / "projects"
    if len(slug) > _SLUG_LENGTH:  # Claude Code truncates it and adds an undocumented hash.
        alike = list(projects.glob(f"{slug[:_SLUG_LENGTH]}*"))
        slug = alike[0].name if len(alike) == 1 else slug[:_SLUG_LENGTH]
    return projects / slug / "memory"


def _fnv1a(path: Path) -> int:
    value = 0xCBF29CE484222325
    for byte in os.fsencode(path):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value
