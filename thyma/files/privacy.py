"""Tell a personal memory file from the team's. What is moved out of one is a personal memory."""

import re
from contextlib import suppress
from pathlib import Path

from thyma.client.project_file import RELATIVE_PATH, repository_root
from thyma.files.discovery import (
    find_memory_files,
    is_memory_file,
    is_tracked,
    names_of,
    tool_folders,
)
from thyma.files.textfile import read_file
from thyma.repository.git import git
from thyma.shared.errors import ThymaError

_PERSONAL_NAME = re.compile(r"[.-](?:local|override)(?:[./]|$)", re.IGNORECASE)


def is_personal(path: Path) -> bool:
    target = path.resolve()
    root = repository_root(target.parent)
    if _is_in_a_tools_folder(path, root) or _links_out_of_its_repository(path):
        return True
    if root and is_tracked(target):
        return False
    if root is None and _is_in_home_outside_projects(target):
        return True
    if any(_has_personal_name(name) or is_ignored(name) for name in names_of(path)):
        return True
    return not is_memory_file(path) and _is_imported_by_personal_file(target)


def applies_everywhere(path: Path) -> bool:
    """Whether it is one of the user's files for all projects, such as ~/.claude/CLAUDE.md.

    CLAUDE.local.md and what a tool remembers by itself, beside a MEMORY.md, are about one project.
    """
    target = path.resolve()
    if target.parent == Path.home().resolve():
        return True
    is_automatic = "memory" in target.parts[-3:] or (target.parent / "MEMORY.md").exists()
    return _is_in_a_tools_folder(path, repository_root(target.parent)) and not is_automatic


def is_ignored(path: Path) -> bool:
    root = repository_root(path.parent)
    return bool(root and git(root, "check-ignore", "--", str(path)))


def _has_personal_name(path: Path) -> bool:
    root = repository_root(path.parent) or path.parent
    return bool(_PERSONAL_NAME.search(path.relative_to(root).as_posix()))


def _is_in_a_tools_folder(path: Path, root: Path | None) -> bool:
    """Whether the file is in a tool's user folder, or in a dotfiles repository.

    A project's worktree inside a tool's folder still counts as the team's.
    """
    target = path.resolve()
    if root and Path.home().resolve().is_relative_to(root) and not (root / RELATIVE_PATH).exists():
        return True
    for folder in tool_folders():
        real = folder.resolve()
        if target.is_relative_to(real) and not (root and real in root.parents):
            return True
        if any(each.resolve() == target for each in folder.glob("*.md")):
            return True
    return False


def _links_out_of_its_repository(path: Path) -> bool:
    root = repository_root(path.parent) or path.parent
    return not path.resolve().is_relative_to(root.resolve())


def _is_in_home_outside_projects(target: Path) -> bool:
    """Outside git, only `thyma init` marks a folder under the home as a project's."""
    home = Path.home().resolve()
    folders = (folder for folder in target.parents if home in folder.parents)
    return home in target.parents and not any((each / RELATIVE_PATH).exists() for each in folders)


def _is_imported_by_personal_file(target: Path) -> bool:
    for file in find_memory_files(target.parent):
        with suppress(ThymaError, OSError, RuntimeError):
            names = re.findall(r"(?<!\S)@(\S+\w)", read_file(file).text)
            imported = ((file.parent / Path(name).expanduser()).resolve() for name in names)
            if target in imported and is_memory_file(file) and is_personal(file):
                return True
    return False
