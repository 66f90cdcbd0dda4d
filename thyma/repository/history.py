"""Which commits contain which, and what the commits between a memory's and HEAD changed."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from thyma.repository.git import TimedGit

UNCOMMITTED = ""
# Any two empty files are alike, so a rename between them would be a guess.
_NAME_STATUS = ("-r", "-z", "--name-status", "--no-rename-empty", "-l3000")
_COMMITS_PER_CALL = 2000
_MAX_CACHED_COMMITS = 100_000


class FileChange(NamedTuple):
    commit: str
    # Empty for an added file.
    old: str
    # Empty for a deleted file.
    new: str


# A commit never changes, so after a new one the daemon reads only that.
_changes_by_commit: dict[str, list[FileChange]] = {}


class Graph:
    """The commits that some tips reach. A tip that this clone lacks is left out."""

    def __init__(self, git: TimedGit, tips: Iterable[str]) -> None:
        self._bits = {tip: 1 << number for number, tip in enumerate(set(tips))}
        listing = ("rev-list", "--ignore-missing", "--topo-order", "--parents", "--stdin")
        inherited: dict[str, int] = defaultdict(int, self._bits)
        # For each commit, newest first, a bit for each tip that contains it.
        self._reached_by: dict[str, int] = {}
        self._with_one_parent: list[str] = []
        for line in git.run(*listing, lines=self._bits).splitlines():
            commit, *parents = line.split()
            bits = self._reached_by[commit] = inherited.pop(commit)
            for parent in parents:
                inherited[parent] |= bits
            if len(parents) == 1:
                self._with_one_parent.append(commit)

    def has(self, commit: str) -> bool:
        return commit in self._reached_by

    def contains(self, tip: str, commit: str) -> bool:
        return bool(self._reached_by.get(commit, 0) & self._bits[tip])

    def commits_since(self, starts: Collection[str], tip: str) -> list[str]:
        """The tip's commits that any of `starts` lacks, oldest first and without merges."""
        in_all = sum(self._bits[start] for start in set(starts))
        return [
            commit
            for commit in reversed(self._with_one_parent)
            if (bits := self._reached_by[commit]) & self._bits[tip] and bits & in_all != in_all
        ]


class Changes:
    """The changes to files in some commits, followed by those that are not committed."""

    def __init__(self, git: TimedGit, commits: list[str]) -> None:
        changes = [*_committed(git, commits), *_parse(_diff(git, "diff-index", "HEAD"))]
        self.written = {change.new for change in changes} - {""}
        self._removals: dict[str, list[tuple[int, FileChange]]] = defaultdict(list)
        for position, change in enumerate(changes):
            if change.old not in ("", change.new):
                self._removals[change.old].append((position, change))

    def trail(self, file: str, is_new: Callable[[str], bool]) -> list[FileChange]:
        """The file's renames in order, then any deletion, in the commits that `is_new` accepts."""
        trail: list[FileChange] = []
        after = -1
        while later := [
            (position, change)
            for position, change in self._removals.get(file, ())
            if position > after and is_new(change.commit)
        ]:
            # A file that was deleted may have come back, and been renamed then.
            after, change = next((each for each in later if each[1].new), later[-1])
            trail.append(change)
            file = change.new
        return trail

    def removed_from(self, folder: str) -> list[str]:
        return [file for file in self._removals if file.startswith(folder)]


def new_folder(folder: str, moves: dict[str, str]) -> str:
    """Where more than half of the folder's surviving files went, under the same names."""
    parents = Counter(
        new.removesuffix(name)
        for old, new in moves.items()
        if new.endswith(f"/{(name := old.removeprefix(folder))}")
    )
    return next((parent for parent, count in parents.items() if count * 2 > len(moves)), "")


def read_objects(git: TimedGit, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The content of each `COMMIT:PATH` that this clone has."""
    output = os.fsencode(git.attempt("cat-file", "--batch", lines=names) or "") if names else b""
    output += b"\n"
    start = 0
    for name in names:
        if (end := output.find(b"\n", start)) < 0:
            return
        size, start = output[start:end].rpartition(b" ")[2], end + 1
        if size.isdigit():
            yield name, output[start : start + int(size)]
            start += int(size) + 1


def _committed(git: TimedGit, commits: list[str]) -> list[FileChange]:
    if len(_changes_by_commit) > _MAX_CACHED_COMMITS:
        _changes_by_commit.clear()
    known = _changes_by_commit.copy()
    unread = [commit for commit in commits if commit not in known]
    for start in range(0, len(unread), _COMMITS_PER_CALL):
        read: dict[str, list[FileChange]] = {
            commit: [] for commit in unread[start : start + _COMMITS_PER_CALL]
        }
        for change in _parse(_diff(git, "diff-tree", "--stdin", lines=read)):
            read[change.commit].append(change)
        known |= read
        _changes_by_commit.update(read)
    return [change for commit in commits for change in known[commit]]


def _diff(git: TimedGit, command: str, source: str, lines: Collection[str] = ()) -> str:
    output = git.attempt(command, *_NAME_STATUS, "-M", source, "--", lines=lines)
    if output is None:  # A partial clone cannot compare the content of old files.
        return git.run(command, *_NAME_STATUS, "-M100%", source, "--", lines=lines)
    return output


def _parse(output: str) -> Iterator[FileChange]:
    commit = UNCOMMITTED
    fields = iter(output.split("\0")[:-1])
    for status in fields:
        if not status[0].isupper():
            commit = status
        elif status[0] == "R":
            yield FileChange(commit, next(fields), next(fields))
        else:
            file = next(fields)
            yield FileChange(commit, "" if status == "A" else file, "" if status == "D" else file)
