"""The compaction plan, as a file and over HTTP. Changing what a field means needs a new version."""

from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from memories.models import Memory, MemoryType, Problem
from memories.transfer.agent_export import AcceptsExportLine
from memories.writes.drafts import Words

PLAN_VERSION = 1

HELP = [
    "Each step's `action` says what becomes of its `memories`. Change it where you disagree.",
    "merge: the memory that `survivor` names stays, and replaces the others.",
    'rewrite: `into` replaces them all: {"type": "semantic", "text": "..."} '
    'or {"type": "procedural", "when": "...", "then": "..."}. '
    "Add `cues`: two or three example tasks that will need it.",
    "delete: they go to the trash.",
    "keep: they stay, and are not brought up again.",
    "A memory that no step lists stays as it is. To add one, give its `id` and `version`.",
]


class Decision(StrEnum):
    MERGE = "merge"
    REWRITE = "rewrite"
    DELETE = "delete"
    KEEP = "keep"


class Source(AcceptsExportLine):
    id: str
    version: int = Field(description="The plan is refused if the memory has changed since")
    times_written: int | None = Field(
        None, description="The plan is refused if a memory to be removed was repeated since"
    )
    written: str | None = Field(None, description="A date, for reading only")
    text: str | None = Field(None, description="For reading only")

    @classmethod
    def of(cls, memory: Memory) -> Self:
        return cls(
            id=memory.public_id,
            version=memory.version,
            times_written=memory.times_written,
            written=max(memory.updated_at, memory.reinforced_at).date().isoformat(),
            text=memory.text,
        )


class Rewrite(BaseModel):
    type: MemoryType | None = Field(
        default=None, description="Unless given, `when` makes it a rule"
    )
    text: str | None = None
    title: str | None = None
    when: str | None = None
    then: str | None = None
    cues: list[str] = Field(default=[], description="It also takes over those of what it replaces")

    def words(self) -> Words:
        return Words(text=self.text, title=self.title, when=self.when, then=self.then)

    def memory_type(self) -> MemoryType:
        return self.type or (MemoryType.PROCEDURAL if self.when else MemoryType.SEMANTIC)


class PlanStep(BaseModel):
    problem: Problem | None = None
    why: str = ""
    action: Decision
    survivor: str | None = None
    into: Rewrite | None = None
    memories: list[Source] = Field(min_length=1, fail_fast=True)


class CompactionPlan(BaseModel):
    thyma_compaction_plan: int
    agent: str
    help: list[str] = []
    steps: list[PlanStep] = Field(fail_fast=True)
    steps_left_out: int = Field(0, description="Steps that did not fit; the next plan has them")

    @model_validator(mode="before")
    @classmethod
    def _require_known_version(cls, data: Any) -> Any:
        if isinstance(data, dict):
            if "thyma_compaction_plan" not in data:
                raise ValueError("this is no compaction plan; `thyma compact AGENT` makes one")
            if data["thyma_compaction_plan"] not in (PLAN_VERSION, str(PLAN_VERSION)):
                raise ValueError(
                    f"this server reads version {PLAN_VERSION} of the plan, and this is another; "
                    "`thyma compact AGENT` makes a new one"
                )
        return data
