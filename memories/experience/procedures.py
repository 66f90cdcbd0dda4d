"""Procedures. Each is a note that `context` can find, with its steps and run history.

The server stores steps but never runs them.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.access import find_own_agent
from agents.writes import ensure_agent
from memories.access import access_changeable_memory, live
from memories.experience.corrections import store_with_source
from memories.experience.guard import advance_clock, locked
from memories.experience.models import PROCEDURE
from memories.journal import Event, record
from memories.models import Action, Memory, MemoryType, Procedure
from memories.models.memory import Content
from projects.access import Actor
from projects.audit import record_event
from projects.errors import Conflict, Invalid, NotFound
from projects.validation import Redactor, check_not_blank, check_size, clean_name, quoted
from thyma.shared import procedures
from thyma.shared.guard.error_lines import error_line
from thyma.shared.procedures import Step
from thyma.shared.text.limits import KIB, MEMORY_BYTES, NOTE_BYTES

DESCRIPTION_LENGTH = 1000


@dataclass(frozen=True)
class Recorded:
    change: str | None
    id: str
    is_new: bool
    redacted: list[str]


@dataclass(frozen=True, kw_only=True)
class Run:
    # The digest of the steps that ran.
    digest: str
    machine: str
    succeeded: bool
    failed_step: int | None
    reason: str
    output: str
    seconds: float


def procedures_of(actor: Actor) -> QuerySet[Procedure]:
    found = Procedure.objects.filter(project=actor.project, memory__in=live(actor))
    return found.select_related("memory__agent").order_by("name", "-id")


def _find(actor: Actor, name: str) -> Procedure | None:
    named = Q(name__iexact=name.strip()) | Q(memory__public_id=name.strip().lower())
    return procedures_of(actor).filter(named).order_by("-id").first()


def access_procedure(actor: Actor, name: str) -> Procedure:
    if procedure := _find(actor, name):
        return procedure
    raise NotFound(
        f"No procedure {quoted(name)}.",
        advice="`thyma procedure list` shows them.",
        code="procedure_not_found",
    )


def clean_steps(submitted: Sequence[Step], redactor: Redactor) -> list[Step]:
    if not 0 < len(submitted) <= procedures.MAX_STEPS:
        raise Invalid(f"A procedure has 1 to {procedures.MAX_STEPS} steps, not {len(submitted):,}.")
    return [_clean_step(step, number, redactor) for number, step in enumerate(submitted, 1)]


def _clean_step(step: Step, number: int, redactor: Redactor) -> Step:
    check_not_blank(step.command, f"Step {number}")
    for name, command in step.parts():
        check_size(command, f"The {name} of step {number}", MEMORY_BYTES, "Put it in a script.")
    check_size(step.folder, f"The folder of step {number}", KIB)
    step = step.cleaned(lambda text: redactor.clean(text, f"Step {number}"))
    if step.folder.startswith(("/", "~")) or step.folder.split("/")[0] == "..":
        raise Invalid(
            f"Step {number}'s folder must be inside the repository, and named from its root."
        )
    if not 0 < step.timeout <= procedures.MAX_TIMEOUT_SECONDS:
        raise Invalid(f"Step {number}'s timeout must be between a second and a day.")
    return step


def _content(name: str, description: str, steps: Sequence[Step]) -> Content:
    lines = [f"Run it with `thyma procedure replay {name}`.", ""]
    for number, step in enumerate(steps, 1):
        details = "; ".join(f"{label}: {value}" for label, value in step.details())
        quoted_command = f"`` {step.command} ``" if "`" in step.command else f"`{step.command}`"
        suffix = f" ({details})" if details else ""
        lines.append(f"{number}. {quoted_command}{suffix}")
    body = "\n".join(lines)
    check_size(body, "The procedure", NOTE_BYTES, "Put long steps in scripts.")
    return Content(title=f"Procedure {name}", when=description, body=body)


def record_procedure(
    actor: Actor,
    agent_name: str,
    name: str,
    submitted: Sequence[Step],
    *,
    description: str | None = None,
    based_on: str | None = None,
) -> Recorded:
    """Create or update a procedure. `based_on` is the digest of the steps that the caller read."""
    redactor = Redactor()
    with record(actor, Action.RECORD) as journal:
        name = clean_name(name, "procedure")
        steps = clean_steps(submitted, redactor)
        existing = _find(actor, name)
        if description is None:
            description = existing.memory.when if existing else ""
        description = redactor.clean_line(description, "description", DESCRIPTION_LENGTH)
        content = _content(existing.name if existing else name, description, steps)
        if existing:
            access_changeable_memory(actor, existing.memory.public_id)
            if based_on not in (None, existing.digest):
                raise Conflict(f"{existing} changed meanwhile. Try again.", code="version_conflict")
            if existing.steps != steps:
                existing.successes = existing.run_count = 0
            if content != existing.memory.content:
                existing.memory.set_content(content)
                journal.save([existing.memory], Event.EDITED)
            procedure = existing
        else:
            agent = journal.agent = ensure_agent(actor, agent_name)
            note = Memory(
                project=actor.project, agent=agent, type=MemoryType.NOTE, source=PROCEDURE
            )
            procedure, _ = Procedure.objects.get_or_create(
                memory=store_with_source(journal, note, content),
                defaults={"project": actor.project, "name": name, "author": actor.user},
            )
        procedure.versions[content.hash] = list(map(asdict, steps))
        procedure.save()
        advance_clock(actor.project)
    return Recorded(journal.change_id, procedure.memory.public_id, not existing, redactor.kinds)


def approve_procedure(actor: Actor, name: str, digest: str | None) -> None:
    """Authorise and audit an approval. The approval itself is stored on the user's machine."""
    actor.require_person("approve a procedure")
    procedure = access_procedure(actor, name)
    if digest not in (None, procedure.digest):
        raise Conflict(f"{procedure} changed meanwhile. Read it again.", code="version_conflict")
    record_event(
        actor, actor.project, "procedure.approve", procedure.name, digest=procedure.digest[:12]
    )


