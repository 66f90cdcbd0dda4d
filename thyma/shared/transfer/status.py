"""Whether another store had deleted a record, limited who reads it or set it to expire."""

import json
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from thyma.shared.json_type import Json
from thyma.shared.transfer.cells import is_empty, is_set, keyword, normalise_name
from thyma.shared.transfer.dates import looks_like_date, read_date

# A flag, or the date when it happened.
_DELETED = {
    *("deleted", "isdeleted", "deletedat", "removed", "removedat", "trashed", "trashedat"),
    *("archived", "isarchived", "archivedat", "supersededby", "replacedby"),
    *("softdeleted", "deletedon", "datedeleted", "forgotten", "isforgotten"),
}
_ACTIVE = {"active", "isactive", "enabled"}
_EXPIRY = {"expires", "expiresat", "expirationdate", "validuntil", "expiredat", "invalidat"}
_STATE = {"status", "state"}
_DELETED_STATES = {
    *("deleted", "removed", "trashed", "archived", "expired", "inactive", "tombstone"),
    *("superseded", "replaced"),
}
_PRIVATE = {"private", "isprivate", "personal", "confidential", "sensitive"}
_SHARED = {"shared", "isshared", "public", "ispublic"}
_AUDIENCE = {"scope", "visibility", "privacy", "access"}
_PRIVATE_AUDIENCES = {"private", "personal", "confidential", "secret", "user", "self"}
_SHARED_AUDIENCES = {"project", "team", "shared", "public"}
PRIVATE_TAGS = {"private", "confidential"}


def status_field(name: str, value: object) -> str | None:
    """What the field marks, if this module fully interprets it. A `scope` may mean other things."""
    name = normalise_name(name)
    if name in _EXPIRY:
        return "expires_at" if looks_like_date(value) else None
    if name in _AUDIENCE:
        return "private" if keyword(value) in _PRIVATE_AUDIENCES | _SHARED_AUDIENCES else None
    if name in _PRIVATE or name in _SHARED:
        return "private"
    return "deleted" if name in _DELETED or name in _ACTIVE else None


def metadata_of(row: Json) -> Json:
    """A row's `metadata` object, which a CSV file or database dump holds as a JSON string."""
    found = next((row[name] for name in row if normalise_name(name) == "metadata"), None)
    if isinstance(found, str):
        with suppress(ValueError, RecursionError):
            found = json.loads(found)
    return found if isinstance(found, dict) else {}


def _filled_fields(row: Json) -> list[tuple[str, object]]:
    pairs = [*row.items(), *metadata_of(row).items()]
    return [(normalise_name(name), value) for name, value in pairs if not is_empty(value)]


def expiry_of(row: Json, dates: str | None) -> datetime | None:
    """A date without a time holds to the end of that day. Databases write 9999 for never."""
    moments = [
        datetime.fromisoformat(read_date(value, dates))
        for name, value in _filled_fields(row)
        if name in _EXPIRY and looks_like_date(value)
    ]
    ends = [
        each + timedelta(days=1) if each.time() == time.min else each
        for each in moments
        if each.year < datetime.now(UTC).year + 100
    ]
    return min(ends, default=None)


def is_deleted(row: Json, dates: str | None) -> bool:
    if (expiry := expiry_of(row, dates)) and expiry <= datetime.now(UTC):
        return True
    return any(
        (name in _DELETED and is_set(value))
        or (name in _ACTIVE and not is_set(value))
        or (name in _STATE and keyword(value) in _DELETED_STATES)
        for name, value in _filled_fields(row)
    )


def is_private(row: Json) -> bool:
    return any(
        (name in _PRIVATE and is_set(value))
        or (name in _SHARED and not is_set(value))
        or (name in _AUDIENCE and keyword(value) in _PRIVATE_AUDIENCES)
        for name, value in _filled_fields(row)
    )
