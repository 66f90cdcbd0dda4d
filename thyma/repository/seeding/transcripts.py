"""What the user typed in this repository's past Claude Code and Codex sessions."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from thyma.client.project_file import main_checkout, repository_root
from thyma.files.discovery import claude_project_folders, codex_home
from thyma.hosts.base import dig, text
from thyma.repository.git import git

# Newer transcripts are read until this much has been.
MAX_BYTES = 1024**3
# A longer line holds an image or a tool's output.
_MAX_LINE = 4 * 1024**2
_FROM_USER = re.compile(rb'"(?:type|role)": ?"user(?:_message)?"')
# What a tool itself sends in the user's name.
_INJECTED = re.compile(r"\s*(?:# AGENTS\.md instructions|Caveat: The messages below)")
_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "toolUseResult")


@dataclass(frozen=True)
class Prompt:
    tool: str
    date: str
    text: str


class Transcripts:
    def __init__(self, root: Path) -> None:
        listing = git(root, "worktree", "list", "--porcelain").splitlines()
        others = (Path(row[9:]) for row in listing if row.startswith("worktree "))
        self._worktrees = {root, main_checkout(root) or root, *others}
        self._is_here = cache(self._is_in_a_worktree)
        self.read = self.unread = 0

    def _is_in_a_worktree(self, folder: str) -> bool:
        """A repository inside this one's folder is another repository."""
        if not folder.startswith("/") or "\0" in folder:
            return False
        return repository_root(Path(os.path.realpath(folder))) in self._worktrees

    def prompts(self) -> Iterator[Prompt]:
        folders = {each for tree in self._worktrees for each in claude_project_folders(tree)}
        readers = {path: self._claude for each in folders for path in each.glob("*.jsonl")}
        rollouts = codex_home().glob("*sessions/**/*.jsonl")
        readers |= dict.fromkeys(filter(self._is_codex_session_here, rollouts), self._codex)
        room = MAX_BYTES
        for path in sorted(filter(os.path.isfile, readers), key=os.path.getmtime, reverse=True):
            if room <= 0:
                self.unread += 1
                continue
            room -= path.stat().st_size
            self.read += 1
            for record in _records(path, _FROM_USER):
                tool, parts = readers[path](record)
                for part in parts:
                    if not _INJECTED.match(part):
                        yield Prompt(tool, _date_of(record), part)

    def _claude(self, record: object) -> tuple[str, list[str]]:
        is_typed = text(record, "type") == "user" and not any(dig(record, k) for k in _NOT_TYPED)
        # Different folders can share a name in Claude Code's own.
        is_wanted = is_typed and self._is_here(text(record, "cwd"))
        return "claude-code", _texts(dig(record, "message", "content")) if is_wanted else []

    def _codex(self, record: object) -> tuple[str, list[str]]:
        payload = dig(record, "payload")
        if text(payload, "type") == "user_message":
            return "codex", _texts(dig(payload, "message"))
        return "codex", _texts(dig(payload, "content")) if text(payload, "role") == "user" else []

    def _is_codex_session_here(self, path: Path) -> bool:
        session = dig(next(_records(path, re.compile(b"")), None), "payload")
        # A subagent's prompts were written by a model.
        is_subagent = dig(session, "source", "subagent") is not None
        return not is_subagent and self._is_here(text(session, "cwd"))


def _records(path: Path, wanted: re.Pattern[bytes]) -> Iterator[object]:
    """A tool may be writing the file, so a line that does not parse is skipped."""
    if not path.is_file():
        return
    with suppress(OSError), path.open("rb") as file:
        for line in filter(wanted.search, iter(partial(file.readline, _MAX_LINE), b"")):
            with suppress(ValueError, RecursionError):
                yield json.loads(line.decode("utf-8-sig", "replace"))


def _texts(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else []
    return [text(part, "text") for part in parts if text(part, "type") in ("text", "input_text")]


def _date_of(record: object) -> str:
    found = re.match(r"\d{4}-\d\d-\d\d", text(record, "timestamp"))
    return found[0] if found else ""
