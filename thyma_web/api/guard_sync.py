"""Routes under /experience: what the guard on a machine downloads and reports, and its export."""

import json
from typing import Annotated, Any

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router
from pydantic import BaseModel, BeforeValidator, Field

from memories.context import files_that_have
from memories.experience import feed
from memories.experience.listing import listing
from memories.schemas import MemoryOut
from memories.transfer.agent_export import JSON_LINES
from thyma.shared.text.display import terminal_safe_json
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.parsing import Input
from thyma_web.workflows.hook_reports import Machine, Name, Report, process_reports

router = Router(tags=["experience"])

MAX_REPORTS = 200


@router.get("/experience", response=feed.Feed)
def read_feed(
    request: HttpRequest, project: ProjectRef, cursor: str = "", machine: Machine = ""
) -> feed.Feed:
    """What a machine needs in order to warn offline."""
    return feed.feed_since(actor_of(request, project), cursor, machine)


class MentionsIn(Input):
    programs: list[Name] = Field(max_length=20)


class MentionOut(MemoryOut):
    loaded_with: list[str]


class MentionsOut(BaseModel):
    memories: list[MentionOut]


@router.post("/experience/mentions", response=MentionsOut)
def mentions(request: HttpRequest, project: ProjectRef, body: MentionsIn) -> MentionsOut:
    """Shared rules and notes that name any of these programs. This changes nothing."""
    actor = actor_of(request, project)
    found = feed.memories_mentioning(actor, body.programs)
    return MentionsOut(
        memories=[MentionOut.of(each, loaded_with=files_that_have(actor, each)) for each in found]
    )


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
    results = process_reports(actor_of(request, project), body.reports, body.sender)
    return ReportsOut(
        skipped={name: refusal.code for name, refusal in results.refusals.items()},
        messages={name: refusal.message for name, refusal in results.refusals.items()},
        changes=results.changes,
    )


@router.get("/experience/export")
def export_experience(request: HttpRequest, project: ProjectRef) -> StreamingHttpResponse:
    """JSON Lines: settings, corrections, procedures with their runs, failures, warning counts."""
    records = listing(actor_of(request, project))
    lines = (terminal_safe_json(json.dumps(each, ensure_ascii=False)) + "\n" for each in records)
    return StreamingHttpResponse(lines, content_type=JSON_LINES)
