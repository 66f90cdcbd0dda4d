"""Clear errors for a full disk, which otherwise causes many unrelated failures."""

import errno
import shutil
from pathlib import Path

from thyma.shared.errors import ThymaError

MEGABYTE = 1024 * 1024


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise ThymaError(
            f"The disk is full: {folder} has {free // MEGABYTE} MB free and needs "
            f"{needed // MEGABYTE} MB. Free some space, then run `thyma up`.",
            code="disk_full",
        )


def start_error(error: OSError) -> ThymaError:
    if error.errno in {errno.ENOSPC, errno.EDQUOT}:
        return ThymaError(
            f"The disk is full: {error}. Free some space, then run `thyma up`.", code="disk_full"
        )
    return ThymaError(
        f"Cannot start: {error}. THYMA_HOME and THYMA_CACHE must be folders that you can write to.",
        code="start_failed",
    )
