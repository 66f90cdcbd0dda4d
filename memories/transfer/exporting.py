"""Exporting a whole project as JSON Lines. A record refers only to earlier records."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel

from agents.models import WorkSession
from memories.access import visible, visible_revisions
from memories.experience import transfer
from memories.journal import State
from memories.models import Memory, MovedEntry, Revision, UpkeepPolicy
from memories.queries import with_relations
from memories.schemas import MemoryOut
from memories.transfer import schemas
from memories.transfer.agent_export import in_chunks
from memories.transfer.paging import each_of, pages_of
from projects.access import Actor, across_end_users
from projects.errors import Forbidden
from thyma import __version__
from thyma.shared.json_type import Json
from thyma.shared.text.display import terminal_safe_json
from thyma.shared.transfer.records import export_version

# Small enough for a line to fit in one request, even at four bytes per character.
_HISTORY_CHARACTERS = 200_000


def export_project(actor: Actor) -> Iterator[str]:
    """For an end user, only that end user's memories. A person gets every end user's too."""
    if actor.is_person:
        actor = across_end_users(actor)
    if actor.bound_agent_id:
        raise Forbidden(
            "An agent's token cannot export the whole project. `thyma export AGENT` gives its own.",
            code="wrong_agent",
        )
    return in_chunks(_lines(actor))


def _lines(actor: Actor) -> Iterator[str]:
    with transaction.atomic():
        with connection.cursor() as cursor:
            # One consistent snapshot, however slowly the client reads. It blocks no writer.
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        about = {"id": actor.project.public_id, "name": actor.project.name}
        now = timezone.now().isoformat()
        about |= {"exported_at": now, "thyma_version": __version__}
        # An export without this is older: see thyma.shared.transfer.old_exports.
        yield _line("project", about | {"keeps_headings": True})
        count = 0
        for kind, record in _records(actor):
            count += 1
            yield _line(kind, record)
        yield _line("end", {"records": count})


def _line(kind: str, record: BaseModel | Json) -> str:
    fields = record.model_dump(mode="json") if isinstance(record, BaseModel) else record
    line = {"thyma_export": export_version(fields), "kind": kind, **fields}
    return terminal_safe_json(json.dumps(line, ensure_ascii=False, separators=(",", ":"))) + "\n"


def _records(actor: Actor) -> Iterator[tuple[str, BaseModel | Json]]:
    project, memories = actor.project, visible(actor)
    if actor.end_user:
        yield from _memories_and_replacements(actor, memories.filter(end_user=actor.end_user))
        return
    for policy in UpkeepPolicy.objects.filter(project=project):
        yield "upkeep", schemas.UpkeepRecord.of(policy)
    for agent in each_of(project.agents.all()):
        yield "agent", schemas.AgentRecord.of(agent)
    for session in each_of(
        WorkSession.objects.filter(agent__project=project).select_related("agent")
    ):
        yield (
            "session",
            schemas.SessionRecord.of(session, id=str(session), agent=session.agent.name),
        )
    yield from _memories_and_replacements(actor, memories)
    for entry in each_of(MovedEntry.objects.filter(memory__in=memories).select_related("memory")):
        moved = schemas.MovedRecord.of(entry, memory=str(entry.memory), line_in_file=entry.line)
        yield "moved_entry", moved
    yield from transfer.records(actor, memories)


def _memories_and_replacements(
    actor: Actor, memories: QuerySet[Memory]
) -> Iterator[tuple[str, Json]]:
    for batch in pages_of(with_relations(memories)):
        yield from _memory_records(actor, batch)
    for memory in each_of(memories.filter(successor__in=memories).select_related("successor")):
        yield "replacement", {"memory": str(memory), "successor": str(memory.successor)}


def _memory_records(actor: Actor, memories: list[Memory]) -> Iterator[tuple[str, Json]]:
    revisions = visible_revisions(actor).filter(memory__in=memories).order_by("id")
    histories = defaultdict(list)
    for revision in revisions.select_related("change__user", "change__agent", "change__session"):
        histories[revision.memory_id].append(_revision_record(revision))
    for memory in memories:
        first, *others = _in_parts(histories[memory.pk])
        more = {"follows_original": memory.follows_original, "history": first}
        yield "memory", MemoryOut.of(memory).model_dump(mode="json") | more
        offset = len(first)
        for part in others:
            yield "history", {"memory": memory.public_id, "offset": offset, "history": part}
            offset += len(part)


def _revision_record(revision: Revision) -> Json:
    change = revision.change
    state = State(**revision.state)
    kept = ("tags", "cues", "paths", "private", "pinned", "deleted", "times_written", "expires_at")
    names: dict[str, Any] = {"by": change.user, "agent": change.agent, "session": change.session}
    return {
        "event": revision.event,
        "action": change.action,
        "version": revision.version,
        "at": change.created_at.isoformat(),
        **{name: str(row) if row else None for name, row in names.items()},
        "words": revision.content or None,
        "checkout": state.checkout,
        **{name: getattr(state, name) for name in kept},
    }


def _in_parts(history: list[Json]) -> list[list[Json]]:
    parts: list[list[Json]] = [[]]
    size = 0
    for revision in history:
        length = len(repr(revision))
        if (size := size + length) > _HISTORY_CHARACTERS:
            parts.append([])
            size = length
        parts[-1].append(revision)
    return parts
