"""Telling whether the branch that a memory was learned on has been merged, or abandoned."""

import re
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from itertools import pairwise

from thyma.repository.git import TimedGit
from thyma.repository.history import Graph
from thyma.repository.refs import DETACHED, Refs
from thyma.shared.checkout import Checkout

# The share of a branch's changed lines that a default branch must have changed too. It is less
# than all, because a review or a conflict alters a few.
MERGED_SHARE = 0.9
_PATCH = (
    *("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix"),
    *("--output-indicator-new=>", "--output-indicator-old=<"),
)
_CHANGED_LINE = (">", "<", "Binary files ", "new file mode", "deleted file mode")
_LEAVING = re.compile(r"checkout: moving from (\S+) to ")
_REFLOG_ENTRIES = 2000


class BranchState(StrEnum):
    NONE = ""
    UNMERGED = "unmerged"
    # Not merged, but this checkout has its work.
    CHECKED_OUT = "checked_out"
    MERGED = "merged"
    ABANDONED = "abandoned"


def branch_tips(git: TimedGit, refs: Refs, names: set[str]) -> dict[str, set[str]]:
    """Where each branch is. For a deleted one, where it was when this worktree last left it."""
    tips: dict[str, set[str]] = defaultdict(set)
    for branch in refs.branches:
        if branch.name in names:
            tips[branch.name].add(branch.commit)
    if deleted := names - tips.keys():
        listing = ("log", "--walk-reflogs", f"-{_REFLOG_ENTRIES}", "--format=%H %gs", "HEAD", "--")
        for entry, earlier in pairwise((git.attempt(*listing) or "").split("\n")):
            if (left := _LEAVING.search(entry)) and left[1] in deleted:
                tips.setdefault(left[1], {earlier.partition(" ")[0]})
    return tips


class Branches:
    def __init__(self, git: TimedGit, refs: Refs, graph: Graph, tips: dict[str, set[str]]) -> None:
        self._git, self._refs, self._graph, self._tips = git, refs, graph, tips
        self._defaults = {branch.commit for branch in refs.defaults}
        self._merged: dict[str, bool] = {}

    def state_of(self, checkout: Checkout) -> BranchState:
        if not checkout.branch:
            return BranchState.NONE
        work = self._work_of(checkout)
        if any(map(self._is_merged, work)):
            return BranchState.MERGED
        is_here = checkout.branch == self._refs.current and self._is_this_repository(checkout)
        if is_here or any(self._graph.contains(self._refs.head, commit) for commit in work):
            return BranchState.CHECKED_OUT
        return BranchState.ABANDONED if self._is_abandoned(checkout, work) else BranchState.UNMERGED

    def _is_this_repository(self, checkout: Checkout) -> bool:
        return self._graph.has(checkout.commit) or self._graph.has(checkout.base)

    def _work_of(self, checkout: Checkout) -> list[str]:
        """The commits that may hold what the memory describes: its own, and the branch's last."""
        if not self._is_this_repository(checkout):
            return []
        fork = checkout.base or checkout.commit
        commits = filter(self._graph.has, {checkout.commit, *self._tips.get(checkout.branch, ())})
        later = [commit for commit in commits if not self._graph.contains(fork, commit)]
        if checkout.base and self._graph.has(checkout.commit):
            return [commit for commit in later if self._carries_on(commit, checkout)]
        return later

    def _carries_on(self, tip: str, checkout: Checkout) -> bool:
        """False if the branch was reset, or its name reused. A rebased tip has the same changes."""
        if self._graph.contains(tip, checkout.commit):
            return True
        touched = self._changed_files(checkout.base, checkout.commit)
        return bool(touched) and touched <= self._changed_files(checkout.base, tip)

    def _is_abandoned(self, checkout: Checkout, work: list[str]) -> bool:
        # Any other clone may just not have fetched the branch.
        if checkout.clone != self._refs.clone or checkout.branch.startswith(DETACHED):
            return False
        if any(branch.name == checkout.branch for branch in self._refs.branches):
            return False
        # A renamed branch, or one that was merged into another, still has its commits.
        holding = [f"--contains={commit}" for commit in work]
        return not (work and self._git.run("for-each-ref", *holding, "refs/heads", "refs/remotes"))

    def _is_merged(self, commit: str) -> bool:
        if commit not in self._merged:
            is_ancestor = any(self._graph.contains(tip, commit) for tip in self._defaults)
            self._merged[commit] = is_ancestor or self._was_applied(commit)
        return self._merged[commit]

    def _was_applied(self, commit: str) -> bool:
        """Whether a default branch has made the same changes, as after a squash or a rebase."""
        fork = self._git.attempt("merge-base", commit, *self._defaults)
        if not fork or {fork} == self._defaults:
            return False
        wanted = self._changed_lines("diff-tree", fork, commit)
        asked = [*self._defaults, f"^{commit}", "--", *self._changed_files(fork, commit)]
        made = self._changed_lines("log", "--format=", "--no-follow", "--stdin", lines=asked)
        # The last commit counts by itself too, since work may go on after a squash.
        last = wanted & self._changed_lines("diff-tree", commit)
        return bool(wanted) and all(
            len(lines & made) >= MERGED_SHARE * len(lines) for lines in (wanted, last)
        )

    def _changed_files(self, old: str, new: str) -> set[str]:
        listing = self._git.attempt("diff-tree", "-rz", "--name-only", old, new) or ""
        return set(listing.split("\0")[:-1])

    def _changed_lines(
        self, command: str, *arguments: str, lines: Iterable[str] = ()
    ) -> set[tuple[str, str]]:
        """Each added or removed line, with the header of its file."""
        patch = self._git.attempt("--literal-pathspecs", command, *_PATCH, *arguments, lines=lines)
        changed, header = set(), ""
        for line in (patch or "").split("\n"):
            if line.startswith("diff --git "):
                header = line
            elif line.startswith(_CHANGED_LINE) and line[1:].strip():
                changed.add((header, "".join(line.split())))
        return changed
