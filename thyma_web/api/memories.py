"""Writing, opening and correcting memories."""

from datetime import datetime
from typing import Annotated, Literal

from annotated_types import Interval
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, Field

from agents.access import acting_agent, find_agent
from memories import queries, scopes
from memories.access import access_memory, listed
from memories.conflicts import record_conflicts
from memories.history import history_page
from memories.models import Memory, MemoryType
from memories.models.serving import Route
from memories.schemas import MemoryOut, ServedOut
from memories.serving import log_serving
from memories.transfer.agent_export import AcceptsExportLine
from memories.upkeep.merging import replacing_command
from memories.writes.across import write_across, writer_of
from memories.writes.drafts import Draft, Words
from memories.writes.edit import Edit, Edited, edit_memory
from memories.writes.write import Outcome, Written, write_late, write_memories
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.checkout import Checkout
from thyma.shared.text.limits import BATCH_MEMORIES
from thyma_web.api.auth import ProjectRef, end_user_actor, managing_actor, memory_actor
from thyma_web.api.idempotency import once, unless_written
from thyma_web.api.parsing import Input, Limit, batch_of_at_most

router = Router(tags=["memories"])

MAX_PREDECESSORS = 1000
_ASK_FOR_CUES = (
    "It has no cues. Write it again with `cues`: two or three example tasks that will need it."
)


class WordsIn(Input):
    text: str | None = None
    title: str | None = None
    when: str | None = None
    then: str | None = None

    def words(self) -> Words:
        return Words(text=self.text, title=self.title, when=self.when, then=self.then)


class MemoryIn(WordsIn, AcceptsExportLine):
    agent: str
    type: MemoryType
    tags: list[str] = []
    cues: list[str] = Field([], description="Example tasks for which it will be needed")
    paths: list[str] = Field([], description="Globs, relative to the repository's root")
    checkout: Checkout | None = Field(None, description="The CLI adds it, for `thyma verify`")
    private: bool = False
    personal: bool = Field(False, description="For your agents alone, in all of your projects")
    pinned: bool = False
    replaces: str | None = Field(None, description="The ID of the memory that this one corrects")
    user_id: str | None = Field(None, description="Serve it only to requests for this end user")
    expires_at: AwareDatetime | None = Field(None, description="When it stops being served")

    def draft(self) -> Draft:
        return Draft(
            agent=self.agent,
            type=self.type,
            words=self.words(),
            tags=self.tags,
            cues=self.cues,
            paths=self.paths,
            checkout=self.checkout,
            private=self.private,
            personal=self.personal,
            pinned=self.pinned,
            replaces=self.replaces,
            user_id=self.user_id,
            expires_at=self.expires_at,
        )


class SimilarOut(BaseModel):
    id: str
    relation: Literal["duplicate", "conflict"]
    agent: str
    text: str
    command: str | None = Field(description="Replaces it with the new memory; null if none may")


class ChangedOut(MemoryOut):
    change: str | None = Field(description="What to undo; null if nothing changed")
    redacted: list[str] = Field(description="The kinds of secret that were redacted")


class WrittenOut(ChangedOut):
    outcome: Outcome
    similar: list[SimilarOut]
    hint: str | None = Field(description="Asks for cues if the memory has none")


def _source(request: HttpRequest) -> str:
    client = request.headers.get("User-Agent", "").partition("/")[0]
    return {"thyma-cli": "cli", "thyma-mcp": "mcp"}.get(client, "api")


class WriteIn(MemoryIn):
    write_id: str | None = Field(
        None,
        max_length=64,
        description="Chosen by the client. A second write with it is refused, however late",
    )
    written_at: AwareDatetime | None = Field(
        None, description="For a write that was queued. It undoes nothing that happened since"
    )


@router.post("/memories", response=WrittenOut)
def write_memory(request: HttpRequest, project: ProjectRef, body: WriteIn) -> WrittenOut:
    """Store a memory. Repeating one reinforces it and adds no row."""
    actor, draft = writer_of(end_user_actor(request, project, body.user_id), body.draft())

    def write() -> Written:
        if body.written_at:
            return write_late(actor, draft, body.written_at, source=_source(request))
        return write_memories(actor, [draft], source=_source(request))

    written = once(request, Written, lambda: unless_written(actor, body.write_id, Written, write))
    memory = access_memory(actor, written.ids[0])
    related = queries.similar_to(actor, memory)
    record_conflicts(memory, related)
    similar = [
        {
            "id": other.public_id,
            "relation": relation,
            "agent": other.agent.name,
            "text": other.text,
            "command": replacing_command(other, memory),
        }
        for other, relation in related
    ]
    return WrittenOut.of(
        memory,
        change=written.change,
        redacted=written.redacted,
        outcome=written.outcomes[0],
        similar=similar,
        hint=None if memory.cues else _ASK_FOR_CUES,
    )


class ListedOut(BaseModel):
    count: int
    memories: list[MemoryOut]


