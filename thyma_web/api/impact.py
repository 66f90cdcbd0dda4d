"""The route behind `thyma report`."""

from dataclasses import asdict
from datetime import date, datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.impact.lists import Listed, MemoryList
from memories.impact.period import DEFAULT_SINCE, period_of
from memories.impact.report import MEMORY_LISTS, Report
from memories.prompt_block import headline
from memories.scopes import origin_of
from projects.access import Actor
from thyma.shared.text.display import shorten
from thyma.shared.text.feedback import Verdict
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Limit

router = Router(tags=["impact"])

_TEXT_WIDTH = 200


class ListedMemoryOut(BaseModel):
    id: str
    text: str = Field(description="Its start, on one line")
    agent: str = Field(description="Who saved it, or the included project that it comes from")
    times: int = Field(description="How often it was served or rated, if the list counts that")
    readers: list[str] = Field(description="The agents that it crossed to")
    changed: bool = Field(description="Whether it was served with an earlier text")


class MemoryListOut(BaseModel):
    count: int
    memories: list[ListedMemoryOut] = Field(description="The first of them")


class TotalsOut(BaseModel):
    briefings: int
    empty_briefings: int
    served: int = Field(description="How often a memory was given to an agent")
    tokens: int = Field(description="An estimate of what the briefings added")
    crossed: int = Field(description="Memories served to another agent or person than saved them")
    warnings: int
    denials: int
    changed_commands: int = Field(description="Warnings and denials that another command followed")


class AgentTotalsOut(TotalsOut):
    agent: str


class DayOut(BaseModel):
    day: date
    briefings: int
    tokens: int


class WarningTotalsOut(BaseModel):
    name: str = Field(description="A rule's ID, a memory's ID, or a vocabulary's preferred term")
    warnings: int
    denials: int
    changed_commands: int


class TidiedFileOut(BaseModel):
    path: str
    agents: list[str]
    tokens_saved: int


class ImpactOut(TotalsOut):
    project: str
    agent: str | None
    since: datetime
    until: datetime
    tokens_saved: int = Field(description="At one start of the agent whose files save the most")
    feedback: dict[Verdict, int]
    memories: dict[str, MemoryListOut] = Field(description=f"By name: {', '.join(MEMORY_LISTS)}")
    days: list[DayOut] = Field(description="In UTC")
    agents: list[AgentTotalsOut]
    by_warning: list[WarningTotalsOut]
    files: list[TidiedFileOut]


def _list_out(actor: Actor, memories: MemoryList, first: list[Listed]) -> MemoryListOut:
    rows = [
        ListedMemoryOut(
            id=row.memory.public_id,
            text=shorten(headline(row.memory), _TEXT_WIDTH),
            agent=origin_of(actor, row.memory) or row.memory.agent.name,
            times=row.times,
            readers=row.readers,
            changed=row.has_changed,
        )
        for row in first
    ]
    return MemoryListOut(count=memories.count, memories=rows)


@router.get("/report", response=ImpactOut)
def read_report(
    request: HttpRequest,
    project: ProjectRef,
    since: str = DEFAULT_SINCE,
    agent: str | None = None,
    limit: Limit = 5,
) -> ImpactOut:
    """What agents were told, what that cost, and what followed. `since` is at most 90d."""
    actor = actor_of(request, project)
    period = period_of(actor, since, agent)
    report = Report(period, limit)
    first = report.load(MEMORY_LISTS)
    days = report.by_day(lambda each: {"briefings": each.count, "tokens": each.tokens})
    return ImpactOut(
        **asdict(report.totals),
        project=actor.project.name,
        agent=period.agent.name if period.agent else None,
        since=period.since,
        until=period.until,
        tokens_saved=report.tokens_saved,
        feedback={verdict: votes.total() for verdict, votes in report.feedback.items()},
        memories={
            name: _list_out(actor, report.memories(name), first[name]) for name in MEMORY_LISTS
        },
        days=[DayOut(day=d, briefings=n["briefings"], tokens=n["tokens"]) for d, n in days.items()],
        agents=[AgentTotalsOut(agent=name, **asdict(n)) for name, n in report.by_agent.items()],
        by_warning=[WarningTotalsOut(**vars(row)) for row in report.by_warning],
        files=[
            TidiedFileOut(path=each.file.path, agents=each.agents, tokens_saved=each.tokens_saved)
            for each in report.files
        ],
    )
