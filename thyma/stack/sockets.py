"""The folder of the Postgres and Redis sockets. Both trust anyone who can enter it."""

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

# macOS limits a socket's path to 103 bytes, and other characters are special in libpq and URLs.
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