def set_enabled(actor: Actor, name: str, *, enabled: bool) -> None:
    """Enabling resets the success count. The run history is kept."""
    actor.require_write()
    with locked(actor.project):
        procedure = access_procedure(actor, name)
        access_changeable_memory(actor, procedure.memory.public_id)
        if enabled:
            procedure.successes = procedure.run_count = 0
        procedure.disabled_at = None if enabled else procedure.disabled_at or timezone.now()
        procedure.disabled_itself = False
        procedure.save()
        advance_clock(actor.project)
        action = "procedure.enable" if enabled else "procedure.disable"
        record_event(actor, actor.project, action, procedure.name)


def record_run(
    actor: Actor, agent_name: str, name: str, run: Run, at: datetime
) -> Procedure | None:
    """Record a run. Returns the procedure if this run caused it to be disabled."""
    actor.require_write()
    clean = Redactor().clean
    with locked(actor.project):
        procedure = access_procedure(actor, name)
        procedure.runs.create(
            user=actor.user,
            agent=find_own_agent(actor, agent_name) if agent_name else None,
            machine=clean(run.machine, "machine")[:100],
            succeeded=run.succeeded,
            failed_step=run.failed_step,
            reason=clean(run.reason, "reason"),
            output=error_line(clean(run.output, "output")),
            seconds=run.seconds,
            finished_at=at,
        )
        # A run of an earlier version of the steps does not count towards this one.
        if run.digest != procedure.digest or procedure.disabled_at:
            return None
        procedure.run_count += 1
        procedure.successes += run.succeeded
        has_enough_runs = procedure.run_count >= procedures.DISABLED_AFTER_RUNS
        if (
            has_enough_runs
            and procedure.successes / procedure.run_count < procedures.DISABLED_BELOW
        ):
            procedure.disabled_at, procedure.disabled_itself = timezone.now(), True
            record_event(None, actor.project, "procedure.disable", procedure.name)
        procedure.save()
        advance_clock(actor.project)
    return procedure if procedure.disabled_at else None
