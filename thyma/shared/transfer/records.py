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
    """Something about the whole file that its reader should know."""

    message: str


@dataclass(frozen=True)
class Skipped:
    """A sound record that its own store had deleted."""

    line: int


Item = Record | Problem | Remark | Skipped
Items = Iterator[Item]


class BadRecord(ValueError):
    """One record is unusable; the rest of the file goes on."""


class BadFile(ThymaError):
    code = "unreadable_file"
