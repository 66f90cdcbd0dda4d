"""Export and import of failures, procedures, and the guard's settings and counts.

Approvals are not exported: each is valid for one project on one machine.
"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

from django.db.models import QuerySet
from pydantic import BaseModel, Field

from agents.access import find_agent
from memories.access import by_any_id
from memories.experience.guard import advance_clock, set_mode, settings_of
from memories.experience.procedures import clean_steps
from memories.models import Failure, Memory, Procedure, ProcedureRun
from memories.transfer.batch import Batch
from memories.transfer.paging import each_of
from memories.transfer.schemas import Count, Key, Row, Timestamp, Word
from projects.access import Actor
from projects.errors import Conflict
from projects.validation import clean_name
from thyma.shared.guard.error_lines import error_line
from thyma.shared.guard.modes import Mode
from thyma.shared.procedures import Step
from thyma.shared.text.personal_data import mask_personal_data

Text = Annotated[str, Field(max_length=65536)]


class GuardRecord(BaseModel):
    modes: dict[str, Mode]


class FailureRecord(Row):
    memory: str
    key: Key
    machine: Key = ""
    words: Annotated[list[Text], Field(max_length=10000)]
    command: Text
    exit_code: Annotated[int, Field(ge=-(2**62), le=2**62)]
    output: Text
    fix: Text
    fix_key: Key
    content_hash: Key
    count: Count
    last_failed_at: Timestamp
    retired_at: Timestamp | None


class ProcedureRecord(Row):
    memory: str
    name: str
    steps: list[Step]
    successes: Count
    run_count: Count
    disabled_at: Timestamp | None
    disabled_itself: bool


class RunRecord(Row):
    memory: str
    agent: str | None
    machine: Text
    succeeded: bool
    failed_step: Count | None
    reason: Text
    output: Text
    seconds: float
    finished_at: Timestamp


class WarningRecord(Row):
    memory: str | None
    warning: Word
    name: str
    warned: Count
    denied: Count
    last_fired_at: Timestamp


def records(actor: Actor, memories: QuerySet[Memory]) -> Iterator[tuple[str, BaseModel]]:
    if modes := settings_of(actor.project).modes:
        yield "guard", GuardRecord(modes=modes)
    for failure in each_of(Failure.objects.filter(memory__in=memories).select_related("memory")):
        yield "failure", FailureRecord.of(failure, memory=str(failure.memory))
    for each in each_of(Procedure.objects.filter(memory__in=memories).select_related("memory")):
        yield "procedure", ProcedureRecord.of(each, memory=str(each.memory))
    runs = ProcedureRun.objects.filter(procedure__memory__in=memories)
    for run in each_of(runs.select_related("agent", "procedure__memory")):
        agent = run.agent.name if run.agent else None
        yield "run", RunRecord.of(run, memory=str(run.procedure.memory), agent=agent)
    for count in each_of(actor.project.warning_counts.all()):
        memory = count.name if count.memory_id else None
        yield "warning_count", WarningRecord.of(count, memory=memory, warning=count.kind)


def set_modes(batch: Batch, record: GuardRecord) -> None:
    present = settings_of(batch.project).modes
    if present == record.modes:
        return
    if present or not batch.actor.is_owner:
        batch.remark("Its guard settings were not applied. `thyma guard --rules` shows the rules.")
        return
    for rule, mode in record.modes.items():
        set_mode(batch.actor, rule, mode)
    changed = ", ".join(f"{rule} to {mode}" for rule, mode in record.modes.items())
    batch.remark(f"It sets the guard: {changed}. `undo` leaves that as it is.")


def add_failure(batch: Batch, record: FailureRecord) -> None:
    memory = batch.imported(record.memory)
    if not memory or hasattr(memory, "failure") or batch.project.failures.filter(key=record.key):
        return
    clean = batch.redactor.clean
    texts = {name: clean(getattr(record, name), name) for name in ("command", "output", "fix")}
    texts = {name: mask_personal_data(text) for name, text in texts.items()}
    texts["output"] = error_line(texts["output"])
    words = mask_personal_data(clean(" ".join(record.words), "words"))
    Failure.objects.create(
        **record.model_dump(exclude={"memory", "words", *texts}),
        **texts,
        words=record.words if words == " ".join(record.words) else words.split(),
        memory=memory,
        project=batch.project,
        sequence=advance_clock(batch.project),
    )


def add_procedure(batch: Batch, record: ProcedureRecord) -> None:
    memory = batch.imported(record.memory)
    if not memory or hasattr(memory, "procedure"):
        return
    name = clean_name(record.name, "procedure")
    steps = clean_steps(record.steps, batch.redactor)
    if memory.is_live and batch.project.procedures.filter(
        name__iexact=name, memory__deleted_at=None
    ):
        raise Conflict(f"This project has a procedure named {name}, so only its note was imported.")
    # The steps that would run must match what the note shows.
    if not all(command in memory.body for step in steps for _, command in step.parts()):
        raise Conflict(f"The steps of {name} differ from its note, so only the note was imported.")
    Procedure.objects.create(
        **record.model_dump(exclude={"memory", "name", "steps"}),
        memory=memory,
        project=batch.project,
        name=name,
        author=batch.actor.user,
        versions={memory.content_hash: list(map(asdict, steps))},
    )
    advance_clock(batch.project)
    batch.remark("Its procedures run only once approved: `thyma procedure approve NAME`.")


def add_run(batch: Batch, record: RunRecord) -> None:
    memory = batch.imported(record.memory)
    procedure = Procedure.objects.filter(memory=memory).first() if memory else None
    if procedure and not procedure.runs.filter(finished_at=record.finished_at):
        clean = batch.redactor.clean
        procedure.runs.create(
            **record.model_dump(include={"succeeded", "failed_step", "seconds", "finished_at"}),
            agent=find_agent(batch.actor, record.agent) if record.agent else None,
            machine=clean(record.machine, "machine")[:100],
            reason=clean(record.reason, "reason"),
            output=error_line(clean(record.output, "output")),
        )


def add_count(batch: Batch, record: WarningRecord) -> None:
    memory = by_any_id(batch.actor, [record.memory]).get(record.memory) if record.memory else None
    if memory or not record.memory:
        name = str(memory) if memory else batch.redactor.clean_line(record.name, "name", 200)
        values = record.model_dump(include={"warned", "denied", "last_fired_at"})
        batch.project.warning_counts.get_or_create(
            kind=record.warning, name=name, defaults=values | {"memory": memory}
        )
