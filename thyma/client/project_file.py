"""`.thyma/project.toml`: which project a repository belongs to. It is meant to be committed."""

import json
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.shared.text.decoding import decode_text

RELATIVE_PATH = Path(".thyma") / "project.toml"
FORMAT_VERSION = 1
MAX_BYTES = 64 * 1024


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    project_id: str
    # None for the local stack.
    server: str | None


def repository_root(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def _common_git_dir(worktree: Path) -> Path | None:
    """The git directory that a linked worktree shares, or None if this is not one."""
    try:
        link = (worktree / ".git").read_text(encoding="utf-8")
        private_dir = worktree / link.removeprefix("gitdir:").strip()
        common = (private_dir / "commondir").read_text(encoding="utf-8").strip()
    except (OSError, ValueError):
        return None
    return (private_dir / common).resolve()


def main_checkout(worktree: Path) -> Path | None:
    """The main checkout of a linked git worktree, or None if this is not one."""
    common = _common_git_dir(worktree)
    return common.parent if common else None


def repository_of(worktree: Path) -> Path:
    """The same folder for all worktrees: the main checkout, or a bare `NAME.git`."""
    if (common := _common_git_dir(worktree)) is None:
        return worktree
    return common.parent if common.name.startswith(".") else common


def worktrees_beside(worktree: Path) -> list[Path]:
    """The other worktrees of this one's repository."""
    found = [repository_of(worktree)]
    for link in (_common_git_dir(worktree) or worktree / ".git").glob("worktrees/*/gitdir"):
        with suppress(OSError, ValueError):
            found.append((link.parent / link.read_text(encoding="utf-8").strip()).resolve().parent)
    return [each for each in found if each != worktree]


def find_project_file(start: Path) -> ProjectFile | None:
    for folder in (start, *start.parents):
        for candidate in (folder, main_checkout(folder)):
            if candidate and (candidate / RELATIVE_PATH).is_file():
                return read_project_file(candidate / RELATIVE_PATH)
    return None


def worktree_of(folder: Path) -> Path:
    """The root of the folder's worktree. A submodule counts as part of its superproject."""
    root = repository_root(folder)
    if root is None:
        file = find_project_file(folder)
        return file.path.parents[1] if file else folder
    is_submodule = (root / ".git").is_file() and main_checkout(root) is None
    if is_submodule and not (root / RELATIVE_PATH).exists() and repository_root(root.parent):
        return worktree_of(root.parent)
    return root


def read_project_file(path: Path) -> ProjectFile:
    advice = "Fix it, or delete it and run `thyma init`."
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    try:
        if len(raw) > MAX_BYTES:
            raise ValueError("it is far too large")
        values = tomllib.loads(decode_text(raw))
    except (ValueError, RecursionError) as error:
        raise ThymaError(f"Cannot read {path}: {error}. {advice}") from None
    project_id, server = values.get("id"), values.get("server", "")
    version = str(values.get("version", FORMAT_VERSION))
    if not version.isdecimal():
        raise ThymaError(f"The version in {path} must be a whole number. {advice}")
    if version != str(FORMAT_VERSION):
        raise ThymaError(f"{path} was written by a newer Thyma. Upgrade this one.")
    if not (isinstance(project_id, str) and project_id.strip() and isinstance(server, str)):
        raise ThymaError(f'{path} needs a line `id = "thyma-prj-…"`, with quotes. {advice}')
    return ProjectFile(path, project_id.strip(), server.strip() or None)


def write_project_file(root: Path, project_id: str, server: str | None) -> Path:
    lines = [
        "# This repository's Thyma project. Commit this file: it holds no secret.",
        f"version = {FORMAT_VERSION}",
        f"id = {json.dumps(project_id)}",
        *([f"server = {json.dumps(server)}"] if server else []),
    ]
    path = root / RELATIVE_PATH
    path.parent.mkdir(exist_ok=True)
    # In a cloned repository this may be a symlink to any file, so do not write through it.
    path.unlink(missing_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
