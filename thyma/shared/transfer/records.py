"""What every reader yields: records in the shape of Thyma's own export, problems, and remarks."""

from collections.abc import Iterator
from dataclasses import dataclass

from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json

EXPORT_VERSION = 1
# For a record with one of these fields. Thyma 0.1 would ignore them, and serve it to everybody.
SCOPED_EXPORT_VERSION = 2
_SCOPE_FIELDS = ("user_id",)


def export_version(record: Json) -> int:
    return SCOPED_EXPORT_VERSION if any(map(record.get, _SCOPE_FIELDS)) else EXPORT_VERSION


@dataclass(frozen=True)
class Record:
    line: int
    fields: Json


@dataclass(frozen=True)
class Problem:
    """A record that was not imported, and why."""

    line: int
    message: str


@dataclass(frozen=True)
class Remark:
    """A note for the user about the file as a whole."""

    message: str


@dataclass(frozen=True)
class Skipped:
    """A valid record that is deleted, expired or superseded at its source."""

    line: int


Item = Record | Problem | Remark | Skipped
Items = Iterator[Item]


class BadRecord(ValueError):
    """One record is invalid. The rest of the file is still imported."""


class BadFile(ThymaError):
    code = "unreadable_file"
