"""When a memory expires. The visibility rule stops serving it, and a job then trashes it."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone

from memories.experience.models import CORRECTION, FAILURE, PROCEDURE
from memories.models import Memory
from memories.pointers import files_pointing_at
from projects.errors import Conflict, Invalid

MAX_YEARS_AHEAD = 100


def clean_expiry(expires_at: datetime | None, *, after: datetime | None = None) -> datetime | None:
    """`after` is when a queued write was made. The default is now."""
    if expires_at is None:
        return None
    now = timezone.now()
    if expires_at <= max(after or now, datetime.fromtimestamp(0, UTC)):
        raise Invalid("expires_at has already passed. Give a later time, or leave it out.")
    if expires_at > now + timedelta(days=366 * MAX_YEARS_AHEAD):
        raise Invalid(f"expires_at is over {MAX_YEARS_AHEAD} years away. Leave it out instead.")
    return expires_at.astimezone(UTC)


def later_expiry(one: datetime | None, other: datetime | None) -> datetime | None:
    """None means never, so it is the later one."""
    return max(one, other) if one and other else None


def require_may_expire(memory: Memory) -> None:
    """Refuse what machines keep in the guard's cache or in a memory file, which know no expiry."""
    if memory.source in (CORRECTION, FAILURE, PROCEDURE):
        raise Conflict(f"{memory} is a {memory.source}, which cannot expire.", code="cannot_expire")
    if files := files_pointing_at(memory):
        raise Conflict(
            f"A pointer in {' and '.join(files)} leads to {memory}, so it cannot expire.",
            code="cannot_expire",
        )
