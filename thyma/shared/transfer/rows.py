"""Reading the rows of a table, or JSON objects, by the names of their fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from thyma.shared.json_type import Json
from thyma.shared.text.display import listed, shorten
from thyma.shared.text.redaction import redact
from thyma.shared.transfer import status
from thyma.shared.transfer.cells import is_empty, keyword, normalise_name
from thyma.shared.transfer.columns import (
    SECONDARY_TEXT_NAMES,
    Column,
    ColumnChoices,
    columns_among,
    holds_text,
)
from thyma.shared.transfer.dates import looks_like_date
from thyma.shared.transfer.fields import memory_from, user_id_in
from thyma.shared.transfer.records import BadRecord, Record, Skipped

_LIKELY_TEXT = {"rule", "lesson", "decision", "instruction", "guideline", "learning", "tip"}
_SENTENCE_WORDS = 3
_MAX_UNREAD = 30
_MAX_COLUMNS = 200


@dataclass(frozen=True)
class Options:
    """The user's choices for what a file leaves ambiguous."""

    dates: str | None = None
    columns: ColumnChoices = field(default_factory=lambda: ColumnChoices({}))


class RowReader:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._unread: dict[str, None] = {}
        self.columns: dict[str, Column] = {}

    def read(self, line: int, given: Json) -> Record | Skipped:
        self.note_columns(given)
        row = self.options.columns.applied_to(given)
        if status.is_deleted(row, self.options.dates):
            return Skipped(line)
        columns = _columns_of(row)
        if not holds_text(columns):
            names = shorten(", ".join(list(given)[:20]), 80) or "none"
            raise BadRecord(f'It has no "text" field. Its fields: {names}.')
        memory = memory_from(row, columns, self.options.dates)
        if "when" in memory and memory["type"] != "procedural":
            raise BadRecord(
                f"{columns['when']} is '{shorten(memory['when'], 40)}'. "
                "Write a date there, or make it a rule by filling in Then."
            )
        name_for = self.options.columns.name_for
        self.note_unread({k: v for k, v in given.items() if name_for(k) not in columns.values()})
        if status.is_private(row) or status.PRIVATE_TAGS & set(map(keyword, memory["tags"])):
            memory["private"] = True
        if "user_id" not in memory and (user_id := user_id_in(status.metadata_of(row))):
            memory["user_id"] = user_id
        if expiry := status.expiry_of(row, self.options.dates):
            memory["expires_at"] = expiry.isoformat()
        return Record(line, memory)

    def text_column_question(self, rows: Sequence[Json]) -> str | None:
        """A question for the user, if the text may not be in the `note` or `description` column."""
        rows = list(map(self.options.columns.applied_to, rows))
        columns = columns_among(rows[0]) if rows else {}
        chosen = columns.get("text", "")
        if normalise_name(chosen) not in SECONDARY_TEXT_NAMES:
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

    def note_columns(self, given: Json) -> None:
        """Note how each column is read, at the first row that has a value in it."""
        choices = self.options.columns
        for name, value in given.items():
            if name in self.columns:
                if self.columns[name].example or is_empty(value):
                    continue
            elif not name or len(self.columns) >= _MAX_COLUMNS:
                continue
            fields = {
                column: each for each, column in _columns_of(choices.applied_to(given)).items()
            }
            read_as = choices.name_for(name) or ""
            example = "" if is_empty(value) else shorten(redact(str(value)[:1000]).text, 60)
            found = fields.get(read_as) or status.status_field(read_as, value)
            self.columns[name] = Column(name, found, example)

    def note_unread(self, fields: Json) -> None:
        choices = self.options.columns
        for name, value in fields.items():
            if len(self._unread) < _MAX_UNREAD and not (
                is_empty(value)
                or choices.is_skipped(name)
                or status.status_field(choices.name_for(name) or "", value)
            ):
                self._unread[shorten(name, 40) or "one without a name"] = None

    @property
    def unread(self) -> str:
        return listed(list(self._unread), most=_MAX_UNREAD) if self._unread else ""


def _columns_of(row: Json) -> dict[str, str]:
    columns = columns_among(row)
    if "when" in columns and "then" not in columns and looks_like_date(row[columns["when"]]):
        columns.setdefault("created_at", columns.pop("when"))
    return columns
