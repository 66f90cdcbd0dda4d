"""Reading the rows of a table, or JSON objects, by the names of their fields."""

from collections.abc import Sequence
from dataclasses import dataclass

from thyma.shared.json_type import Json
from thyma.shared.text.display import listed, shorten
from thyma.shared.transfer import status
from thyma.shared.transfer.cells import is_empty, keyword, normalise_name
from thyma.shared.transfer.dates import looks_like_date
from thyma.shared.transfer.fields import (
    SECONDARY_TEXT_NAMES,
    columns_among,
    holds_text,
    memory_from,
    user_id_in,
)
from thyma.shared.transfer.records import BadRecord, Record, Skipped

_LIKELY_TEXT = {"rule", "lesson", "decision", "instruction", "guideline", "learning", "tip"}
_SENTENCE_WORDS = 3
_MAX_UNREAD = 30


@dataclass(frozen=True)
class Options:
    """The user's choices for what a file leaves ambiguous."""

    dates: str | None = None
    text_column: str | None = None


class RowReader:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._unread: dict[str, None] = {}

    def read(self, line: int, row: Json) -> Record | Skipped:
        if status.is_deleted(row, self._options.dates):
            return Skipped(line)
        columns = columns_among(row, self._options.text_column)
        if not holds_text(columns):
            names = shorten(", ".join(list(row)[:20]), 80) or "none"
            raise BadRecord(
                f'It has no "{self._options.text_column or "text"}" field. Its fields: {names}.'
            )
        if "when" in columns and "then" not in columns and looks_like_date(row[columns["when"]]):
            columns.setdefault("created_at", columns.pop("when"))
        memory = memory_from(row, columns, self._options.dates)
        if "when" in memory and memory["type"] != "procedural":
            raise BadRecord(
                f"{columns['when']} is '{shorten(memory['when'], 40)}'. "
                "Write a date there, or make it a rule by filling in Then."
            )
        self.note_unread({name: row[name] for name in row if name not in columns.values()})
        if status.is_private(row) or status.PRIVATE_TAGS & set(map(keyword, memory["tags"])):
            memory["private"] = True
        if "user_id" not in memory and (user_id := user_id_in(status.metadata_of(row))):
            memory["user_id"] = user_id
        if expiry := status.expiry_of(row, self._options.dates):
            memory["expires_at"] = expiry.isoformat()
        return Record(line, memory)

    def text_column_question(self, rows: Sequence[Json]) -> str | None:
        """A question for the user, if the text may not be in the `note` or `description` column."""
        columns = columns_among(rows[0]) if rows else {}
        chosen = columns.get("text", "")
        if self._options.text_column or normalise_name(chosen) not in SECONDARY_TEXT_NAMES:
            return None
        for name in rows[0]:
            cells = [row[name] for row in rows if isinstance(row.get(name), str) and row[name]]
            words = sum(len(cell.split()) for cell in cells if not looks_like_date(cell))
            is_prose = words >= _SENTENCE_WORDS * len(cells)
            is_likely = normalise_name(name).removesuffix("s") in _LIKELY_TEXT
            if name and cells and name not in columns.values() and (is_prose or is_likely):
                return (
                    f"Is the text in {shorten(name, 40)} or in {chosen}? "
                    "Say which with --text-column NAME."
                )
        return None

    def note_unread(self, fields: Json) -> None:
        for name, value in fields.items():
            if len(self._unread) < _MAX_UNREAD and not (
                is_empty(value) or status.is_status_field(name, value)
            ):
                self._unread[shorten(name, 40) or "one without a name"] = None

    @property
    def unread(self) -> str:
        return listed(list(self._unread), most=_MAX_UNREAD) if self._unread else ""
