"""What every reader yields: records in the shape of Thyma's own export, problems, and remarks."""

from collections.abc import Iterator
from dataclasses import dataclass

from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json

EXPORT_VERSION = 1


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
