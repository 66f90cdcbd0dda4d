"""Routes for agents, their statistics and exports, and their work sessions."""

from datetime import datetime
from typing import Self

from django.db import transaction
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from agents import sessions, writes
from agents.access import access_agent
from agents.models import Agent, WorkSession
from memories import queries
from memories.access import listed, live, trashed
from memories.models import MemoryType
from memories.schemas import MemoryOut
from memories.transfer.agent_export import JSON_LINES, export_lines
from memories.upkeep import compaction_notices
from memories.writes.bootstrap import Bootstrapped, bootstrap_agent
from projects.access import Actor
from projects.errors import NotFound
from thyma_web.api.auth import ProjectRef, actor_of, end_user_actor
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input, Limit
from thyma_web.workflows.merging import merge_agent
from thyma_web.workflows.renaming import rename_agent

router = Router(tags=["agents"])

MAX_RESUMED_MEMORIES = 200


class AgentOut(BaseModel):
    name: str
    tool: str
    coordinator: bool
    archived: bool
    counts: dict[str, int]
    created_at: datetime
    last_read_at: datetime | None
    last_write_at: datetime | None

    @classmethod
    def of(cls, agent: Agent, counts: dict[str, int]) -> Self:
        return cls(
            name=agent.name,
            tool=agent.tool,
            coordinator=agent.is_coordinator,
            archived=agent.archived_at is not None,
            counts=counts,
            created_at=agent.created_at,
            last_read_at=agent.last_read_at,
            last_write_at=agent.last_write_at,
        )


def _describe(actor: Actor, agent_id: int) -> AgentOut:
    counts = queries.counts_by_agent(live(actor).filter(agent=agent_id))
    return AgentOut.of(actor.project.agents.get(pk=agent_id), counts[agent_id])


class AgentsOut(BaseModel):
    agents: list[AgentOut]


@router.get("/agents", response=AgentsOut)
def list_agents(request: HttpRequest, project: ProjectRef, archived: bool = False) -> AgentsOut:
    """`archived=true` lists archived agents too."""
    actor = actor_of(request, project)
    agents = actor.project.agents.order_by("key")
    counts = queries.counts_by_agent(live(actor))
    shown = agents if archived else agents.filter(archived_at=None)
    return AgentsOut(agents=[AgentOut.of(agent, counts[agent.pk]) for agent in shown])


class AgentIn(Input):
    name: str


@router.post("/agents", response=AgentOut)
def add_agent(request: HttpRequest, project: ProjectRef, body: AgentIn) -> AgentOut:
    """Adding an agent that exists changes nothing."""
    actor = actor_of(request, project)
    return _describe(actor, once(request, int, lambda: writes.ensure_agent(actor, body.name).pk))


class AgentChangeIn(Input):
    name: str | None = None
    archived: bool | None = None
    coordinator: bool | None = None
    run_by: str | None = Field(None, description="The member who gets its mail from people")
    merge_into: str | None = Field(None, description="The agent that gets all that this one has")


@router.patch("/agents/{agent}", response=AgentOut)
def change_agent(
    request: HttpRequest, project: ProjectRef, agent: str, body: AgentChangeIn
) -> AgentOut:
    """Rename, archive, hand over or merge an agent, or make it the coordinator."""
    actor = actor_of(request, project)

    @transaction.atomic
    def change() -> int:
        agent_id = access_agent(actor, agent).pk
        if body.coordinator is not None:
            writes.set_coordinator(actor, agent, coordinator=body.coordinator)
        if body.archived is not None:
            writes.archive_agent(actor, agent, archived=body.archived)
        if body.run_by is not None:
            writes.hand_over_agent(actor, agent, body.run_by)
        if body.name is not None:
            rename_agent(actor, agent, body.name)
        if body.merge_into is not None:
            return merge_agent(actor, body.name or agent, body.merge_into).pk
        return agent_id

    return _describe(actor, once(request, int, change))


class StatsOut(BaseModel):
    agent: str
    counts: dict[str, int]
    bytes: int = Field(description="The size of the live memories' text, as UTF-8")
    pinned: int
    in_trash: int


@router.get("/agents/{agent}/stats", response=StatsOut)
def stats(
    request: HttpRequest, project: ProjectRef, agent: str, user_id: str | None = None
) -> StatsOut:
    actor = end_user_actor(request, project, user_id)
    owner = access_agent(actor, agent)
    own = listed(actor).filter(agent=owner)
    return StatsOut(
        agent=owner.name,
        counts=queries.counts_by_agent(own)[owner.pk],
        bytes=queries.text_bytes(own),
        pinned=own.filter(pinned=True).count(),
        in_trash=trashed(actor).filter(agent=owner).count(),
    )


