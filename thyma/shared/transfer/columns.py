"""Which column holds which field: the usual names, and the user's own choices."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from thyma.shared.json_type import Json
from thyma.shared.text.display import listed, shorten
from thyma.shared.transfer.cells import normalise_name
from thyma.shared.transfer.records import BadFile

# Such a field often holds a comment on the text, and not the text itself.
SECONDARY_TEXT_NAMES = ("note", "description")
# Earlier names win, and a field's own name is the first.
USUAL_NAMES = {
    "text": ("text", "memory", "content", "fact", "body", "observation", *SECONDARY_TEXT_NAMES),
    "title": ("title",),
    "when": ("when", "trigger"),
    "then": ("then",),
    "type": ("type", "memory type"),
    "agent": ("agent", "agent name", "agent id"),
    "user_id": ("user id",),
    "tags": ("tags", "tag", "categories", "category", "labels"),
    "cues": ("cues", "cue"),
    "paths": ("paths", "globs"),
    "private": ("private",),
    "pinned": ("pinned", "pin"),
    "id": ("id", "memory id", "uuid"),
    "created_at": ("created at", "created", "date", "timestamp", "created date", "date created"),
    "updated_at": ("updated at", "updated", "modified", "last modified"),
}
SKIP = "skip"
# The two after the usual ones are read by `status`.
CHOOSABLE = (*USUAL_NAMES, "expires_at", "deleted", SKIP)

_PLAIN_NAMES = {field: tuple(map(normalise_name, names)) for field, names in USUAL_NAMES.items()}


@dataclass(frozen=True)
class Column:
    """A column of a file, as it was read."""

    name: str
    # None if it was not read.
    field: str | None
    # Its first value.
    example: str


def columns_among(names: Iterable[str]) -> dict[str, str]:
    """Map each of Thyma's field names to the matching column of the file."""
    plain = {normalise_name(name): name for name in names}
    return {
        field: name
        for field, known in _PLAIN_NAMES.items()
        if (name := next((plain[each] for each in known if each in plain), None))
    }


def holds_text(columns: Mapping[str, str]) -> bool:
    return "text" in columns or "then" in columns


def _key(name: str) -> str:
    """A name such as `#` has no letters to compare."""
    return normalise_name(name) or name


class ColumnChoices:
    """The fields that the user chose for some columns. The others are read by their names."""

    def __init__(self, fields_by_column: Mapping[str, str]) -> None:
        self._names = list(fields_by_column)
        self._fields = {_key(name): field for name, field in fields_by_column.items()}
        chosen: dict[str, str] = {}
        for name, field in fields_by_column.items():
            if field not in CHOOSABLE:
                raise BadFile(
                    f"A column cannot be read as '{shorten(field, 40)}'. "
                    f"The choices are {listed(CHOOSABLE, most=len(CHOOSABLE))}."
                )
            if field != SKIP and chosen.setdefault(field, name) != name:
                raise BadFile(f"Only one of {chosen[field]} and {name} can be read as {field}.")
        self._taken = set(map(normalise_name, chosen))

    def __bool__(self) -> bool:
        return bool(self._fields)

    def missing_from(self, names: Iterable[str]) -> list[str]:
        present = set(map(_key, names))
        return [name for name in self._names if _key(name) not in present]

    def is_skipped(self, name: str) -> bool:
        return self._fields.get(_key(name)) == SKIP

    def name_for(self, name: str) -> str | None:
        """The name to read a column by. None if it is skipped, or another one takes its place."""
        if field := self._fields.get(_key(name)):
            return None if field == SKIP else field
        return None if _key(name) in self._taken else name

    def applied_to(self, row: Json) -> Json:
        if not self:
            return row
        return {new: row[name] for name in row if (new := self.name_for(name)) is not None}
