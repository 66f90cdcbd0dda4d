"""Where a checkout stands: its commit, its branch, and the repository's default branches."""

import socket
from dataclasses import dataclass
from pathlib import Path

from thyma.client.records import short_digest
from thyma.repository.git import git

# Followed by a commit, it stands for the branch of a detached HEAD.
DETACHED = "detached-"
_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")


@dataclass(frozen=True)
class Branch:
    # Without its remote, so a local branch and the one that it tracks have the same name.
    name: str
    commit: str
    is_remote: bool


@dataclass(frozen=True)
class Refs:
    root: Path
    head: str
    # Empty if HEAD is detached.
    current: str
    # The worktree's own git folder, and the one that a clone's worktrees share.
    git_folders: tuple[Path, Path]
    branches: tuple[Branch, ...]
    default_names: frozenset[str]

    @property
    def clone(self) -> str:
        return short_digest(socket.gethostname(), self.git_folders[1])

    @property
    def digest(self) -> str:
        """It changes with a commit, a checkout, a fetch or the deletion of a branch."""
        return short_digest(self.head, self.current, self.branches)

    @property
    def defaults(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.name in self.default_names]

    def merge_base(self, branches: list[Branch]) -> str:
        """The last commit that HEAD shares with any of them, or HEAD itself if there is none."""
        commits = {branch.commit for branch in branches}
        if not commits or self.head in commits:
            return self.head
        return git(self.root, "merge-base", self.head, *commits) or self.head

    @property
    def has_own_commits(self) -> bool:
        """Whether HEAD has commits that no default branch has."""
        return self.merge_base(self.defaults) != self.head


def read_refs(root: Path) -> Refs | None:
    """None outside a repository, and before its first commit."""
    if not (root / ".git").exists():
        return None
    folders = ("--git-dir", "--git-common-dir")
    lines = git(root, "rev-parse", *folders, "HEAD", "--symbolic-full-name", "HEAD").split("\n")
    if len(lines) != 4:
        return None
    own, common, head, current = lines
    branches, default_names = [], set(_USUAL_DEFAULTS)
    columns = "--format=%(objectname) %(refname) %(symref)"
    for line in git(root, "for-each-ref", columns, "refs/heads", "refs/remotes").split("\n"):
        if not line:
            continue
        commit, ref, target = line.split(" ")
        if target:  # A remote's HEAD, which names its default branch.
            default_names.add(_branch_name(target))
        else:
            branches.append(Branch(_branch_name(ref), commit, ref.startswith("refs/remotes/")))
    return Refs(
        root=root,
        head=head,
        current="" if current == "HEAD" else _branch_name(current),
        git_folders=((root / own).resolve(), (root / common).resolve()),
        branches=tuple(branches),
        default_names=frozenset(default_names),
    )


def _branch_name(ref: str) -> str:
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
