"""Processes reports from hooks and procedure runs. They may arrive late, or more than once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field

from inbox.delivery import changing_inbox, mailbox_of, post_message
from memories.experience import failures, guard, procedures
from memories.experience.corrections import correct
from memories.matches import log_shown
from memories.models import Procedure
from memories.models.serving import Route
from memories.upkeep.review import ask_to_confirm
from memories.writes.across import personal_writer
from projects.access import Actor
from projects.errors import Invalid, Refusal
from projects.idempotency import receipt_of, run_once_ever
from thyma.shared.globs import MAX_FILE_LENGTH
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma.shared.text.limits import STEP_WORD_LENGTH, STEP_WORDS

Key = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]
Machine = Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")]
Text = Annotated[str, Field(max_length=8000)]
Name = Annotated[str, Field(max_length=200)]
Size = Annotated[int | None, Field(ge=0, le=1_000_000, description="The bytes of what was shown")]

_RELEASE_1_ID = re.compile(r"(.+):([0-9]{1,19})")


class _Report(BaseModel):
    write_id: str = Field("", max_length=100, description="A second report with it does nothing")
    sequence: int = Field(0, ge=0, lt=2**63, description="Release 1's write_id, with `sender`")
    at: AwareDatetime
    agent: Name = ""


class FailureReport(_Report):
    kind: Literal["failure"]
    key: Key
    machine: Machine = Field("", description="Set if only this machine is to be warned")
    words: list[Annotated[str, Field(max_length=STEP_WORD_LENGTH)]] = Field(
        min_length=1, max_length=STEP_WORDS
    )
    command: Text
    exit_code: int = Field(gt=-(2**33), lt=2**33)
    output: Text


class FixReport(_Report):
    kind: Literal["fix"]
    key: Key
    fix: Text
    fix_key: Key


class SuccessReport(_Report):
    kind: Literal["success"]
    key: Key


class CorrectionReport(_Report):
    kind: Literal["correction"]
    type: CorrectionType
    wrong: Text | None
    right: Text | None
    personal: bool = False


class WarningReport(_Report):
    kind: Literal["warning"]
    source: Literal["rule", "corrections", "failures", "memories", "vocabulary"]
    name: Name
    denied: bool
    size: Size = None


class ChangedReport(_Report):
    kind: Literal["changed"]
    warning: Name = Field(description="The write_id of a warning after which the command changed")


class ServedReport(_Report):
    kind: Literal["served"]
    route: Literal["file", "error"]
    ids: list[Name] = Field(max_length=50, description="Memories that a hook showed to the agent")
    size: Size = None
    file: str = Field("", max_length=MAX_FILE_LENGTH)


class RunReport(_Report):
    kind: Literal["run"]
    procedure: Name
    digest: Key
    machine: Name
    succeeded: bool
    failed_step: int | None = Field(ge=1, le=10_000)
    reason: Text
    output: Text
    seconds: float = Field(ge=0, allow_inf_nan=False)


Report = Annotated[
    FailureReport
    | FixReport
    | SuccessReport
    | CorrectionReport
    | WarningReport
    | ChangedReport
    | ServedReport
    | RunReport,
    Field(discriminator="kind"),
]


@dataclass
class ReportResults:
    """Both dictionaries are keyed by the report's write_id."""

    changes: dict[str, str] = field(default_factory=dict)
    refusals: dict[str, Refusal] = field(default_factory=dict)


def process_reports(actor: Actor, reports: Sequence[Report], sender: str = "") -> ReportResults:
    """Apply each report at most once. A rejected one is skipped, and does not block the rest.

    On the Free plan, reports that would create a memory are rejected.
    """
    actor.require_write()
    if not all(report.write_id or (sender and report.sequence) for report in reports):
        raise Invalid("Each report needs a write_id.")
    results = ReportResults()
    for report in reports:
        write_id = report.write_id or f"{sender}:{report.sequence}"
        if _was_processed_by_release_1(actor, write_id):
            continue
        apply = partial(_apply, actor, report, write_id, min(report.at, timezone.now()))
        try:
            # One transaction per report, so that the project's other writers wait for at most one.
            change, _ = run_once_ever(actor.project, f"report:{actor.user.pk}:{write_id}", apply)
        except Refusal as refusal:
            results.refusals[write_id] = refusal
        else:
            if change:
                results.changes[write_id] = change
    return results


def _was_processed_by_release_1(actor: Actor, write_id: str) -> bool:
    """Release 1 stored only each sender's highest sequence number, now migrated to a receipt."""
    numbered = _RELEASE_1_ID.fullmatch(write_id)
    highest = numbered and receipt_of(actor.project, f"sender:{actor.user.pk}:{numbered[1]}")
    return bool(numbered and isinstance(highest, int) and int(numbered[2]) <= highest)


def _apply(actor: Actor, report: Report, write_id: str, at: datetime) -> str:
    """Returns a correction's change, so that the hook can say how to undo it."""
    if isinstance(report, CorrectionReport):
        typed = Correction(report.type, report.wrong, report.right)
        writer = personal_writer(actor) if report.personal else actor
        done = correct(writer, report.agent or guard.TEAM_AGENT, typed, written_at=at)
        if done.is_new and _RELEASE_1_ID.fullmatch(write_id):
            ask_to_confirm(actor, done.id)
        return done.change or ""
    if isinstance(report, ServedReport):
        log_shown(
            actor,
            report.agent,
            report.ids,
            route=Route(report.route),
            size=report.size,
            file=report.file,
            at=at,
        )
        return ""
    with guard.locked(actor.project):
        _record(actor, report, write_id, at)
    return ""


def _record(actor: Actor, report: Report, write_id: str, at: datetime) -> None:
    match report:
        case FailureReport():
            failed = failures.Failed(
                **report.model_dump(include={*failures.Failed.__annotations__})
            )
            failures.capture(actor, report.agent, failed, at)
        case FixReport():
            failures.record_fix(actor, report.key, report.fix, report.fix_key)
            failures.mark_solved(actor, report.key, at)
        case SuccessReport():
            failures.retire(actor, report.key, at)
            failures.mark_solved(actor, report.key, at)
        case WarningReport():
            guard.count_warning(
                actor,
                report.source,
                report.name,
                denied=report.denied,
                size=report.size,
                at=at,
                report_id=write_id,
            )
        case ChangedReport():
            guard.record_changed_command(actor, report.warning)
        case RunReport():
            run = procedures.Run(**report.model_dump(include={*procedures.Run.__annotations__}))
            if disabled := procedures.record_run(actor, report.agent, report.procedure, run, at):
                notify_author(disabled)


def notify_author(procedure: Procedure) -> None:
    """Tell the agent and the user who recorded the procedure that it was disabled automatically."""
    text = (
        f"Your procedure {procedure} has disabled itself: {procedure.successes} of its "
        f"{procedure.run_count} runs succeeded. `thyma procedure show {procedure}` says why they "
        f"failed. Once it is fixed, run `thyma procedure enable {procedure}`."
    )
    with changing_inbox(procedure.project_id):
        for author in (procedure.memory.agent, procedure.author):
            if author:
                post_message(None, mailbox_of(procedure.project, author), text=text)
