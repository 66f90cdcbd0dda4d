"""Compaction, missing cues, replacing one memory with another, and the upkeep settings."""

from dataclasses import asdict, replace
from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.access import access_memory
from memories.upkeep import compaction_notices, policy, pruning
from memories.upkeep.compacting import Compacted
from memories.upkeep.cues import CueBatch, CuesAdded
from memories.upkeep.merging import Replaced, replace_memory
from memories.upkeep.plan_format import CompactionPlan
from projects.access import Actor
from projects.plans import entitlements
from thyma_web.api.auth import ProjectRef, actor_of, memory_actor
from thyma_web.api.idempotency import do_once, once
from thyma_web.api.memories import ChangedOut
from thyma_web.api.parsing import Input
from thyma_web.operations import jobs
from thyma_web.workflows import compaction, cues

router = Router(tags=["upkeep"])


@router.post("/agents/{agent}/compaction/plan", response=CompactionPlan, exclude_none=True)
def plan(request: HttpRequest, project: ProjectRef, agent: str) -> CompactionPlan:
    """Propose a compaction. It changes no memory; an empty plan dismisses the agent's notices."""
    return compaction.propose(actor_of(request, project), agent)


@router.post("/agents/{agent}/compaction/apply", response=Compacted)
def apply(
    request: HttpRequest,
    project: ProjectRef,
    agent: str,
    body: CompactionPlan,
    dry_run: bool = False,
) -> Compacted:
    """Apply a plan as one change. It is rejected if any of its memories changed meanwhile."""
    actor = actor_of(request, project)
    return once(request, Compacted, lambda: compaction.apply(actor, agent, body, dry_run=dry_run))


class DismissedOut(BaseModel):
    agent: str


@router.post("/agents/{agent}/compaction/dismiss", response=DismissedOut)
def dismiss(request: HttpRequest, project: ProjectRef, agent: str) -> DismissedOut:
    """Dismiss the agent's compaction notices until its store has grown by a quarter."""
    actor = actor_of(request, project)
    return DismissedOut(agent=once(request, str, lambda: compaction.dismiss(actor, agent).name))


@router.post("/agents/{agent}/cues/batch", response=CueBatch)
def cue_batch(request: HttpRequest, project: ProjectRef, agent: str) -> CueBatch:
    """The agent's next memories that have no cues. If none is left, the request for them closes."""
    return cues.next_batch(actor_of(request, project), agent)


@router.post("/agents/{agent}/cues/apply", response=CuesAdded)
def add_cues(request: HttpRequest, project: ProjectRef, agent: str, body: CueBatch) -> CuesAdded:
    """Add a batch's cues as one change."""
    actor = actor_of(request, project)
    return once(request, CuesAdded, lambda: cues.apply(actor, agent, body))


class ReplaceIn(Input):
    successor: str = Field(description="The ID of the memory that stands for this one from now on")


@router.post("/memories/{memory_id}/replace", response=ChangedOut)
def replace_with(
    request: HttpRequest,
    project: ProjectRef,
    memory_id: str,
    body: ReplaceIn,
    user_id: str | None = None,
) -> ChangedOut:
    """Replace a memory with one that exists already. The reply is the successor."""
    actor, memory_id = memory_actor(request, project, user_id, memory_id)
    done = once(request, Replaced, lambda: replace_memory(actor, memory_id, body.successor))
    return ChangedOut.of(access_memory(actor, done.id), change=done.change, redacted=[])


class UpkeepNoticeOut(BaseModel):
    agent: str
    kind: str = Field(description="A memory type, or `conflicts`")
    count: int


class JobOut(BaseModel):
    name: str
    label: str
    every_seconds: int
    finished_at: datetime | None
    error: str | None


class UpkeepOut(BaseModel):
    most_facts: int
    most_rules: int
    most_episodes: int
    retention_days: int | None = Field(description="Null keeps episodes until they are removed")
    episodes_due: int = Field(description="How many the next pruning will move to the trash")
    paused: bool = Field(description="On Free, nothing is pruned and the trash is not emptied")
    notices: list[UpkeepNoticeOut]
    jobs: list[JobOut]
    warnings: list[str]


def _describe(actor: Actor) -> UpkeepOut:
    due = compaction_notices.notices_for(actor)
    thresholds = policy.thresholds_of(actor.project)
    return UpkeepOut(
        **asdict(thresholds),
        episodes_due=pruning.count_due(actor, thresholds.retention_days),
        paused=entitlements.plan_of(actor.project) is not entitlements.Plan.PRO,
        notices=[UpkeepNoticeOut(agent=n.agent.name, kind=n.kind, count=n.count) for n in due],
        jobs=[
            JobOut(
                name=job.record.task,
                label=job.label,
                every_seconds=int(job.interval.total_seconds()),
                finished_at=job.record.finished_at,
                error=job.record.error or None,
            )
            for job in jobs.all_jobs()
        ],
        warnings=jobs.warnings(),
    )


@router.get("/upkeep", response=UpkeepOut)
def upkeep(request: HttpRequest, project: ProjectRef) -> UpkeepOut:
    """The thresholds, the notices that are due, and each job's last run."""
    return _describe(actor_of(request, project))


class UpkeepIn(Input):
    most_facts: int | None = None
    most_rules: int | None = None
    most_episodes: int | None = None
    retention_days: int | None = Field(None, description="0 or null turns pruning off")


@router.patch("/upkeep", response=UpkeepOut)
def change_upkeep(request: HttpRequest, project: ProjectRef, body: UpkeepIn) -> UpkeepOut:
    """Change the settings that are given. For owners."""
    actor = actor_of(request, project)
    changes = body.model_dump(exclude_none=True)
    if "retention_days" in body.model_fields_set:
        changes["retention_days"] = body.retention_days or None
    thresholds = replace(policy.thresholds_of(actor.project), **changes)
    do_once(request, lambda: policy.set_thresholds(actor, thresholds))
    return _describe(actor)
