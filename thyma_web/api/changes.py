"""Routes for removing and restoring memories, and for undo."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from annotated_types import Interval
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.access import access_agent
from memories import queries
from memories.access import trashed
from memories.change_summaries import Summary, summarise
from memories.models import MemoryType
from memories.schemas import MemoryOut
from memories.scopes import visible_with_personal
from memories.writes import remove, undo
from memories.writes.across import purge_across, undo_across
from memories.writes.copies import copies_in_use
from memories.writes.purge import Purged
from projects.access import Actor
from projects.errors import Invalid
from projects.validation import clean_duration
from thyma.shared.text.display import shorten
from thyma_web.api.auth import ProjectRef, end_user_actor, managing_actor, memory_actor
from thyma_web.api.idempotency import once
from thyma_web.api.memories import router as memory_router
from thyma_web.api.parsing import Input, Limit

SAMPLE_WIDTH = 60

router = Router(tags=["removal and undo"])

MAX_LISTED = 200


class DryRunIn(Input):
    dry_run: bool = False


class SelectionIn(DryRunIn):
    user_id: str | None = Field(None, description="This end user's memories, not the project's own")


class AffectedOut(BaseModel):
    change: str | None = Field(description="What to undo; null if nothing changed")
    dry_run: bool
    count: int
    ids: list[str]
    memories: list[MemoryOut] = Field(description=f"The first {MAX_LISTED}, or 2 MiB")


def _affected(actor: Actor, change: str | None, ids: list[str], dry_run: bool) -> AffectedOut:
    page = queries.page_of_ids(visible_with_personal(actor), ids[:MAX_LISTED])
    listed = [MemoryOut.of(each) for each in page]
    return AffectedOut(change=change, dry_run=dry_run, count=len(ids), ids=ids, memories=listed)


class RemovedOut(AffectedOut):
    kept: dict[str, int] = Field(description="How many were left alone, by reason")
    copies: list[str] = Field(description="Other agents' bootstrapped copies, which stay in use")
    copies_removed: list[str] = Field(description="The bootstrapped copies that were removed too")


def _remove(
    request: HttpRequest, actor: Actor, dry_run: bool, act: Callable[[Actor], remove.Removed]
) -> RemovedOut:
    removed = once(request, remove.Removed, lambda: act(actor))
    affected = _affected(actor, removed.change, removed.ids, dry_run)
    gone = set(removed.copies)
    copies = [copy for copy in copies_in_use(actor, removed.ids) if copy not in gone]
    return RemovedOut(
        **dict(affected), kept=removed.kept, copies=copies, copies_removed=removed.copies
    )


class PruneIn(SelectionIn):
    older_than: str | None = Field(None, examples=["90d"])
    type: MemoryType | None = Field(None, description="Episodic unless given")


@router.post("/agents/{agent}/prune", response=RemovedOut)
def prune(request: HttpRequest, project: ProjectRef, agent: str, body: PruneIn) -> RemovedOut:
    """Trash the agent's old episodes. Pinned memories are kept.

    Without an age, trash all episodes except those of the agent's other open sessions.
    """
    if body.older_than is None and body.type != MemoryType.EPISODIC:
        raise Invalid(
            "Give an age, such as 90d, or the type episodic for the whole log. "
            "To clear another type, use wipe-type."
        )
    age = None if body.older_than is None else clean_duration(body.older_than, "The age")
    kind = body.type or MemoryType.EPISODIC
    return _remove(
        request,
        end_user_actor(request, project, body.user_id),
        body.dry_run,
        lambda actor: remove.prune(
            actor, agent, older_than=age, memory_type=kind, dry_run=body.dry_run
        ),
    )


class WipeTypeIn(SelectionIn):
    type: MemoryType


@router.post("/agents/{agent}/wipe-type", response=RemovedOut)
def wipe_type(
    request: HttpRequest, project: ProjectRef, agent: str, body: WipeTypeIn
) -> RemovedOut:
    """Trash the agent's memories of one type. Pins stay."""
    return _remove(
        request,
        end_user_actor(request, project, body.user_id),
        body.dry_run,
        lambda actor: remove.wipe_type(actor, agent, body.type, dry_run=body.dry_run),
    )


@router.post("/agents/{agent}/wipe", response=RemovedOut)
def wipe(request: HttpRequest, project: ProjectRef, agent: str, body: SelectionIn) -> RemovedOut:
    """Trash all of the agent's memories."""
    return _remove(
        request,
        end_user_actor(request, project, body.user_id),
        body.dry_run,
        lambda actor: remove.wipe(actor, agent, dry_run=body.dry_run),
    )


class ForgetIn(SelectionIn):
    query: str


@router.post("/agents/{agent}/forget", response=RemovedOut)
def forget(request: HttpRequest, project: ProjectRef, agent: str, body: ForgetIn) -> RemovedOut:
    """Trash the agent's memories that contain every keyword of the query."""
    return _remove(
        request,
        end_user_actor(request, project, body.user_id),
        body.dry_run,
        lambda actor: remove.forget(actor, agent, body.query, dry_run=body.dry_run),
    )


