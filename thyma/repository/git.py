"""Running git to read a checkout. It takes no lock, and never uses the network."""

import os
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

TIMEOUT_SECONDS = 10
# Without the second, a partial clone would download the objects that it lacks.
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", "protocol.allow=never")
# A git hook sets these, and the daemon that it starts would apply them to every other repository.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def try_git(
    folder: Path, *arguments: str, stdin: str = "", timeout: float = TIMEOUT_SECONDS
) -> str | None:
    """Git's output without its last newline, or None if it fails, is too slow or is missing."""
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
    try:
        done = subprocess.run(
            ["git", *_SETTINGS, "-C", str(folder), *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=timeout,
            env=environment | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"},
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout).rstrip("\n") if done.returncode == 0 else None


def git(folder: Path, *arguments: str, stdin: str = "") -> str:
    """Like `try_git`, for callers to whom a failure means the same as no output."""
    return try_git(folder, *arguments, stdin=stdin) or ""


def visible_files(root: Path) -> list[str]:
    """The tracked files, and the untracked ones that are not ignored."""
    return git(root, "ls-files", "-zco", "--exclude-standard").split("\0")[:-1]


def untracked_files(root: Path) -> list[str]:
    """Without the ignored ones."""
    return git(root, "ls-files", "-zo", "--exclude-standard").split("\0")[:-1]


class GitFailed(Exception):
    """Git failed or ran out of time, so nothing can be concluded."""


class TimedGit:
    """Runs git for one job, whose calls share a deadline."""

    def __init__(self, root: Path, seconds: float) -> None:
        self.root = root
        self._deadline = time.monotonic() + seconds

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise GitFailed("it took too long")
        return left

    def attempt(self, *arguments: str, lines: Iterable[str] = ()) -> str | None:
        """None if git fails, as it does when a partial clone lacks an object."""
        stdin = "".join(f"{line}\n" for line in lines)
        output = try_git(self.root, *arguments, stdin=stdin, timeout=self.seconds_left())
        self.seconds_left()
        return output

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        if (output := self.attempt(*arguments, lines=lines)) is None:
            raise GitFailed(f"`git {arguments[0]}` failed")
        return output
