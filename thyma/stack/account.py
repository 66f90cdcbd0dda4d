"""Postgres refuses to run as root, so root runs it under another account."""

import os
import pwd
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from thyma.shared.errors import ThymaError


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def chown(self, folder: Path) -> None:
        if folder.stat().st_uid != self.uid:
            # The folder itself goes last, so that an interrupted run is repeated.
            for path in [*folder.rglob("*"), folder.resolve()]:
                os.chown(path, self.uid, self.gid, follow_symlinks=False)


def postgres_account() -> Account | None:
    """The unprivileged account to run Postgres under, or None if this process is not root."""
    if os.geteuid() != 0:
        return None
    for name in ("thyma", "nobody"):
        with suppress(KeyError):
            entry = pwd.getpwnam(name)
            return Account(entry.pw_uid, entry.pw_gid)
    raise ThymaError(
        "Postgres cannot run as root, and there is no account named thyma or nobody. "
        "Create one, or run `thyma up` as an ordinary user."
    )


def is_world_traversable(folder: Path) -> bool:
    paths = {folder, *folder.parents, *folder.resolve().parents}
    return all(path.stat().st_mode & stat.S_IXOTH for path in paths)
