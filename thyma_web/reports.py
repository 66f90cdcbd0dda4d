"""Taking in what a machine's hooks and replays saw. It may come late, and more than once."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field

from inbox.delivery import changing_inbox, mailbox_of, post
from memories.experience import failures, guard, procedures
from memories.experience.corrections import correct
from memories.models import Procedure
from projects.access import Actor
from projects.errors import Refusal
from thyma.guard.corrections import Correction, CorrectionType
from thyma.guard.steps import MOST_WORDS, WORD_LENGTH

Key = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]
Machine = Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")]
Text = Annotated[str, Field(max_length=8000)]
Name = Annotated[str, Field(max_length=200)]


class _Report(BaseModel):
    sequence: int = Field(gt=0, lt=2**63, description="Higher than this sender's last")
    at: AwareDatetime
    agent: Name = ""


class FailureReport(_Report):
    kind: Literal["failure"]
    key: Key
    machine: Machine = Field("", description="Set if only this machine is to be warned")
    words: list[Annotated[str, Field(max_length=WORD_LENGTH)]] = Field(
        min_length=1, max_length=MOST_WORDS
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


class WarningReport(_Report):
    kind: Literal["warning"]
    source: Literal["rule", "corrections", "failures", "memories", "vocabulary"]
    name: Name
    denied: bool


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
    FailureReport | FixReport | SuccessReport | CorrectionReport | WarningReport | RunReport,
    Field(discriminator="kind"),
]


def take_in(actor: Actor, sender: str, reports: Sequence[Report]) -> dict[int, str]:
    """Returns why each skipped report was skipped, by its sequence. On Free, captures are."""
    actor.require_write()
    skipped = {}
    for report in reports:
        # A transaction each, so that the project's other writers wait for no longer than one.
        with guard.changing(actor.project):
            reporter, _ = actor.project.reporters.get_or_create(name=f"{actor.user.pk}:{sender}")
            if report.sequence <= reporter.sequence:
                continue
            reporter.sequence = report.sequence
            reporter.save()
            try:
                with transaction.atomic():
                    _apply(actor, report, min(report.at, timezone.now()))
            except Refusal as refusal:
                skipped[report.sequence] = refusal.code
    return skipped


def _apply(actor: Actor, report: Report, at: datetime) -> None:
    match report:
        case FailureReport():
            failed = failures.Failed(
                **report.model_dump(include={*failures.Failed.__annotations__})
            )
            failures.capture(actor, report.agent, failed, at)
        case FixReport():
            failures.note_fix(actor, report.key, report.fix, report.fix_key)
        case SuccessReport():
            failures.retire(actor, report.key, at)
        case CorrectionReport():
            correct(
                actor,
                report.agent or guard.TEAM_AGENT,
                Correction(report.type, report.wrong, report.right),
            )
        case WarningReport():
            guard.count_firing(actor, report.source, report.name, denied=report.denied, at=at)
        case RunReport():
            run = procedures.Run(**report.model_dump(include={*procedures.Run.__annotations__}))
            if disabled := procedures.record_run(actor, report.agent, report.procedure, run, at):
                tell_author(disabled)


def tell_author(procedure: Procedure) -> None:
    """The agent that recorded it, and the person whose token did."""
    text = (
        f"Your procedure {procedure} has disabled itself: {procedure.successes} of its "
        f"{procedure.run_count} runs succeeded. `thyma procedure show {procedure}` says why they "
        f"failed. Once it is mended, run `thyma procedure enable {procedure}`."
    )
    with changing_inbox(procedure.project_id):
        for author in (procedure.memory.agent, procedure.author):
            if author:
                post(None, mailbox_of(procedure.project, author), text=text)