# One path's methods must share a router.
@memory_router.delete("/memories/{memory_id}", response=RemovedOut)
def delete(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    dry_run: bool = False,
    force: bool = False,
    user_id: str | None = None,
) -> RemovedOut:
    """Move one memory to the trash. One that a memory file points at needs `force`."""
    actor, memory_id = memory_actor(request, project, user_id, memory_id)
    return _remove(
        request,
        actor,
        dry_run,
        lambda actor: remove.delete_memories(actor, [memory_id], dry_run=dry_run, force=force),
    )


@router.post("/memories/{memory_id}/restore", response=AffectedOut)
def restore(
    request: HttpRequest, project: ProjectRef, memory_id: str, user_id: str | None = None
) -> AffectedOut:
    """Bring one memory back from the trash. One that had expired no longer expires."""
    actor, memory_id = memory_actor(request, project, user_id, memory_id)
    restored = once(request, remove.Restored, lambda: remove.restore_memories(actor, [memory_id]))
    return _affected(actor, restored.change, restored.ids, dry_run=False)


@router.post("/memories/{memory_id}/purge", response=Purged)
def purge(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    body: DryRunIn,
    user_id: str | None = None,
) -> Purged:
    """Permanently erase a memory with its revisions, the memories it replaced, and its copies."""
    actor = managing_actor(request, project, user_id)
    return once(request, Purged, lambda: purge_across(actor, memory_id, dry_run=body.dry_run))


class TrashOut(BaseModel):
    count: int
    memories: list[MemoryOut]


@router.get("/agents/{agent}/trash", response=TrashOut)
def trash(
    request: HttpRequest,
    project: ProjectRef,
    agent: str,
    limit: Limit = 50,
    offset: Annotated[int, Interval(ge=0, le=2**31)] = 0,
    user_id: str | None = None,
) -> TrashOut:
    """Most recently deleted first. A page ends at 2 MiB of text."""
    actor = end_user_actor(request, project, user_id)
    own = trashed(actor).filter(agent=access_agent(actor, agent))
    listed = queries.first_page(own.order_by("-deleted_at", "-id")[offset : offset + limit])
    return TrashOut(count=own.count(), memories=[MemoryOut.of(memory) for memory in listed])


class UndoIn(SelectionIn):
    change: str | None = None
    session: str | None = Field(None, description="Undo all changes of this work session")
    token: str | None = Field(None, description="Undo all changes made with the token of this ID")
    agent: str | None = Field(None, description="Undo your latest change as this agent")


class UndoneOut(AffectedOut):
    undone: list[str] = Field(description="The changes that were undone")
    skipped: dict[str, str] = Field(description="Memories left as they are, with the reason")


@router.post("/undo", response=UndoneOut)
def take_back(request: HttpRequest, project: ProjectRef, body: UndoIn) -> UndoneOut:
    """Undo changes. With an empty body, undo the caller's latest change."""
    actor = managing_actor(request, project, body.user_id)
    target = undo.Target(
        change=body.change, session=body.session, token=body.token, agent=body.agent
    )
    done = once(request, undo.Undone, lambda: undo_across(actor, target, dry_run=body.dry_run))
    affected = _affected(actor, done.change, done.ids, body.dry_run)
    return UndoneOut(**dict(affected), undone=done.undone, skipped=done.skipped)


class ChangeOut(BaseModel):
    id: str
    action: str
    at: datetime
    memory_count: int
    user: str | None
    agent: str | None
    token: str | None
    session: str | None
    undone_by: str | None
    sample: str | None = Field(description="The first words of one memory, as it left them")

    @classmethod
    def of(cls, summary: Summary) -> "ChangeOut":
        change, version = summary.change, summary.sample
        text = ""
        if version and version.content:
            text = version.content.title or version.content.as_text(version.memory.type)
        return cls(
            id=change.public_id,
            action=change.action,
            at=change.created_at,
            memory_count=summary.count,
            user=change.user.username if change.user else None,
            agent=change.agent.name if change.agent else None,
            token=change.token.public_id if change.token else None,
            session=change.session.public_id if change.session else None,
            undone_by=change.undone_by.public_id if change.undone_by else None,
            sample=shorten(text, SAMPLE_WIDTH) or None,
        )


class ChangesOut(BaseModel):
    changes: list[ChangeOut]


@router.get("/changes", response=ChangesOut)
def list_changes(
    request: HttpRequest, project: ProjectRef, limit: Limit = 20, user_id: str | None = None
) -> ChangesOut:
    """Newest first. A narrowed token sees its own."""
    actor = end_user_actor(request, project, user_id)
    journal = undo.undoable_changes(actor).select_related("token", "session", "undone_by")
    return ChangesOut(changes=list(map(ChangeOut.of, summarise(actor, journal[:limit]))))
