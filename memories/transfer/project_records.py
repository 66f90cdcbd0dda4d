"""Importing the records other than memories. What the project already has is left unchanged."""

import re

from agents.access import find_agent
from agents.models import Agent, WorkSession
from agents.sessions import TITLE_LENGTH, clean_handoff
from memories.access import by_any_id
from memories.journal import Event, State
from memories.models import MovedEntry, UpkeepPolicy
from memories.transfer import schemas
from memories.transfer.batch import Batch, imported_key
from memories.upkeep.policy import Thresholds, set_thresholds, thresholds_of
from memories.writes.copies import with_predecessors
from projects.errors import Invalid
from projects.validation import Redactor, check_size, quoted
from thyma.shared.text import ids
from thyma.shared.text.limits import MEMORY_BYTES, NOTE_BYTES
from thyma.shared.text.redaction import redact_id

_SESSION_ID = re.compile(rf"{ids.SESSION}[{ids.ALPHABET}]{{{ids.LENGTH}}}")


def set_upkeep(batch: Batch, record: schemas.UpkeepRecord) -> None:
    wanted, present = Thresholds(**record.model_dump()), thresholds_of(batch.project)
    defaults = Thresholds(**schemas.UpkeepRecord.of(UpkeepPolicy()).model_dump())
    if wanted in (present, defaults):
        return
    # A shorter retention would prune what the project already holds.
    if batch.actor.is_owner and present == defaults and not batch.project.memories.exists():
        set_thresholds(batch.actor, wanted)
    else:
        batch.remark("Its upkeep settings were not applied. `thyma upkeep` shows this project's.")


def add_agent(batch: Batch, record: schemas.AgentRecord) -> None:
    if find_agent(batch.actor, record.name):
        return
    may_coordinate = batch.actor.is_owner and not batch.project.agents.filter(is_coordinator=True)
    values = record.model_dump(exclude={"name"} if may_coordinate else {"name", "is_coordinator"})
    values["tool"] = redact_id(record.tool)
    Agent.objects.filter(pk=batch.agent(record.name).pk).update(**values)


def add_session(batch: Batch, record: schemas.SessionRecord) -> None:
    if not _SESSION_ID.fullmatch(record.id):
        raise Invalid(f"{quoted(record.id)} is not a session's ID.")
    if batch.sessions([record.id]):
        return
    session = WorkSession(
        agent=batch.agent(record.agent),
        key=imported_key(record.id),
        title=batch.redactor.clean_line(record.title, "title", TITLE_LENGTH),
        handoff=clean_handoff(record.handoff, batch.redactor),
        started_at=record.started_at,
        last_active_at=record.last_active_at,
        closed_at=record.closed_at or record.last_active_at,
    )
    if not WorkSession.objects.filter(public_id=record.id).exists():
        session.public_id = record.id
    session.save()


def link_successor(batch: Batch, record: schemas.ReplacementRecord) -> None:
    memory = batch.imported(record.memory)
    if memory is None or memory.is_live or memory.successor_id:
        return
    successor = by_any_id(batch.actor, [record.successor]).get(record.successor)
    if successor is None:
        raise Invalid(f"Its successor, {quoted(record.successor)}, was not imported.")
    if successor.end_user != memory.end_user:
        raise Invalid(f"{memory} and its successor do not have the same user_id.")
    if successor.pk in with_predecessors([memory.pk]):
        raise Invalid(f"{memory} cannot be replaced by what it replaced itself.")
    closing = memory.revisions.latest("id")
    if closing.event in (Event.CREATED, Event.IMPORTED):
        # This is part of the import, so amend its revision instead of adding one.
        memory.successor = successor
        memory.save(update_fields=["successor"])
        closing.state = vars(State.of(memory))
        closing.save(update_fields=["state"])


def add_moved_entry(batch: Batch, record: schemas.MovedRecord) -> None:
    memory = batch.imported(record.memory)
    if memory is None:
        return
    # The original may have CRLF line endings where the note has LF.
    check_size(record.original, "original", 2 * NOTE_BYTES)
    check_size(record.path, "path", MEMORY_BYTES)
    if Redactor().clean(record.original, "original") != record.original:
        raise Invalid("Its original holds a secret, so it cannot be kept exactly.")
    values = record.model_dump(include={"digest", "original", "is_pointed_at"})
    entry, is_new = memory.moved_from.get_or_create(
        fingerprint=record.fingerprint,
        line=record.line_in_file,
        defaults=values | {"path": batch.redactor.clean(record.path, "path")},
    )
    if is_new:
        MovedEntry.objects.filter(pk=entry.pk).update(moved_at=record.moved_at)
