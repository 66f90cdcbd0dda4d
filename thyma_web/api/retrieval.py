"""Routes for context and recall."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories import recall
from memories.context import ContextRequest
from memories.models import MemoryType
from memories.prompt_block import checkouts_of
from memories.queries import load_relations
from memories.schemas import ServedOut
from thyma.shared.json_type import Json
from thyma.shared.text.prompt_block import DEFAULT_BUDGET, DEFAULT_LIMIT
from thyma_web.api.auth import ProjectRef, end_user_actor
from thyma_web.api.parsing import Files, Input
from thyma_web.api.seeding import Loaded
from thyma_web.workflows.briefing import deliver_briefing

router = Router(tags=["recall"])


class ContextIn(Input):
    agent: str
    task: str = Field("", description="Needed unless there are files")
    files: Files = []
    user_id: str | None = Field(None, description="Serve this end user's memories too")
    tag: str | None = Field(None, description="Only memories with this tag")
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=50, description="Pinned memories are extra")
    budget: int = Field(
        DEFAULT_BUDGET, ge=1, le=1_000_000, description="Characters of prompt_block"
    )
    loaded: Loaded = []


class ContextOut(BaseModel):
    has_context: bool
    memory_count: int
    prompt_block: str
    notice: str
    memory_ids: list[str] = Field(description="Best first")
    omitted: int = Field(description="Relevant memories that the limit or the budget left out")
    checkouts: dict[str, Json] = Field(description="By ID, for a client that can check the code")


@router.post("/context", response=ContextOut)
def context(request: HttpRequest, project: ProjectRef, body: ContextIn) -> ContextOut:
    """The few memories that matter for a task, or none. An unknown agent is no error."""
    actor = end_user_actor(request, project, body.user_id)
    asked = ContextRequest(
        agent_name=body.agent,
        task=body.task,
        files=body.files,
        limit=body.limit,
        budget=body.budget,
        tag=body.tag,
        loaded=frozenset(body.loaded),
    )
    briefing = deliver_briefing(actor, asked)
    served = briefing.context.served
    return ContextOut(
        has_context=bool(briefing.context.prompt_block),
        memory_count=len(served),
        prompt_block=briefing.context.prompt_block,
        notice=briefing.notice,
        memory_ids=[memory.public_id for memory in served],
        omitted=briefing.context.omitted,
        checkouts=checkouts_of(actor, served),
    )


class RecallIn(Input):
    agent: str
    query: str
    user_id: str | None = Field(None, description="Search this end user's memories too")
    only_user: bool = Field(False, description="With a user_id, leave out the project's own")
    limit: int = Field(10, ge=1, le=1000)
    type: MemoryType | None = None
    tag: str | None = None
    own: bool = Field(False, description="Only what this agent wrote")


class MatchOut(ServedOut):
    # Cues are searched, and never served.
    cues: list[str] = Field([], exclude=True)
    irrelevant_for: list[str] = Field([], exclude=True)
    disputes: list[str] = Field([], exclude=True)
    score: float
    relevant: bool = Field(description="Whether `context` would count it as relevant")


class RecallOut(BaseModel):
    memories: list[MatchOut]
    omitted: int = Field(description="Matches within the limit that did not fit in 2 MiB")


@router.post("/recall", response=RecallOut)
def search(request: HttpRequest, project: ProjectRef, body: RecallIn) -> RecallOut:
    """Search what an agent may see, best first."""
    actor = end_user_actor(request, project, body.user_id)
    recalled = recall.recall(
        actor,
        body.agent,
        body.query,
        limit=body.limit,
        memory_type=body.type,
        tag=body.tag,
        own=body.own,
        only_user=body.only_user,
    )
    load_relations([each.memory for each in recalled.found])
    return RecallOut(
        omitted=recalled.omitted,
        memories=[
            MatchOut.to(
                actor, each.memory, score=round(each.hit.score, 4), relevant=each.hit.relevant
            )
            for each in recalled.found
            if each.hit
        ],
    )