@router.get("/memories", response=ListedOut)
def list_memories(
    request: HttpRequest,
    project: ProjectRef,
    user_id: str | None = None,
    agent: str | None = None,
    type: MemoryType | None = None,
    tag: Query[list[str] | None] = None,
    limit: Limit = 50,
    offset: Annotated[int, Interval(ge=0, le=2**31)] = 0,
) -> ListedOut:
    """One end user's live memories, or else the project's own. Newest first, up to 2 MiB."""
    actor = end_user_actor(request, project, user_id)
    memories = queries.with_tags(listed(actor), tag or [])
    if agent is not None:
        owner = find_agent(actor, agent)
        memories = memories.filter(agent=owner) if owner else memories.none()
    if type:
        memories = memories.filter(type=type)
    page = queries.first_page(memories.order_by("-created_at", "-id")[offset : offset + limit])
    return ListedOut(count=memories.count(), memories=[MemoryOut.of(each) for each in page])


class BatchIn(Input):
    memories: Annotated[
        list[MemoryIn], Field(fail_fast=True), batch_of_at_most(BATCH_MEMORIES, "memories")
    ]


@router.post("/memories/batch", response=Written)
def write_batch(request: HttpRequest, project: ProjectRef, body: BatchIn) -> Written:
    """Store up to 1,000 memories as one change: all of them, or none."""
    actor = end_user_actor(request, project, None)
    drafts = [memory.draft() for memory in body.memories]
    return once(request, Written, lambda: write_across(actor, drafts, source=_source(request)))


@router.get("/memories/{memory_id}", response=ServedOut)
def open_memory(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    user_id: str | None = None,
    served: bool = False,
) -> ServedOut:
    """Read a memory of any scope. The ID of a replaced or moved one returns the present one.

    With `served`, it is logged as given to the calling agent, if the request names one.
    """
    actor = managing_actor(request, project, user_id)
    memory = scopes.open_memory(actor, memory_id)
    if served and ((agent := acting_agent(actor)) or actor.agent_name):
        log_serving(actor, agent, actor.agent_name, [memory], route=Route.OPEN)
    return _opened(actor, memory)


def _opened(actor: Actor, memory: Memory) -> ServedOut:
    if actor.end_user and not memory.end_user:
        # These hold the team's tasks, which may name other end users.
        return ServedOut.to(actor, memory, cues=[], irrelevant_for=[], disputes=[])
    return ServedOut.to(actor, memory)


class EditIn(WordsIn):
    version: int | None = Field(
        None, description="The version you read; required to change the text"
    )
    tags: list[str] | None = None
    cues: list[str] | None = None
    paths: list[str] | None = None
    checkout: Checkout | None = None
    private: bool | None = None
    pinned: bool | None = None
    expires_at: AwareDatetime | None = None
    never_expires: bool = Field(False, description="Remove its expiry")


@router.patch("/memories/{memory_id}", response=ChangedOut)
def edit(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    body: EditIn,
    user_id: str | None = None,
) -> ChangedOut:
    """Change the fields that are given. Refused if the memory changed meanwhile."""
    actor, memory_id = memory_actor(request, project, user_id, memory_id)
    if body.version is None and body.words().given():
        raise Invalid("version is missing. Send the version of the memory that you read.")
    changes = Edit(
        words=body.words(),
        checkout=body.checkout,
        **body.model_dump(exclude={"version", "checkout", *WordsIn.model_fields}),
    )
    edited = once(
        request, Edited, lambda: edit_memory(actor, memory_id, changes, version=body.version)
    )
    memory = access_memory(actor, edited.id)
    return ChangedOut.of(memory, change=edited.change, redacted=edited.redacted)


class RevisionOut(BaseModel):
    version: int
    event: str
    change: str
    at: datetime
    user: str | None
    agent: str | None
    text: str | None = Field(description="Null if the text was purged")
    title: str | None
    tags: list[str]
    cues: list[str]
    paths: list[str]
    private: bool
    pinned: bool
    expires_at: str | None


class HistoryOut(BaseModel):
    memory: MemoryOut
    replaces: list[str] = Field(description=f"The first {MAX_PREDECESSORS:,}")
    revisions: list[RevisionOut]
    earlier: int | None = Field(description="Send it as `before` for earlier revisions, if any")


@router.get("/memories/{memory_id}/history", response=HistoryOut)
def history(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    limit: Limit = 50,
    before: int | None = None,
    user_id: str | None = None,
) -> HistoryOut:
    """The latest revisions of exactly this memory, oldest first. A page ends at 2 MiB of text."""
    actor, memory_id = scopes.locate_exactly(managing_actor(request, project, user_id), memory_id)
    memory = access_memory(actor, memory_id)
    page = history_page(actor, memory, limit=limit, before=before)
    revisions = []
    for entry in page.entries:
        change, content = entry.revision.change, entry.content
        revisions.append(
            RevisionOut(
                version=entry.revision.version,
                event=entry.revision.event,
                change=change.public_id,
                at=change.created_at,
                user=change.user.username if change.user else None,
                agent=change.agent.name if change.agent else None,
                text=content.as_text(memory.type) if content else None,
                title=(content.title or None) if content else None,
                tags=entry.state.tags,
                cues=entry.state.cues,
                paths=entry.state.paths,
                private=entry.state.private,
                pinned=entry.state.pinned,
                expires_at=entry.state.expires_at,
            )
        )
    replaced = queries.replaced_by(actor, memory).values_list("public_id", flat=True)
    return HistoryOut(
        memory=_opened(actor, memory),
        replaces=list(replaced[:MAX_PREDECESSORS]),
        revisions=revisions,
        earlier=page.earlier,
    )
