"""Routes for the coding tools' hooks and the daemon."""

from datetime import datetime
from typing import Annotated, Self

from django.http import HttpRequest
from django.utils import timezone
from ninja import Router
from pydantic import BaseModel, Field

from agents.access import find_agent, find_own_agent
from agents.models import Agent
from agents.sessions import sessions_of
from agents.writes import register_tool_agent
from inbox.notices import waiting_ids
from memories import sync
from memories.activity import last_write_in_session
from memories.conflicts import conflicts_within
from memories.context import ContextRequest
from memories.matches import find_matches
from memories.prompt_block import checkouts_of
from projects.access import Actor
from thyma.shared.guard.error_lines import LINE_LENGTH, MAX_TELLING_LINES
from thyma.shared.json_type import Json
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Files, Input
from thyma_web.api.seeding import Loaded
from thyma_web.workflows.briefing import deliver_briefing

router = Router(tags=["coding tools"])

RECENT_SESSIONS = 3


class WaitingOut(BaseModel):
    messages: list[str]
    requests: list[str]

    @classmethod
    def of(cls, actor: Actor, agent: Agent | None) -> Self:
        messages, requests = waiting_ids(actor, agent) if agent else ([], [])
        return cls(messages=messages, requests=requests)


@router.get("/hooks/waiting", response=WaitingOut)
def waiting(request: HttpRequest, project: ProjectRef, agent: str) -> WaitingOut:
    """The IDs of an agent's unread messages and pending requests. It marks nothing."""
    actor = actor_of(request, project)
    return WaitingOut.of(actor, find_own_agent(actor, agent))


class LastWriteOut(BaseModel):
    seconds_ago: float | None


@router.get("/hooks/last-write", response=LastWriteOut)
def last_write(request: HttpRequest, project: ProjectRef, agent: str) -> LastWriteOut:
    """When the agent last saved something in this session, if it has."""
    moment = last_write_in_session(actor_of(request, project), agent)
    return LastWriteOut(seconds_ago=(timezone.now() - moment).total_seconds() if moment else None)


class HookBriefingIn(Input):
    agent: str
    tool: str = Field(pattern=r"^[a-z0-9-]{1,32}$", examples=["claude-code"])
    follow_rename: bool = Field(False, description="Act as the agent that once had this name")
    earlier_name: str = Field("", description="Act as this agent instead, if it exists")
    subagent: bool = Field(False, description="Leave mail, notices and sessions to its parent")
    starting: bool = Field(False, description="Also list the agent's recent sessions")
    prompt: str = Field("", description="Searched for, and not stored. Without it, only pins")
    known: list[str] = Field([], max_length=10_000, description="IDs of memories to leave out")
    loaded: Loaded = []
    limit: int = Field(3, ge=1, le=50, description="Pinned memories are extra")
    budget: int = Field(6000, ge=1, le=1_000_000, description="Bytes of prompt_block")


class PastSessionOut(BaseModel):
    id: str
    title: str
    ended_at: datetime


class HookBriefingOut(BaseModel):
    agent: str
    prompt_block: str
    memory_ids: list[str]
    checkouts: dict[str, Json] = Field(description="By ID, for a client that can check the code")
    sessions: list[PastSessionOut]
    waiting: WaitingOut
    mail: list[str] = Field(description="Notices about unread messages and pending requests")
    notices: list[str]


@router.post("/hooks/briefing", response=HookBriefingOut)
def briefing(request: HttpRequest, project: ProjectRef, body: HookBriefingIn) -> HookBriefingOut:
    """Pins, and the memories that clearly match a prompt. It adds the agent if it is new."""
    actor = actor_of(request, project)
    earlier = find_agent(actor, body.earlier_name) if body.earlier_name else None
    name = earlier.name if earlier else body.agent
    name = register_tool_agent(actor, name, body.tool, follow_rename=body.follow_rename)
    # Read first, so that mail arriving meanwhile is mentioned twice rather than never.
    pending = WaitingOut.of(actor, None if body.subagent else find_own_agent(actor, name))
    asked = ContextRequest(
        agent_name=name,
        task=body.prompt,
        limit=body.limit,
        budget=body.budget,
        from_hook=True,
        known=set(body.known),
        loaded=frozenset(body.loaded),
    )
    delivered = deliver_briefing(actor, asked, advise=body.starting, notify=not body.subagent)
    agent = delivered.context.agent
    sessions = []
    if agent and body.starting and not body.subagent:
        sessions = list(sessions_of(actor, agent).exclude(title="")[:RECENT_SESSIONS])
    return HookBriefingOut(
        agent=name,
        prompt_block=delivered.context.prompt_block,
        memory_ids=[memory.public_id for memory in delivered.context.served],
        checkouts=checkouts_of(actor, delivered.context.served),
        sessions=[
            PastSessionOut(id=each.public_id, title=each.title, ended_at=each.last_active_at)
            for each in sessions
        ],
        waiting=pending,
        mail=delivered.mail,
        notices=delivered.upkeep,
    )


class MatchesIn(Input):
    agent: str
    files: Files = []
    error_lines: list[Annotated[str, Field(max_length=LINE_LENGTH)]] = Field(
        [], max_length=MAX_TELLING_LINES, description="Searched for, and not stored"
    )


class MatchesOut(BaseModel):
    memories: list[sync.CopiedMemory] = Field(description="Best first")


@router.post("/hooks/matches", response=MatchesOut)
def matches(request: HttpRequest, project: ProjectRef, body: MatchesIn) -> MatchesOut:
    """The memories for these files, or surely about this error. It records nothing."""
    found = find_matches(actor_of(request, project), body.agent, body.files, body.error_lines)
    return MatchesOut(memories=found)


class SyncOut(BaseModel):
    memories: list[sync.CopiedMemory] = Field(description="New or changed")
    removed: list[str]
    cursor: str
    more: bool
    count: int | None = Field(description="If the copy now holds more, compare it with sync/ids")
    agents: list[str] | None = Field(description="Whose own memories to sync too; null for all")
    conflicts: list[tuple[str, str]] | None = Field(
        description="Pairs of IDs, older first. Null unless asked for, or a memory changed"
    )


@router.get("/sync", response=SyncOut)
def changes(
    request: HttpRequest,
    project: ProjectRef,
    cursor: str = "",
    agent: str | None = None,
    conflicts: bool = False,
) -> SyncOut:
    """Changes to the shared memories, or with `agent`, to its episodes and private memories."""
    actor = actor_of(request, project)
    page = sync.changes_since(actor, agent, cursor)
    pairs = None
    if not page.more and (conflicts or page.memories or page.removed):
        pairs = conflicts_within(actor.project, sync.synced_memories(actor, agent))
    return SyncOut(**vars(page), conflicts=pairs)


class SyncIdsOut(BaseModel):
    ids: list[str]


@router.get("/sync/ids", response=SyncIdsOut)
def all_ids(request: HttpRequest, project: ProjectRef, agent: str | None = None) -> SyncIdsOut:
    """The IDs of all memories that a local copy should hold. The client drops any others."""
    feed = sync.synced_memories(actor_of(request, project), agent)
    return SyncIdsOut(ids=list(feed.values_list("public_id", flat=True)))
