"""Importing one batch of records. Batches that name the first one's change are parts of it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeVar

from django.db import transaction
from pydantic import BaseModel

from memories.experience import transfer
from memories.journal import record
from memories.models import Action, Change
from memories.schemas import MemoryOut
from memories.transfer import history, legacy_imports, memory_records, project_records, schemas
from memories.transfer.batch import Batch, Imported, RecordProblem
from projects.access import Actor, across_end_users
from projects.errors import Conflict, Invalid, NotFound
from projects.validation import quoted
from thyma.shared.json_type import Json
from thyma.shared.transfer.columns import ColumnChoices
from thyma.shared.transfer.private_tags import private_if_tagged
from thyma.shared.transfer.records import BadFile, BadRecord
from thyma.shared.transfer.records import Record as ReadRecord
from thyma.shared.transfer.rows import Options, RowReader

Record = TypeVar("Record", bound=BaseModel)

# Fields that exports and the CLI send, but that are not stored.
_NOT_STORED = {"thyma_export", "kind", "line", "former_words"} | (
    MemoryOut.model_fields.keys() - schemas.MemoryRecord.model_fields.keys()
)
# Up to this many records are embedded in the request. More are left to the background job.
_EMBEDDED_AT_ONCE = 100
_OTHER_KINDS: dict[str, tuple[type[BaseModel], Callable[[Batch, Any], None]]] = {
    "upkeep": (schemas.UpkeepRecord, project_records.set_upkeep),
    "agent": (schemas.AgentRecord, project_records.add_agent),
    "session": (schemas.SessionRecord, project_records.add_session),
    "history": (schemas.HistoryRecord, history.continue_history),
    "replacement": (schemas.ReplacementRecord, project_records.link_successor),
    "moved_entry": (schemas.MovedRecord, project_records.add_moved_entry),
    "guard": (transfer.GuardRecord, transfer.set_modes),
    "failure": (transfer.FailureRecord, transfer.add_failure),
    "procedure": (transfer.ProcedureRecord, transfer.add_procedure),
    "run": (transfer.RunRecord, transfer.add_run),
    "warning_count": (transfer.WarningRecord, transfer.add_count),
}


def import_records(
    actor: Actor,
    records: Sequence[Json],
    *,
    agent: str | None = None,
    part_of: str | None = None,
    dry_run: bool = False,
) -> Imported:
    """Import one batch. `agent` overrides the agents that the records name."""
    actor = across_end_users(actor)  # Each record names its own.
    change = record(actor, Action.IMPORT)
    numbered = [(_line_of(fields, place), fields) for place, fields in enumerate(records, 1)]
    with transaction.atomic():
        with change as journal:
            batch = Batch(journal, dry_run=dry_run)
            journal.part_of = _running_import(actor, part_of) if part_of else None
            journal.embeds_later = bool(part_of) or len(records) > _EMBEDDED_AT_ONCE
            journal.agent = batch.agent(agent) if agent else None
            names_agent = any("agent" in each or "kind" in each for each in records)
            if records and not (agent or part_of or names_agent):
                raise Invalid("The file names no agent. Choose one: --agent NAME", code="no_agent")
            if not all(_is_memory(fields) for fields in records):
                actor.require_person("import a whole project")
            for are_memories, run in groupby(numbered, lambda each: _is_memory(each[1])):
                if are_memories:
                    _import_memories(batch, list(run), agent)
                else:
                    _import_others(batch, list(run))
        transaction.set_rollback(dry_run)
    batch.result.change = None if dry_run else part_of or journal.change_id
    batch.result.redacted = batch.redactor.kinds
    return batch.result


def import_rows(
    actor: Actor, rows: Sequence[Json], *, columns: Mapping[str, str], dates: str | None, **how: Any
) -> Imported:
    """Like `import_records`, for rows that are read as those of a CSV file are."""
    try:
        choices = ColumnChoices(columns)
    except BadFile as error:
        raise Invalid(error.message) from None
    if rows and (missing := choices.missing_from(name for row in rows for name in row)):
        raise Invalid(f"No record has a field named {quoted(missing[0])}.")
    reader = RowReader(Options(dates, choices))
    found, problems = [], []
    for line, row in enumerate(rows, 1):
        try:
            if isinstance(item := private_if_tagged(reader.read(line, row)), ReadRecord):
                found.append(item.fields | {"line": line})
        except BadRecord as error:
            problems.append(RecordProblem(line, str(error)))
    result = import_records(actor, found, **how)
    result.skipped = len(rows) - len(found) - len(problems)
    result.problems = sorted([*problems, *result.problems], key=lambda each: each.line)
    if reader.unread:
        result.remarks.append(f"These fields were not read: {reader.unread}.")
    return result


def _line_of(fields: Json, place: int) -> int:
    return line if isinstance(line := fields.get("line"), int) else place


def _is_memory(fields: Json) -> bool:
    return bool(fields.get("kind", "memory") == "memory")


def _validated(schema: type[Record], fields: Json) -> Record:
    dropped = _NOT_STORED - schema.model_fields.keys()
    stored = {name: value for name, value in fields.items() if name not in dropped}
    return schema.model_validate(stored, extra="forbid")


def _running_import(actor: Actor, change_id: str) -> Change:
    own = actor.project.changes.filter(action=Action.IMPORT, user=actor.user, token=actor.token)
    change = own.filter(public_id=change_id, part_of=None).first()
    if change is None:
        raise NotFound(f"You began no import {quoted(change_id)}. Leave part_of out to begin one.")
    if change.undone_by_id:
        raise Conflict("Somebody undid this import while it ran.", code="already_undone")
    return change


def _import_memories(batch: Batch, records: list[tuple[int, Json]], agent: str | None) -> None:
    ready = []
    for line, fields in records:
        with batch.reporting(line):
            checked = _validated(schemas.MemoryRecord, fields)
            incoming = memory_records.prepare(batch, line, checked, agent)
            ready.append(legacy_imports.candidate(batch, incoming, fields))
    legacy_imports.adopt(batch, ready)
    memory_records.store_memories(
        batch, [each.incoming for each in ready], is_agent_chosen=bool(agent)
    )


def _import_others(batch: Batch, records: list[tuple[int, Json]]) -> None:
    for line, fields in records:
        with batch.reporting(line):
            kind = str(fields["kind"])
            if kind not in _OTHER_KINDS:
                raise Invalid(f"This server knows no record of kind {quoted(kind)}. Upgrade it.")
            if batch.actor.end_user and kind not in ("history", "replacement"):
                raise Invalid(f"A record of kind {quoted(kind)} cannot be one end user's.")
            schema, store = _OTHER_KINDS[kind]
            checked = _validated(schema, fields)
            # A dry run has stored no memory for this record to refer to.
            if not (batch.dry_run and "memory" in schema.model_fields):
                store(batch, checked)
