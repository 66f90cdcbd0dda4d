"""The instruction files that a coding tool loads by itself. Their entries are not served to it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from thyma.files.textfile import read_file
from thyma.repository.seeding.instruction_files import (
    OWN_FILES,
    personal_name,
    scope_of,
    text_or_empty,
    user_files,
    with_imports,
)
from thyma.shared.errors import ThymaError
from thyma.shared.globs import matches
from thyma.shared.text.limits import MAX_LOADED
from thyma.shared.transfer.front_matter import front_matter_in, value_of

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CLAUDE_RULES = ".claude/rules/**/*.md"
_ANTIGRAVITY_BYTES = 24_000


@dataclass(frozen=True)
class _Loading:
    """What a tool takes from each folder, from the repository's root down to where it runs."""

    every: tuple[str, ...] = ()
    # Only the first of these that exists.
    first: tuple[str, ...] = ()
    # Globs of rule files. One that declares globs of its own waits for a file that matches.
    rules: tuple[str, ...] = ()
    # A call of one of these does the same for the folders of its file.
    openers: tuple[str, ...] = ()
    expands_imports: bool = False


# The real-client suite checks these against Claude Code, Codex, Copilot, Gemini CLI and opencode.
_TOOLS = {
    "claude-code": _Loading(
        _CLAUDE_FILES,
        rules=(_CLAUDE_RULES,),
        openers=("Read", "Write", "Edit"),
        expands_imports=True,
    ),
    "codex": _Loading(first=("AGENTS.override.md", "AGENTS.md")),
    "copilot": _Loading(
        ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
        rules=(_CLAUDE_RULES, ".github/instructions/**/*.instructions.md"),
        openers=("view",),
        expands_imports=True,
    ),
    "cursor": _Loading(
        ("AGENTS.md", ".cursorrules"), rules=(".cursor/rules/**/*.mdc",), openers=("Read",)
    ),
    "gemini": _Loading(
        ("GEMINI.md",),
        openers=("read_file", "read_many_files", "write_file", "replace"),
        expands_imports=True,
    ),
    "opencode": _Loading(first=("AGENTS.md", "CLAUDE.md"), openers=("read",)),
    "antigravity": _Loading(("GEMINI.md", "AGENTS.md")),
    "muse": _Loading(first=("AGENTS.md", "CLAUDE.md")),
}


def loaded_at_start(
    tool: str, root: Path, folder: Path, environment: Mapping[str, str]
) -> list[str]:
    """The files' names. For one that the tool cuts short, the keys of the entries that it has."""
    folders = [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(root)]
    found = list(_files_in(tool, root, folders, [], takes_agents=_lacks_claude_files(folders)))
    rooms = dict(_with_room(tool, found, folders))
    keys = [key for path, room in rooms.items() if room for key in _keys_within(path, room)]
    whole = [path for path, room in rooms.items() if room is None]
    if own := user_files(environment).get(tool):
        rules = own.parent.glob("rules/**/*.md") if tool == "claude-code" else ()
        whole += [own, *(each for each in rules if _applies(each, "", []))]
    paths = _with_links_and_imports(tool, whole)
    personal = (each for each in paths if each.name in OWN_FILES or not each.is_relative_to(root))
    names = [*_names_in(root, paths), *(personal_name(each, environment) for each in personal)]
    return [*filter(str.isprintable, names), *keys][:MAX_LOADED]


def loaded_at_files(tool: str, root: Path, files: Sequence[str], opener: str) -> list[str]:
    """What the tool loads when `opener` is called on these files, given from the root."""
    if not (files and opener in _TOOLS[tool].openers):
        return []
    folders = list(dict.fromkeys(root / each for file in files for each in Path(file).parents))
    takes_agents = opener == "Read" and _lacks_claude_files([root])
    found = _files_in(tool, root, folders, files, takes_agents=takes_agents)
    return list(filter(str.isprintable, _names_in(root, _with_links_and_imports(tool, found))))


def _lacks_claude_files(folders: Iterable[Path]) -> bool:
    """Only then does Claude Code read AGENTS.md."""
    return not any(_existing(folder, _CLAUDE_FILES) for folder in folders)


def _existing(folder: Path, names: Iterable[str]) -> list[Path]:
    return list(filter(os.path.isfile, (folder / name for name in names)))


def _files_in(
    tool: str, root: Path, folders: Iterable[Path], files: Sequence[str], *, takes_agents: bool
) -> Iterator[Path]:
    loading = _TOOLS[tool]
    for folder in filter(os.path.isdir, folders):
        found = _existing(folder, loading.every) + _existing(folder, loading.first)[:1]
        if tool == "claude-code" and takes_agents and not found:
            found = _existing(folder, ["AGENTS.md"])
        yield from found
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        for pattern in loading.rules:
            yield from (rule for rule in folder.glob(pattern) if _applies(rule, prefix, files))


def _applies(rule: Path, folder: str, files: Sequence[str]) -> bool:
    front_matter = front_matter_in(text_or_empty(rule))
    scope = scope_of(folder, front_matter)
    is_general = scope == scope_of(folder, "")
    if rule.suffix == ".mdc":
        if value_of(front_matter, "alwaysApply").lower() == "true":
            return True
        # Without globs, Cursor loads a rule only if the model or the user asks for it.
        if is_general:
            return bool(files) and "*" in value_of(front_matter, "globs")
    return is_general or any(matches(glob, file) for glob in scope for file in files)


def _with_links_and_imports(tool: str, paths: Iterable[Path]) -> list[Path]:
    found = []
    for path in paths:
        expands = _TOOLS[tool].expands_imports and (tool, path.name) != ("copilot", "GEMINI.md")
        for each in with_imports(path) if expands else filter(os.path.isfile, [path]):
            found += [each, Path(os.path.realpath(each))]
    return list(dict.fromkeys(found))


def _names_in(root: Path, paths: Iterable[Path]) -> list[str]:
    return [path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)]


def _with_room(
    tool: str, paths: list[Path], folders: list[Path]
) -> Iterator[tuple[Path, int | None]]:
    """Each file, with how many of its bytes the tool loads if that is not all."""
    room = _ANTIGRAVITY_BYTES if tool == "antigravity" else None
    if tool == "codex" and paths:
        from thyma.files.limits import codex_maximum

        room = codex_maximum(folders)
    for path in paths:
        size = path.stat().st_size
        yield path, None if room is None or size <= room else room
        if room and tool == "codex":  # Its files share one limit.
            room = max(room - size, 0)


def _keys_within(path: Path, room: int) -> list[str]:
    from thyma.files.document import parse
    from thyma.files.limits import Limit, gauge
    from thyma.repository.seeding.splitting import passages

    with suppress(ThymaError):
        document = parse(read_file(path))
        cut = gauge(document, Limit("", "bytes", room)).cut or 0
        return [passage.key for passage in passages(document) if passage.end <= cut]
    return []
