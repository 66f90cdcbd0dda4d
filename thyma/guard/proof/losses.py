"""Looking for what a deletion or a checkout would lose. A check passes only if nothing would."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from thyma.guard.paths import PathRisk, Workspace
from thyma.guard.proof.own_work import MISSING, OwnWork, files_under, fingerprint
from thyma.repository.git import TimedGit

# All looks at one command share this. The relay gives the whole hook three seconds.
SECONDS = 1.5
_STATUS = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")


class NoProof(Exception):
    """Something may be lost."""


class WouldLose(NoProof):
    """Something would be lost. The message names it."""


class _Change(NamedTuple):
    # Blob IDs. Both are empty for a file whose state git does not report.
    committed: str = ""
    staged: str = ""


class _Status(NamedTuple):
    tracked: set[Path]
    changed: dict[Path, _Change]
    ignored: set[Path]


class Losses:
    def __init__(self, workspace: Workspace, load_own_work: Callable[[], OwnWork]) -> None:
        self._workspace, self._load_own_work = workspace, load_own_work
        # Whether a checkout that it has looked at may change what git ignores.
        self.restores_ignore_rules = False

    @cached_property
    def own_work(self) -> OwnWork:
        return self._load_own_work()

    @cached_property
    def _git(self) -> TimedGit:
        return TimedGit(Path("/"), SECONDS)

    def check_time(self) -> None:
        self._git.seconds_left()

    def git(self, folder: Path, *arguments: str) -> str | None:
        return self._git.attempt("-C", str(folder), *arguments)

    def listed(self, folder: Path, *arguments: str) -> list[str]:
        """The entries that git prints, given `-z`."""
        if (output := self.git(folder, *arguments)) is None:
            raise NoProof
        return output.split("\0")[:-1]

    def root_of(self, folder: Path) -> Path | None:
        root = self.git(folder, "rev-parse", "--show-toplevel")
        return Path(root) if root else None

    def check_removal(self, paths: Iterable[Path]) -> None:
        """Each file under these existing paths must be committed, or the session's own."""
        by_folder: dict[Path, list[Path]] = {}
        for path in paths:
            if ".git" in map(str.lower, path.parts):
                raise NoProof
            by_folder.setdefault(path.parent, []).append(path)
        # Git is asked from outside each path, so a repository never vouches for its own deletion.
        for folder, group in by_folder.items():
            root, status = self.root_of(folder), _Status(set(), {}, set())
            if root:
                status = self._status(root, folder, [f":(literal){path.name}" for path in group])
            for path in group:
                self._check_tree(path, root, status)

    def _check_tree(self, path: Path, root: Path | None, status: _Status) -> None:
        def is_output(each: Path) -> bool:
            self.check_time()
            is_ignored = each in status.ignored
            return is_ignored and Workspace(str(root)).risk(".", str(each)) is PathRisk.DISPOSABLE

        for file in files_under(path, is_output):
            if file in status.changed:
                self._check_change(file, status.changed[file])
            elif file not in status.tracked and MISSING not in self.own_work.versions_of(file):
                raise WouldLose(f"`{self._shown(file)}` is not in git.")
        # Elsewhere, even an empty folder may matter: a home, or the place where a disk is mounted.
        if not root and path.is_dir() and self.own_work.made_at(path) is None:
            raise NoProof

    def check_overwrite(self, folder: Path, pathspecs: list[str], source: str = "") -> None:
        """What git would overwrite, from the index or `source`, must be committed or own work."""
        if not (root := self.root_of(folder)):
            raise NoProof
        status = self._status(root, folder, pathspecs)
        added: list[str] = []
        if source:
            options = ("-z", "--name-only", "--no-renames", "--no-relative", "--diff-filter=AT")
            added = self.listed(folder, "diff", *options, "HEAD", source, "--", *pathspecs)
        if not (status.tracked or added):
            raise NoProof
        for file, change in status.changed.items():
            self._check_change(file, change)
        names = {
            file.name for file in (status.changed if source in ("", "HEAD") else status.tracked)
        }
        self.restores_ignore_rules |= ".gitignore" in names
        # Git also replaces whatever stands where it needs a file or a folder.
        written = [*(root / name for name in added), *status.changed]
        in_the_way = {path for path in written if os.path.lexists(path)} - {*status.changed}
        for parent in {parent for path in written for parent in path.parents}:
            if parent.is_symlink() or parent.is_file():
                in_the_way.add(parent)
        self.check_removal(sorted(in_the_way))

    def _check_change(self, file: Path, change: _Change) -> None:
        self.check_time()
        now = fingerprint(file)
        # An ID of zeros means that the commit or the index has no such file.
        if change.staged and change.staged in (change.committed, now, "0" * len(change.staged)):
            original = change.committed if change.committed.strip("0") else MISSING
            if now in (MISSING, original) or original in self.own_work.versions_of(file):
                return
        raise WouldLose(f"`{self._shown(file)}` has uncommitted changes.")

    def _status(self, root: Path, folder: Path, pathspecs: list[str]) -> _Status:
        status = _Status(set(), {}, set())
        for entry in self.listed(folder, "ls-files", "-zv", "--full-name", "--", *pathspecs):
            status.tracked.add(path := root / entry[2:])
            # Git hides the changes to a file that is marked assume-unchanged or skip-worktree.
            if entry[0] != "H" and os.path.lexists(path):
                status.changed[path] = _Change()
        options = ("--untracked-files=normal", "--ignored=matching")
        for entry in self.listed(folder, *_STATUS, *options, "--", *pathspecs):
            if entry[0] == "!":
                status.ignored.add(root / entry[2:])
            elif entry[0] == "1":
                *_, committed, staged, name = entry.split(" ", 8)
                status.changed.setdefault(root / name, _Change(committed, staged))
            elif entry[0] == "u":
                status.changed[root / entry.split(" ", 10)[-1]] = _Change()
        return status

    def check_branch(self, folder: Path, branch: str, doomed: set[str]) -> None:
        """A ref that is not named in `doomed` must hold all of the branch's commits."""
        holding = ("--format=%(refname) %(symref)", f"--contains=refs/heads/{branch}")
        output = self.git(folder, "for-each-ref", *holding, "refs/heads", "refs/remotes")
        refs = [line.split() for line in (output or "").splitlines()]
        names = [ref[0] for ref in refs if len(ref) == 1]
        if f"refs/heads/{branch}" not in names:
            raise NoProof
        gone = {f"refs/heads/{each}".casefold() for each in doomed}
        if all(name.casefold() in gone for name in names):
            raise WouldLose(f"`{branch}` has commits that no other branch has.")

    def _shown(self, path: Path) -> str:
        return self._workspace.shorten(str(path))
