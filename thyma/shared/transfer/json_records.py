"""Reading JSON records, and recognising Thyma's and other stores' formats by their fields."""

from collections import Counter
from typing import IO, Any

from thyma.shared.json_type import Json
from thyma.shared.text.display import counted, listed, shorten
from thyma.shared.transfer import json_values, mem0, other_stores, status
from thyma.shared.transfer.fields import tags_from, text_fields
from thyma.shared.transfer.records import (
    EXPORT_VERSION,
    SCOPED_EXPORT_VERSION,
    BadFile,
    BadRecord,
    Items,
    Problem,
    Record,
    Remark,
    Skipped,
)
from thyma.shared.transfer.rows import RowReader

# Lists in the exports of engram and claude-mem that hold no memories.
_OTHER_LISTS = {"sessions": "session", "prompts": "prompt"}


class JsonReader:
    def __init__(self, rows: RowReader) -> None:
        self.format = "json"
        self._rows = rows
        self._left_out: Counter[str] = Counter()
        self._listed = 0
        self._history: dict[str, tuple[int, Json]] = {}
        # How many records of a project export have been read. None outside such an export.
        self._in_project: int | None = None

    def read(self, stream: IO[str]) -> Items:
        line = 1
        for found in json_values.values(stream):
            if isinstance(found, json_values.Wrapper):
                yield from self._wrapper_remarks(found.members)
            elif not isinstance(found, json_values.Value):
                yield found
            elif found.within in _OTHER_LISTS:
                self._left_out[_OTHER_LISTS[found.within]] += 1
            else:
                line = found.line
                yield from self._with_errors_as_problems(line, self._items(line, found.value))
        for at, row in self._history.values():
            yield from self._with_errors_as_problems(
                at, self._items(at, row | {"memory": row["new_memory"]})
            )
        if self._in_project is not None:
            yield Problem(line, "The export has no last record, so it was cut short here.")
        yield from self._remarks()

    def _wrapper_remarks(self, members: Json) -> Items:
        if members.get("next"):
            yield Remark("It is one page of a longer listing. Import the others too.")
        self._rows.note_unread({k: v for k, v in members.items() if isinstance(v, list | dict)})

    def _remarks(self) -> Items:
        for kind, count in self._left_out.items():
            yield Remark(f"Left out, since they are not memories: {counted(count, kind)}.")
        if missing := self._rows.options.columns.missing_from(self._rows.columns):
            yield Remark(f"No record has a field named {listed(missing)}.")
        if self._rows.unread:
            yield Remark(f"These fields were not read: {self._rows.unread}.")
        if self._listed in mem0.PAGE_SIZES and not self._history:
            yield Remark(
                f"It holds exactly {self._listed:,} memories, where mem0 ends a page. "
                "If there are more, list them with a larger top_k and import again."
            )

    @staticmethod
    def _with_errors_as_problems(line: int, items: Items) -> Items:
        try:
            yield from items
        except BadRecord as error:
            yield Problem(line, str(error))
        except RecursionError:
            yield Problem(line, "It is nested too deeply.")

    def _items(self, line: int, row: Any) -> Items:
        if isinstance(row, str):
            yield Record(line, text_fields(None, row.strip()))
        elif not isinstance(row, dict):
            raise BadRecord("A record must be an object or a text.")
        elif "thyma_export" in row:
            self.format = "thyma"
            yield from self._thyma_items(line, row)
        elif other_stores.is_graph_record(row):
            self.format = other_stores.MCP_SOURCE
            yield from self._with_entity_status(line, row, other_stores.graph_facts(line, row))
        elif other_stores.is_beads_issue(row):
            self.format = "beads"
            self._left_out["issue"] += 1
        elif other_stores.is_beads_memory(row):
            yield self._store_record("beads", line, other_stores.from_beads(row))
        elif other_stores.is_claude_mem(row):
            yield self._store_record(
                "claude-mem", line, _tagged_by_project(other_stores.from_claude_mem(row))
            )
        elif {"session_id", "title", "content", "scope"} <= row.keys():
            yield self._store_record("engram", line, _tagged_by_project(row))
        elif mem0.is_record(row):
            self._listed += 1
            plain = mem0.as_plain_record(mem0.with_python_names(row))
            yield self._store_record(mem0.SOURCE, line, plain)
        elif mem0.is_history(renamed := mem0.with_python_names(row)):
            yield from self._keep_latest(line, renamed)
        elif question := self._rows.text_column_question([row]):
            self._rows.note_columns(row)
            raise BadRecord(question)
        elif not other_stores.is_marker(row):
            yield self._rows.read(line, row)

    def _store_record(self, store: str, line: int, row: Json) -> Record | Skipped:
        self.format = store
        item = self._rows.read(line, row)
        return Record(line, item.fields | {"source": store}) if isinstance(item, Record) else item

    def _with_entity_status(self, line: int, row: Json, facts: Items) -> Items:
        """Apply an entity's deleted and private flags to each of its facts."""
        self._rows.note_unread(
            {name: row[name] for name in row if name not in other_stores.GRAPH_FIELDS}
        )
        if status.is_deleted(row, None):
            yield Skipped(line)
            return
        marks = {"private": True} if status.is_private(row) else {}
        for fact in facts:
            yield Record(line, fact.fields | marks) if isinstance(fact, Record) else fact

    def _keep_latest(self, line: int, row: Json) -> Items:
        """Keep only the latest state from a memory's history."""
        rows = [(line, row | {"id": row["memory_id"]})]
        if earlier := self._history.get(str(row["memory_id"])):
            rows.insert(0, earlier)
            rows.sort(key=lambda each: (each[1]["event"] == "DELETE", _last_modified(each[1])))
            yield Skipped(rows[0][0])
        self._history[str(row["memory_id"])] = rows[-1]

    def _thyma_items(self, line: int, row: Json) -> Items:
        version = row["thyma_export"]
        if version not in (EXPORT_VERSION, SCOPED_EXPORT_VERSION):
            if isinstance(version, int) and version > SCOPED_EXPORT_VERSION:
                raise BadFile(
                    f"A newer Thyma wrote this export (format {version}). Upgrade this one."
                )
            raise BadRecord(f"thyma_export must be {EXPORT_VERSION} or {SCOPED_EXPORT_VERSION}.")
        if row.get("kind") == "project":
            self._in_project = 0
        elif row.get("kind") == "end":
            expected, found, self._in_project = row.get("records"), self._in_project, None
            if isinstance(expected, int) and found is not None and found < expected:
                yield Remark(f"It lacks {counted(expected - found, 'record')} of the export.")
        else:
            if self._in_project is not None:
                self._in_project += 1
            yield Record(line, row)


def _last_modified(row: Json) -> str:
    return str(row.get("updated_at") or row.get("created_at") or "")


def _tagged_by_project(row: Json) -> Json:
    """One export may hold the memories of several projects."""
    rest = dict(row)
    if project := rest.pop("project", None):
        rest["tags"] = [*tags_from(row.get("tags")), shorten(f"project:{project}", 64)]
    return rest
