"""Uploading a file of memories, and downloading the whole project."""

from dataclasses import asdict, replace
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from memories.journal import require_allowed
from memories.models import Action
from memories.transfer.agent_export import JSON_LINES
from memories.transfer.exporting import export_project
from memories.transfer.importing import import_records
from projects.access import Actor
from projects.errors import Invalid
from thyma.shared.json_type import Json
from thyma.shared.text.limits import REQUEST_BYTES, describe_size
from thyma.shared.transfer.dates import DATE_ORDERS
from thyma.shared.transfer.importing import Importer, Summary
from thyma.shared.transfer.reading import FileReader
from thyma.shared.transfer.records import BadFile
from thyma_web.views.base import project_page, refusals_shown_on, render_page, status_of
from thyma_web.views.forms import posted

_LIMIT = describe_size(REQUEST_BYTES)
_TOO_LARGE = f"That is over the limit of {_LIMIT} for an upload. `thyma import` takes any size."
# A small compressed file can unpack to far more than one request should work through.
_MAX_UNPACKED_BYTES = 8 * REQUEST_BYTES
# The importers' errors name CLI options. This page has form fields instead.
_ADVICE = {
    "with that --user-id": "for that end user",
    "import with --no-user-ids": "use `thyma import --no-user-ids`",
    "Choose one: --agent NAME": "Fill in Agent.",
    "Choose one with --agent.": "Fill in Agent.",
    "Pass --dates day-first or --dates month-first.": "Choose which under Dates.",
    "Say which with --text-column NAME.": "Say which under Text column.",
    "with --text-column": "under Text column",
    "pass --format text": "rename the file to end in .txt",
    ", or pass --encoding": "",
    "--encoding names another": "`thyma import --encoding` names another",
}


class ImportForm(forms.Form):
    file = forms.FileField(help_text=f"Up to {_LIMIT}.")
    agent = forms.CharField(
        required=False,
        help_text="Whose memories they become. Leave it empty if the file names its agents.",
        widget=forms.TextInput({"list": "agent-names", "autocomplete": "off"}),
    )
    dates = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Report unclear ones, such as 01/02/2026"),
            *zip(DATE_ORDERS, ("01/02/2026 is 1 February", "01/02/2026 is January 2"), strict=True),
        ],
    )
    text_column = forms.CharField(
        required=False, help_text="The column or field that holds the text, if that is unclear."
    )
    dry_run = forms.BooleanField(required=False)


def _for_this_page(message: str) -> str:
    for option, field in _ADVICE.items():
        message = message.replace(option, field)
    return message


def _as_shown(summary: Summary) -> Summary:
    problems = [replace(each, message=_for_this_page(each.message)) for each in summary.problems]
    return replace(summary, problems=problems, remarks=list(map(_for_this_page, summary.remarks)))


def _run(running: Importer, values: dict[str, Any]) -> None:
    upload = values["file"]
    try:
        reading = FileReader(
            upload.file,
            upload.name,
            dates=values["dates"] or None,
            text_column=values["text_column"] or None,
            most_bytes=_MAX_UNPACKED_BYTES,
        )
        running.run(reading)
    except (BadFile, Invalid) as error:
        raise Invalid(_for_this_page(error.message)) from None


@project_page
def import_and_export(request: HttpRequest, actor: Actor) -> HttpResponse:
    def send(body: Json) -> Json:
        return asdict(import_records(actor, **body))

    form = ImportForm(posted(request), request.FILES if request.method == "POST" else None)
    summary = None
    if form.is_bound:
        require_allowed(actor, Action.IMPORT)
        if int(request.headers.get("Content-Length") or 0) > REQUEST_BYTES:
            form.errors["file"] = form.error_class([_TOO_LARGE])
    if form.is_valid():
        values = form.cleaned_data
        running = Importer(send, agent=values["agent"] or None, dry_run=values["dry_run"])
        with refusals_shown_on(form):
            _run(running, values)
        summary = _as_shown(running.summary) if running.summary.change or not form.errors else None
    return render_page(
        request, actor, "memories/transfer.html", status=status_of(form), form=form, summary=summary
    )


@require_safe
@project_page
def download(request: HttpRequest, actor: Actor) -> StreamingHttpResponse:
    name = f"{actor.project.name}-{timezone.now():%Y-%m-%d}.jsonl"
    return StreamingHttpResponse(
        export_project(actor),
        content_type=JSON_LINES,
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
