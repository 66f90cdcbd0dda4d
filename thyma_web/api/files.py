"""Routes for memory files: moving entries out of them, resolving pointers, and health reports."""

from datetime import datetime
from typing import Annotated, Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.access import access_agent
from agents.files import (
    Count,
    FileReport,
    MemoryId,
    PathText,
    Sizes,
    Unloaded,
    files_of,
    unloaded_entries,
)
from memories import pointers
from memories.access import is_shared
from memories.scopes import locate, scope_of
from memories.writes.tidy import Entry, Moved, move_entries, update_topic
from thyma.shared.text.limits import BATCH_MEMORIES
from thyma.shared.text.scopes import Scope
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input
from thyma_web.workflows.tidying import report_file

router = Router(tags=["memory files"])

Fingerprint = Annotated[
    str,
    Field(pattern="^[0-9a-f]{64}$", description="SHA-256 of the tidied text, its IDs blanked"),
]


class EntryIn(Input):
    line: Count = Field(description="Of its pointer in the tidied file, from 1")
    title: str
    when: str
    text: str
    cues: tuple[str, ...] = ()
    original: str | None = Field(None, description="Its exact characters, where `text` differs")


class EntriesIn(Input):
    agent: str
    path: PathText
    fingerprint: Fingerprint
    reword: bool = Field(False, description="Give known entries these titles and triggers")
    private: bool = Field(False, description="They come from a person's own file")
    everywhere: bool = Field(False, description="That file applies to all of their projects")
    entries: list[EntryIn] = Field(max_length=BATCH_MEMORIES, fail_fast=True)


@router.post("/files/entries", response=Moved)
def move(request: HttpRequest, project: ProjectRef, body: EntriesIn) -> Moved:
    """Store entries as notes. One that was moved before keeps its ID; a secret gets none."""
    actor = actor_of(request, project)
    entries = [
        Entry(**{**dict(entry), "original": entry.original or entry.text}) for entry in body.entries
    ]
    return once(
        request,
        Moved,
        lambda: move_entries(
            actor,
            body.agent,
            entries,
            path=body.path,
            fingerprint=body.fingerprint,
            reword=body.reword,
            private=body.private,
            everywhere=body.everywhere,
        ),
    )


class TopicIn(Input):
    id: MemoryId
    text: str = Field(description="The entry, and the topic file's present text")


class TopicOut(BaseModel):
    updated: bool


@router.post("/files/topics", response=TopicOut)
def topic(request: HttpRequest, project: ProjectRef, body: TopicIn) -> TopicOut:
    """Update a note's copy of a topic file, unless the note was edited or had this text before."""
    actor, memory_id = locate(actor_of(request, project), body.id)
    return TopicOut(updated=update_topic(actor, memory_id, body.text))


class PointersIn(Input):
    ids: list[MemoryId] = Field(max_length=BATCH_MEMORIES, fail_fast=True)
    fingerprint: Fingerprint | None = Field(None, description="Give one to get the texts too")


class OriginalOut(BaseModel):
    fingerprint: str
    line: int
    text: str


class TargetOut(BaseModel):
    status: Literal["live", "trashed"]
    private: bool
    text: str | None = None
    when: str | None = None
    originals: list[OriginalOut] = []


class TargetsOut(BaseModel):
    targets: dict[str, TargetOut] = Field(description="By ID; unknown IDs are omitted")


@router.post("/files/pointers", response=TargetsOut)
def follow_pointers(request: HttpRequest, project: ProjectRef, body: PointersIn) -> TargetsOut:
    """Resolve each ID to its current memory. This changes nothing."""
    actor = actor_of(request, project)
    originals = pointers.originals_of(actor, body.ids, body.fingerprint) if body.fingerprint else {}
    targets = {
        memory_id: TargetOut(
            status="live" if memory.is_live else "trashed",
            private=not is_shared(memory) or scope_of(actor, memory) is Scope.PERSONAL,
            text=memory.text if body.fingerprint else None,
            when=memory.when if body.fingerprint else None,
            originals=[
                OriginalOut(fingerprint=each.fingerprint, line=each.line, text=each.original)
                for each in originals.get(memory_id, [])
            ],
        )
        for memory_id, memory in pointers.resolve_ids(actor, body.ids).items()
    }
    return TargetsOut(targets=targets)


class ReportIn(FileReport, Input):
    pass


class ReportedOut(BaseModel):
    stored: bool = Field(description="False for an unknown file that no agent claims")


@router.post("/files/reports", response=ReportedOut)
def report(request: HttpRequest, project: ProjectRef, body: ReportIn) -> ReportedOut:
    """Store the latest report on one file on one machine. A tidy closes its pending request."""
    actor = actor_of(request, project)
    return once(request, ReportedOut, lambda: ReportedOut(stored=bool(report_file(actor, body))))


class FileOut(Sizes):
    agents: list[str]
    machine: str
    worktree: str
    path: str
    tracked: bool
    private: bool
    fullness: float | None = Field(description="The used fraction of its tightest limit")
    unloaded_count: int
    unloaded: list[Unloaded]
    dangling: list[pointers.Dangling]
    reported_at: datetime
    tidied_at: datetime | None


class FilesOut(BaseModel):
    files: list[FileOut]


@router.get("/files", response=FilesOut)
def list_files(request: HttpRequest, project: ProjectRef, agent: str | None = None) -> FilesOut:
    """The latest report on each file. An agent's token sees its own."""
    actor = actor_of(request, project)
    chosen = files_of(actor, access_agent(actor, agent) if agent else None)
    files = list(chosen.prefetch_related("agents"))
    dangling = pointers.dangling_by_file(actor, files)
    described = (
        vars(file)
        | file.sizes
        | {"agents": sorted(each.name for each in file.agents.all()), "dangling": dangling[file.pk]}
        | {"unloaded": unloaded_entries(actor, file)}
        for file in files
    )
    return FilesOut(files=[FileOut.model_validate(each) for each in described])
