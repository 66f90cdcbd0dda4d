"""The guard's settings, corrections, failures, and what machines exchange about them."""

import json
from typing import Annotated, Any

from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from ninja import Router
from pydantic import BaseModel, BeforeValidator, Field

from agents.access import acting_agent
from memories.experience import failures, feed, guard
from memories.experience.corrections import Corrected, correct, corrections_of
from memories.experience.schemas import CorrectionOut, FailureOut, FiringOut
from memories.experience.transfer import listing
from memories.schemas import MemoryOut
from memories.transfer.agent_export import JSON_LINES
from projects.access import Actor
from thyma.shared.guard.corrections import Correction, CorrectionType
from thyma.shared.guard.modes import WHOLE_GUARD, Mode
from thyma.shared.text.display import terminal_safe_json
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input, Limit
from thyma_web.workflows.hook_reports import Machine, Name, Report, process_reports

router = Router(tags=["experience"])

MAX_REPORTS = 200


def author_name(actor: Actor, typed: str | None) -> str:
    agent = None if typed else acting_agent(actor)
    return typed or (agent.name if agent else actor.agent_name or guard.TEAM_AGENT)


class GuardOut(BaseModel):
    modes: dict[str, Mode] = Field(description='By rule, group or "all"; the rest are as built in')
    warnings: list[FiringOut] = Field(description="How often each fired, the most frequent first")


@router.get("/guard", response=GuardOut)
def read_guard(request: HttpRequest, project: ProjectRef) -> GuardOut:
    actor = actor_of(request, project)
    warnings = list(map(FiringOut.of, guard.warning_counts_of(actor)[:1000]))
    return GuardOut(modes=guard.settings_of(actor.project).modes, warnings=warnings)


class ModeIn(Input):
    rule: str = Field(WHOLE_GUARD, description='A rule, a group, or "all"')
    mode: Mode | None = Field(description="Null goes back to the default")


@router.patch("/guard", response=GuardOut)
def set_mode(request: HttpRequest, project: ProjectRef, body: ModeIn) -> GuardOut:
    """Set the mode of a rule, a group or the whole guard. Needs a personal token."""
    guard.set_mode(actor_of(request, project), body.rule, body.mode)
    return read_guard(request, project)


class CorrectionsOut(BaseModel):
    corrections: list[CorrectionOut]


@router.get("/corrections", response=CorrectionsOut)
def list_corrections(request: HttpRequest, project: ProjectRef) -> CorrectionsOut:
    """Each is a memory, so `DELETE /memories/{id}` removes one."""
    found = corrections_of(actor_of(request, project))
    return CorrectionsOut(corrections=[CorrectionOut.of(*each) for each in found])


class CorrectionIn(Input):
    agent: str | None = None
    type: CorrectionType = CorrectionType.TOOL
    wrong: str | None = None
    right: str | None = None
    scope: str = Field("", description="Where it applies, or its exceptions, in words")
    reported: bool | None = Field(
        None, description="Whether an agent passes it on. By default, yes for a narrowed token"
    )


@router.post("/corrections", response=Corrected)
def add_correction(request: HttpRequest, project: ProjectRef, body: CorrectionIn) -> Corrected:
    """Save a user's correction. It replaces any correction that it contradicts."""
    actor = actor_of(request, project)
    correction = Correction(body.type, body.wrong, body.right, body.scope)
    agent = author_name(actor, body.agent)
    reported = not actor.is_person if body.reported is None else body.reported
    return once(request, Corrected, lambda: correct(actor, agent, correction, reported=reported))


class FailuresOut(BaseModel):
    failures: list[FailureOut]
    total: int


@router.get("/failures", response=FailuresOut)
def list_failures(
    request: HttpRequest,
    project: ProjectRef,
    limit: Limit = 20,
    retired: bool = False,
    machine: Machine | None = None,
) -> FailuresOut:
    """List failures, most important first.

    `retired` includes those that no longer warn. `machine` omits those specific to other machines.
    """
    every = failures.failures_of(actor_of(request, project))
    every = every if machine is None else every.on_machine(machine)
    chosen = every if retired else every.warning()
    listed = failures.most_important(chosen, limit)
    return FailuresOut(failures=list(map(FailureOut.of, listed)), total=chosen.count())


@router.post("/failures/{failure_id}/retire", response=FailureOut)
def retire_failure(request: HttpRequest, project: ProjectRef, failure_id: str) -> FailureOut:
    """Stop its warning until the command fails again."""
    actor = actor_of(request, project)
    actor.require_write()
    failures.retire(actor, failures.access_failure(actor, failure_id).key, timezone.now())
    return FailureOut.of(failures.access_failure(actor, failure_id))


@router.get("/experience", response=feed.Feed)
def read_feed(
    request: HttpRequest, project: ProjectRef, cursor: str = "", machine: Machine = ""
) -> feed.Feed:
    """What a machine needs in order to warn offline."""
    return feed.feed_since(actor_of(request, project), cursor, machine)


class MentionsIn(Input):
    programs: list[Name] = Field(max_length=20)


class MentionsOut(BaseModel):
    memories: list[MemoryOut]


@router.post("/experience/mentions", response=MentionsOut)
def mentions(request: HttpRequest, project: ProjectRef, body: MentionsIn) -> MentionsOut:
    """Shared rules and notes that name any of these programs. This changes nothing."""
    found = feed.memories_mentioning(actor_of(request, project), body.programs)
    return MentionsOut(memories=list(map(MemoryOut.of, found)))


def _without_file_version(report: Any) -> Any:
    """Drop the format version that a report carries as a line of the client's queue file."""
    if isinstance(report, dict) and report.get("version") == 1:
        return {name: value for name, value in report.items() if name != "version"}
    return report


QueuedReport = Annotated[Report, BeforeValidator(_without_file_version)]


class ReportsIn(Input):
    sender: str = Field("", pattern="^[0-9a-z-]{0,64}$", description="Sent by release 1")
    reports: list[QueuedReport] = Field(max_length=MAX_REPORTS, fail_fast=True)


class ReportsOut(BaseModel):
    skipped: dict[str, str] = Field(description="An error code, by the report's write_id")
    messages: dict[str, str] = Field(description="What each of those codes means")
    changes: dict[str, str] = Field(description="What to undo, by a correction's write_id")


@router.post("/experience/reports", response=ReportsOut)
def report(request: HttpRequest, project: ProjectRef, body: ReportsIn) -> ReportsOut:
    """Failures, fixes, corrections, warnings and runs. Sending one again does nothing."""
    taken = process_reports(actor_of(request, project), body.reports, body.sender)
    return ReportsOut(
        skipped={name: refusal.code for name, refusal in taken.refusals.items()},
        messages={name: refusal.message for name, refusal in taken.refusals.items()},
        changes=taken.changes,
    )


@router.get("/experience/export")
def export_experience(request: HttpRequest, project: ProjectRef) -> StreamingHttpResponse:
    """JSON Lines: settings, corrections, procedures with their runs, failures, warning counts."""
    records = listing(actor_of(request, project))
    lines = (terminal_safe_json(json.dumps(each, ensure_ascii=False)) + "\n" for each in records)
    return StreamingHttpResponse(lines, content_type=JSON_LINES)
