"""Installed files that git ignores, and that therefore reach no teammate and no new worktree."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from thyma.client.project_file import RELATIVE_PATH
from thyma.hosts.base import Host
from thyma.hosts.settings import Scope
from thyma.install.installer import settings_of, skill_or_file
from thyma.repository.git import git


def ignored_files(root: Path, *hosts: Host) -> list[str]:
    """A skill's files are given as its folder."""
    files = [each.file for host in hosts for each in settings_of(host, Scope(root, os.environ))]
    return list(dict.fromkeys(map(skill_or_file, _ignored(root, files))))


def is_project_file_ignored(root: Path) -> bool:
    return bool(_ignored(root, [root / RELATIVE_PATH]))


def _ignored(root: Path, files: Sequence[Path]) -> list[str]:
    # Git refuses a path that leads through a link. It does not report tracked files.
    real = dict.fromkeys(file.resolve() for file in files if file.exists())
    inside = [each.relative_to(root) for each in real if each.is_relative_to(root)]
    stdin = "".join(f"{each}\0" for each in inside)
    return git(root, "check-ignore", "-z", "--stdin", stdin=stdin).split("\0")[:-1]


def for_every_worktree(hosts: Sequence[Host]) -> str:
    return shlex.join(["thyma", "install", *(host.name for host in hosts), "--user"])


def steps_to_share(root: Path, hosts: Sequence[Host], *, has_changes: bool) -> list[str]:
    """What to do so that teammates and new worktrees get what `thyma install` wrote."""
    by_host = {host: ignored_files(root, host) for host in hosts}
    ignored = list(dict.fromkeys(file for files in by_host.values() for file in files))
    ignored += [str(RELATIVE_PATH)] if is_project_file_ignored(root) else []
    invite = "To add a teammate, run `thyma invite NAME` and send them what it prints."
    if not ignored:
        return ["Commit these files to share them.", invite] if has_changes else []
    personal = Scope(None, os.environ)
    steps = []
    if lacking := [host for host in hosts if by_host[host] and not host.is_installed(personal)]:
        steps.append(
            "Git ignores files that a new worktree needs for hooks, skills or MCP. To have those "
            f"in every worktree, run `{for_every_worktree(lacking)}`."
        )
    if has_changes or lacking:
        share = (
            "To share Thyma's files, commit them. Check that the ignored ones hold no secret of "
            f"yours, and add them with `{shlex.join(['git', 'add', '-f', *ignored])}`."
        )
        steps += [share, invite]
    return steps
