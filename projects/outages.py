"""Turning database failures into errors that explain the cause to the caller."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error
from psycopg.errors import DeadlockDetected, DiskFull, LockNotAvailable, QueryCanceled

from projects.errors import Refusal
from thyma.shared.home import home_dir

logger = logging.getLogger(__name__)

# Postgres stops when it cannot create a write-ahead log segment of this size.
_WAL_SEGMENT_BYTES = 16 * 1024 * 1024


class OutOfDiskSpace(Refusal):
    status = 507
    code = "disk_full"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"


class Busy(Unavailable):
    code = "busy"

    def __init__(self, message: str) -> None:
        super().__init__(message, retry_after=5)


@contextmanager
def ignore_disk_full() -> Iterator[None]:
    """Wrap a read's bookkeeping writes in this, so that reads keep working on a full disk."""
    try:
        yield
    except Error as error:
        if not isinstance(error.__cause__, DiskFull):
            raise


def explain_outage(error: Error) -> Refusal:
    if isinstance(error.__cause__, DiskFull):
        return OutOfDiskSpace(
            "The server's disk is full; nothing was stored. Free some space there."
        )
    if isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
        return Busy("Another change is still running, so this one was not made. Try again.")
    if isinstance(error.__cause__, QueryCanceled):
        logger.error("A statement was stopped: %s", error)
        return Busy("The database took too long, so the request was stopped. Try again.")
    logger.error("The database is unavailable: %s", error)
    if _local_database_disk_is_full():
        message = "The server's disk is full, so its database has stopped. Free some space there."
        return Unavailable(message, code=OutOfDiskSpace.code, retry_after=30)
    return Unavailable("The server cannot reach its database. Try again.", retry_after=1)


def _local_database_disk_is_full() -> bool:
    """A stopped Postgres cannot report why, but the local stack's data directory is on our disk."""
    is_local = str(settings.DATABASES["default"]["HOST"]).startswith("/")
    try:
        return is_local and shutil.disk_usage(home_dir() / "postgres").free < _WAL_SEGMENT_BYTES
    except OSError:
        return False
