"""Running git to read a checkout. It takes no lock, and never uses the network."""

import os
import subprocess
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


def tracked_files(root: Path) -> list[str]:
    """Paths from the root, including those that a sparse checkout leaves out."""
    return git(root, "ls-files", "-z").split("\0")[:-1]
