"""The folder of the Postgres and Redis sockets. Whoever can enter it is trusted by both."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.stack import paths

# A socket's path holds 103 bytes on macOS, and libpq and URLs give other characters a meaning.
_USABLE = re.compile(r"[A-Za-z0-9._/-]{1,85}")


def location() -> Path:
    folder = paths.stack_dir() / "sockets"
    if _USABLE.fullmatch(str(folder)):
        return folder
    digest = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return Path(f"/tmp/thyma-{os.geteuid()}-{digest}")


@contextmanager
def private_folder() -> Iterator[Path]:
    folder = location()
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise ThymaError(
            f"{folder} is not a folder of yours, so Thyma will not put its sockets there. "
            "Remove it, then run `thyma up`.",
            code="foreign_folder",
        )
    folder.chmod(0o700)
    try:
        yield folder
    finally:
        remove()


def remove() -> None:
    shutil.rmtree(location(), ignore_errors=True)
