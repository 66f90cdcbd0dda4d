"""Naming a file as a memory's paths do: relative to the repository's root."""

import os
from collections.abc import Iterable
from pathlib import Path

from thyma.shared.errors import ThymaError


def relative_to_root(root: Path, folder: Path, name: str) -> str | None:
    """`name` is absolute, or relative to `folder`. None if the file is outside the repository."""
    try:
        typed = Path(name).expanduser() if name.startswith("~/") else Path(name)
        path = Path(os.path.normpath(folder / typed))
        # The root has no links in it, but a tool may have reached it through one.
        path = path.parent.resolve() / path.name
    except (OSError, ValueError, RuntimeError):
        return None
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def files_as_typed(root: Path, folder: Path, names: Iterable[str]) -> list[str]:
    """Each may be absolute, relative to the current folder, or relative to the root."""
    files = []
    for name in names:
        first = name.partition("/")[0]
        is_from_root = os.path.lexists(root / first) and not os.path.lexists(folder / first)
        file = relative_to_root(root, root if is_from_root else folder, name)
        if file is None:
            raise ThymaError(f"{name} is outside this repository, {root}.", code="invalid")
        files.append(file)
    return files