@router.get("/agents/{agent}/export")
def export(
    request: HttpRequest,
    project: ProjectRef,
    agent: str,
    type: MemoryType | None = None,
    tag: str | None = None,
    user_id: str | None = None,
) -> StreamingHttpResponse:
    """The agent's own memories as JSON Lines, oldest first."""
    actor = end_user_actor(request, project, user_id)
    own = listed(actor).filter(agent=access_agent(actor, agent))
    own = queries.with_tags(own, [] if tag is None else [tag])
    lines = export_lines(own.filter(type=type) if type else own)
    return StreamingHttpResponse(lines, content_type=JSON_LINES)


class BootstrapIn(Input):
    source: str = Field(description="The agent whose facts and rules are copied")


@router.post("/agents/{agent}/bootstrap", response=Bootstrapped)
def bootstrap(
    request: HttpRequest, project: ProjectRef, agent: str, body: BootstrapIn
) -> Bootstrapped:
    """Copy another agent's shared facts and rules. A second run adds nothing."""
    actor = actor_of(request, project)
    return once(request, Bootstrapped, lambda: bootstrap_agent(actor, agent, body.source))


class SessionOut(BaseModel):
    id: str
    agent: str
    title: str | None
    handoff: dict[str, str] = Field(description="The fields done, left and next, where given")
    started_at: datetime
    last_active_at: datetime
    ended_at: datetime | None
    memory_count: int

    @classmethod
    def of(cls, session: WorkSession, memory_count: int, **more: object) -> Self:
        return cls(
            id=session.public_id,
            agent=session.agent.name,
            title=session.title or None,
            handoff=dict(session.handoff_parts),
            started_at=session.started_at,
            last_active_at=session.last_active_at,
            ended_at=session.ended_at,
            memory_count=memory_count,
            **more,
        )


class CloseIn(Input):
    title: str
    done: str = Field("", description="For the next agent: what is finished")
    left: str = Field("", description="What is not finished")
    next: str = Field("", description="Where to start")


class ClosedOut(SessionOut):
    redacted: list[str]


@router.post("/agents/{agent}/close", response=ClosedOut)
def close(request: HttpRequest, project: ProjectRef, agent: str, body: CloseIn) -> ClosedOut:
    """End the agent's work session. The Thyma-Session header tells overlapping ones apart."""
    actor = actor_of(request, project)
    handoff = body.model_dump(exclude={"title"})
    closed = once(
        request,
        sessions.ClosedSession,
        lambda: sessions.close_session(actor, agent, body.title, handoff),
    )
    session = sessions.access_session(actor, closed.session_id)
    compaction_notices.end_rewriting(actor.project, session.agent, is_closing=True)
    learned = queries.learned_in(actor, session).count()
    return ClosedOut.of(session, learned, redacted=closed.redacted)


class SessionsOut(BaseModel):
    sessions: list[SessionOut]


@router.get("/agents/{agent}/sessions", response=SessionsOut)
def list_sessions(
    request: HttpRequest, project: ProjectRef, agent: str, limit: Limit = 20
) -> SessionsOut:
    """Newest first."""
    actor = actor_of(request, project)
    owner = access_agent(actor, agent)
    latest = list(sessions.sessions_of(actor, owner)[:limit])
    counts = queries.learned_counts(actor, owner, latest)
    return SessionsOut(sessions=[SessionOut.of(each, counts.get(each.pk, 0)) for each in latest])


class ResumedOut(SessionOut):
    memories: list[MemoryOut] = Field(description=f"The first {MAX_RESUMED_MEMORIES}, or 2 MiB")


@router.get("/agents/{agent}/sessions/{session_id}", response=ResumedOut)
def resume(request: HttpRequest, project: ProjectRef, agent: str, session_id: str) -> ResumedOut:
    """A session and the memories written in it. `latest` is the last session worth resuming."""
    actor = actor_of(request, project)
    owner = access_agent(actor, agent)
    if session_id == "latest":
        session = queries.latest_session(actor, owner)
    else:
        session = sessions.access_session(actor, session_id)
    if session.agent != owner:
        raise NotFound(f"{session} is a session of {session.agent}, not of {owner}.")
    learned = queries.learned_in(actor, session)
    memories = queries.first_page(learned[:MAX_RESUMED_MEMORIES])
    return ResumedOut.of(session, learned.count(), memories=[MemoryOut.of(m) for m in memories])
