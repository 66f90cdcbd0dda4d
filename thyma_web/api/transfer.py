"""Importing, and exporting a whole project."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router
from pydantic import Field

from memories.transfer.agent_export import JSON_LINES
from memories.transfer.batch import Imported
from memories.transfer.exporting import export_project
from memories.transfer.importing import import_records, import_rows
from thyma.shared.text.limits import IMPORT_BATCH
from thyma_web.api.auth import ProjectRef, end_user_actor
from thyma_web.api.idempotency import once
from thyma_web.api.parsing import Input, batch_of_at_most

router = Router(tags=["import and export"])


class ImportIn(Input):
    records: Annotated[list[dict[str, Any]], batch_of_at_most(IMPORT_BATCH, "records")] = Field(
        description="Up to 500, in the shape of an export's lines. A problem quotes its `line`"
    )
    agent: str | None = Field(default=None, description="In place of those that the records name")
    user_id: str | None = Field(default=None, description="The end user whose records they are")
    part_of: str | None = Field(default=None, description="The `change` of the first batch")
    columns: dict[str, str] | None = Field(
        default=None,
        description="Reads the records as rows of a table, with a field for each unusual column: "
        '`{"Lesson": "text", "Owner": "agent", "Notes": "skip"}`',
    )
    dates: Literal["day-first", "month-first"] | None = Field(
        default=None, description="With `columns`: how to read 01/02/2026"
    )
    dry_run: bool = False


@router.post("/imports", response=Imported)
def import_batch(request: HttpRequest, project: ProjectRef, body: ImportIn) -> Imported:
    """Store the records that are valid and new, and list the invalid ones."""
    actor = end_user_actor(request, project, body.user_id)
    options = body.model_dump(include={"agent", "part_of", "dry_run"})

    def run() -> Imported:
        if body.columns is None:
            return import_records(actor, body.records, **options)
        return import_rows(actor, body.records, columns=body.columns, dates=body.dates, **options)

    # A dry run's reply holds memory text, which a receipt must not.
    return run() if body.dry_run else once(request, Imported, run)


@router.get("/export")
def export_all(
    request: HttpRequest, project: ProjectRef, user_id: str | None = None
) -> StreamingHttpResponse:
    """The whole project, or one end user's part, at one moment. The last line's kind is `end`."""
    lines = export_project(end_user_actor(request, project, user_id))
    return StreamingHttpResponse(lines, content_type=JSON_LINES)
