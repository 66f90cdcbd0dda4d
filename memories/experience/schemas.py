"""Corrections, failures and procedures as the API and the export show them."""

from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel, Field

from memories.models import Failure, Memory, Procedure, ProcedureRun, WarningCount
from memories.scopes import origin_of
from projects.access import Actor
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma.shared.procedures import Step


class CorrectionOut(BaseModel):
    id: str
    type: CorrectionType
    wrong: str | None = Field(description='Null for "always use X"')
    right: str | None = Field(description="Null for a prohibition")
    scope: str = Field(description="Where it applies, or its exceptions, in words")
    reported_by: str = Field(description="The agent that relayed it; empty if the user typed it")
    agent: str = Field(description="The agent that was corrected")
    count: int = Field(description="How often it was said")
    updated_at: datetime
    personal: bool
    origin: str | None = Field(description="The included project that it comes from, if any")

    @classmethod
    def of(cls, actor: Actor, rule: Memory, correction: Correction) -> "CorrectionOut":
        return cls(
            **asdict(correction),
            id=rule.public_id,
            agent=rule.agent.name,
            count=rule.times_written,
            updated_at=rule.reinforced_at,
            personal=rule.project.is_personal,
            origin=origin_of(actor, rule),
        )


class FailureOut(BaseModel):
    id: str = Field(description="The ID of its episode")
    agent: str = Field(description="The agent that first ran into it")
    command: str
    exit_code: int
    output: str
    fix: str = Field(description="The command that worked afterwards, if known")
    count: int
    last_failed_at: datetime
    retired: bool
    importance: float
    machine: str = Field(description="The only machine that is warned; empty if all are")
    key: str
    words: list[str] = Field(description="The part of the command that failed")
    fix_key: str
    sequence: int

    @classmethod
    def of(cls, failure: Failure) -> "FailureOut":
        memory = failure.memory
        named = {"id": memory.public_id, "agent": memory.agent.name}
        computed = {"retired": failure.is_retired, "importance": round(failure.importance, 3)}
        return cls.model_validate(vars(failure) | named | computed)


class RunOut(BaseModel):
    agent: str | None
    machine: str
    succeeded: bool
    failed_step: int | None
    reason: str
    output: str
    seconds: float
    finished_at: datetime

    @classmethod
    def of(cls, run: ProcedureRun) -> "RunOut":
        return cls.model_validate(vars(run) | {"agent": run.agent.name if run.agent else None})


class ProcedureOut(BaseModel):
    id: str = Field(description="The ID of its note")
    name: str
    description: str
    agent: str
    steps: list[Step]
    digest: str
    runs: int = Field(description="Since it was last enabled, or its steps changed")
    successes: int
    confidence: float | None
    health: str = Field(description="unproven, healthy, degraded, critical or disabled")
    disabled: bool
    updated_at: datetime

    @classmethod
    def of(cls, procedure: Procedure) -> "ProcedureOut":
        note = procedure.memory
        return cls(
            id=note.public_id,
            name=procedure.name,
            description=note.when,
            agent=note.agent.name,
            steps=procedure.steps,
            digest=procedure.digest,
            runs=procedure.run_count,
            successes=procedure.successes,
            confidence=procedure.confidence,
            health=procedure.health,
            disabled=bool(procedure.disabled_at),
            updated_at=note.updated_at,
        )


class ProcedureWithHistory(ProcedureOut):
    history: list[RunOut] = Field(description="Newest first")

    @classmethod
    def with_runs(cls, procedure: Procedure, limit: int | None) -> "ProcedureWithHistory":
        runs = procedure.runs.select_related("agent").order_by("-finished_at", "-id")[:limit]
        return cls(**dict(ProcedureOut.of(procedure)), history=list(map(RunOut.of, runs)))


class FiringOut(BaseModel):
    source: str = Field(description="rule, corrections, failures, memories or vocabulary")
    name: str = Field(description="A rule's ID, a memory's ID, or a preferred term")
    warned: int
    denied: int
    last_fired_at: datetime

    @classmethod
    def of(cls, count: WarningCount) -> "FiringOut":
        return cls.model_validate(vars(count) | {"source": count.kind})
