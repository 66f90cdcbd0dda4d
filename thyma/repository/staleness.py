"""Judging what memories cite by one checkout.

Absence proves nothing: the checkout may be behind, shallow, sparse or of another repository. A
citation is stale only if git also shows that this checkout had it, and lost it since the memory.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from thyma.repository.branches import Branches, BranchState, branch_tips
from thyma.repository.code_names import is_source, names_in, read_source, words_in
from thyma.repository.git import TimedGit
from thyma.repository.history import (
    UNCOMMITTED,
    Changes,
    FileChange,
    Graph,
    new_folder,
    read_objects,
)
from thyma.repository.refs import Refs
from thyma.shared.checkout import Checkout


@dataclass
class Verdict:
    missing: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    branch: BranchState = BranchState.NONE
    # Something that it cites is absent, and this clone lacks the history or files to tell why.
    is_unchecked: bool = False
    # It rests on changes that are not committed.
    is_uncommitted: bool = False

    @property
    def is_stale(self) -> bool:
        return bool(self.missing or self.moved)


def absent_citations(root: Path, checkouts: Sequence[Checkout]) -> list[Checkout]:
    """Each checkout with only the citations that are not where they were. This runs no git."""
    files = set(chain.from_iterable(checkout.files for checkout in checkouts))
    present = {file for file in files if os.path.lexists(f"{root}/{file}")}
    expected: dict[str, set[str]] = defaultdict(set)
    for checkout in checkouts:
        for name, holders in checkout.names.items():
            for file in holders:
                expected[file].add(name)
    for file, names in expected.items():
        if names := names - present:
            present.update(names_in(read_source(root, file), names))
    return [checkout.citing_only(lambda cited: cited not in present) for checkout in checkouts]


def needs_judging(absent: Checkout) -> bool:
    return bool(absent.files or absent.names or absent.branch)


class Judge:
    """Takes checkouts from `absent_citations`. It raises GitFailed."""

    def __init__(
        self, git: TimedGit, refs: Refs, absent: Sequence[Checkout], others: Iterable[str] = ()
    ) -> None:
        """`others` are more commits that `is_at_or_after` will be asked about."""
        self._git, self._head, self._absent = git, refs.head, absent
        tips = branch_tips(git, refs, {each.branch for each in absent if each.branch})
        recorded = (commit for each in absent for commit in (each.commit, each.base) if commit)
        defaults = (branch.commit for branch in refs.defaults)
        self._graph = Graph(git, chain([refs.head], defaults, recorded, others, *tips.values()))
        self._branches = Branches(git, refs, self._graph, tips)

    def is_at_or_after(self, commit: str) -> bool:
        return self._graph.contains(self._head, commit)

    def verdicts(self) -> list[Verdict]:
        return list(map(self._verdict, self._absent))

    def _verdict(self, absent: Checkout) -> Verdict:
        verdict = Verdict(branch=self._branches.state_of(absent))
        if not absent.citations:
            return verdict
        if not (start := self._start_of(absent)):
            verdict.is_unchecked = True
            return verdict
        for file in absent.files:
            self._judge_file(verdict, file, start)
        for name, holders in absent.names.items():
            self._judge_name(verdict, name, holders, start)
        return verdict

    def _start_of(self, checkout: Checkout) -> str:
        """The newest of the memory's commits that this clone has."""
        return next(filter(self._graph.has, (checkout.commit, checkout.base)), "")

    def _judge_file(self, verdict: Verdict, file: str, start: str) -> None:
        if self._is_left_out(file):
            return
        inside = self._changes.removed_from(file) if file.endswith("/") else [file]
        trails = {each: trail for each in inside if (trail := self._trail(each, start))}
        moves = {old: new for old, trail in trails.items() if (new := self._end_of(trail))}
        if new := new_folder(file, moves) if file.endswith("/") else moves.get(file, ""):
            verdict.moved[file] = new
        elif trails or self._was_lost_in_a_merge(file, start):
            verdict.missing.append(file)
        verdict.is_uncommitted |= any(each[-1].commit == UNCOMMITTED for each in trails.values())

    def _trail(self, file: str, start: str) -> list[FileChange]:
        return self._changes.trail(file, lambda commit: not self._graph.contains(start, commit))

    def _end_of(self, trail: list[FileChange]) -> str:
        names = (change.new for change in reversed(trail) if change.new)
        return next(filter(self._exists, names), "")

    def _was_lost_in_a_merge(self, file: str, start: str) -> bool:
        return f"{start}:{file}" in self._old_files

    def _judge_name(self, verdict: Verdict, name: str, holders: list[str], start: str) -> None:
        if name not in self._unfound_names:
            return
        renamed = (change.new for file in holders for change in self._trail(file, start))
        files = [*holders, *filter(None, renamed)]
        if self._has_unreadable_changes or any(map(self._is_left_out, files)):
            verdict.is_unchecked = True
            return
        if any(name in self._old_names.get(f"{self._head}:{file}", ()) for file in holders):
            verdict.is_uncommitted = True
        elif not (
            any(name in self._old_names.get(f"{start}:{file}", ()) for file in holders)
            or self._was_removed_since(start, name, files)
        ):
            return
        verdict.missing.append(name)

    def _was_removed_since(self, start: str, name: str, files: list[str]) -> bool:
        """For a name that was committed only after the memory was written."""
        word = f"-S(^|[^A-Za-z0-9_]){name}([^A-Za-z0-9_]|$)"
        search = ("log", "-1", "--format=%H", "--no-follow", "--min-parents=1", "--pickaxe-regex")
        asked = (*search, word, self._head, f"^{start}", "--", *files)
        return bool(self._git.attempt("--literal-pathspecs", *asked))

    @cached_property
    def _changes(self) -> Changes:
        starts = {self._start_of(each) for each in self._absent if each.citations} - {""}
        return Changes(self._git, self._graph.commits_since(starts, self._head))

    @cached_property
    def _left_out(self) -> set[str]:
        """The files that a sparse checkout leaves out."""
        entries = self._git.run("ls-files", "-tz").split("\0")
        skipped = (entry[2:] for entry in entries if entry.startswith("S "))
        return {file for file in skipped if not os.path.lexists(f"{self._git.root}/{file}")}

    @cached_property
    def _has_unreadable_changes(self) -> bool:
        return any(map(is_source, self._changes.written & self._left_out))

    def _is_left_out(self, path: str) -> bool:
        if path.endswith("/"):
            return any(file.startswith(path) for file in self._left_out)
        return path in self._left_out

    def _exists(self, file: str) -> bool:
        return self._is_left_out(file) or os.path.lexists(f"{self._git.root}/{file}")

    @cached_property
    def _earlier(self) -> list[tuple[str, Checkout]]:
        """The checkouts whose start is in HEAD's history, each with that start."""
        starts = map(self._start_of, self._absent)
        return [
            each for each in zip(starts, self._absent, strict=True) if self.is_at_or_after(each[0])
        ]

    @cached_property
    def _old_files(self) -> set[str]:
        """Each `START:FILE` that exists, among those for which no commit shows a removal."""
        asked = {
            f"{start}:{file}"
            for start, absent in self._earlier
            for file in absent.files
            if not self._trail(file, start)
        }
        return {name for name, _ in read_objects(self._git, asked)}

    @cached_property
    def _unfound_names(self) -> set[str]:
        """A name that moved is in a file that changed, so the other files are not read."""
        names = {name.encode() for each in self._absent for name in each.names}
        untracked = self._git.run("ls-files", "-zo", "--exclude-standard").split("\0")
        for file in filter(is_source, chain(self._changes.written, untracked)):
            self._git.seconds_left()
            if not names:
                break
            names -= words_in(read_source(self._git.root, file)) & names
        return {name.decode() for name in names}

    @cached_property
    def _old_names(self) -> dict[str, set[str]]:
        """The unfound names in each `COMMIT:FILE` that may have had one."""
        unfound = {name.encode() for name in self._unfound_names}
        places = chain(self._earlier, ((self._head, absent) for absent in self._absent))
        asked = {
            f"{commit}:{file}"
            for commit, absent in places
            for name in absent.names.keys() & self._unfound_names
            for file in absent.names[name]
        }
        return {
            name: {word.decode() for word in unfound & words_in(content)}
            for name, content in read_objects(self._git, asked)
        }
