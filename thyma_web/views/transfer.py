"""Uploading a file of memories, and downloading the whole project."""

from dataclasses import asdict, dataclass, replace
from types import SimpleNamespace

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
from thyma.shared.transfer.columns import CHOOSABLE, SKIP, USUAL_NAMES, Column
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
_CHOICE = "column:"
# The importers' errors name CLI options. This page has form fields instead.
_ADVICE = {
    "with that --user-id": "for that end user",
    "import with --no-user-ids": "use `thyma import --no-user-ids`",
    "Choose one: --agent NAME": "Fill in Agent.",
    "Choose one with --agent.": "Fill in Agent.",
    "Pass --dates day-first or --dates month-first.": "Choose which under Dates.",
    "Say which with --text-column NAME.": "Say which under Columns.",
    "with --text-column": "under Columns",
    "pass --format text": "rename the file to end in .txt",
    ", or pass --encoding": "",
    "--encoding names another": "`thyma import --encoding` names another",
}
_FIELD_LABELS = {each: each.capitalize() for each in CHOOSABLE} | {
    "id": "ID",
    "user_id": "End user",
    "created_at": "Date",
    "updated_at": "Date of change",
    "expires_at": "Expiry",
    SKIP: "Not read",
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
    # Only the Import button sends it, so anything else previews.
    confirmed = forms.BooleanField(required=False)
    # The file that the choices of columns were made for.
    chosen_for = forms.CharField(required=False, strip=False)

    @property
    def column_choices(self) -> dict[str, str]:
        if self.cleaned_data["chosen_for"] != self.cleaned_data["file"].name:
            return {}
        return {
            name.removeprefix(_CHOICE): str(field)
            for name, field in self.data.items()
            if name.startswith(_CHOICE) and field
        }


def _for_this_page(message: str) -> str:
    for option, field in _ADVICE.items():
        message = message.replace(option, field)
    return message


def _as_shown(summary: Summary) -> Summary:
    problems = [replace(each, message=_for_this_page(each.message)) for each in summary.problems]
    return replace(summary, problems=problems, remarks=list(map(_for_this_page, summary.remarks)))


def _run(running: Importer, form: ImportForm) -> list[Column]:
    """Returns the file's columns, also after an error that a choice of columns may correct."""
    upload, reader = form.cleaned_data["file"], None
    with refusals_shown_on(form):
        try:
            reader = FileReader(
                upload.file,
                upload.name,
                dates=form.cleaned_data["dates"] or None,
                columns=form.column_choices,
                most_bytes=_MAX_UNPACKED_BYTES,
            )
            running.run(reader)
        except (BadFile, Invalid) as error:
            raise Invalid(_for_this_page(error.message)) from None
    return reader.columns if reader else []


@dataclass(frozen=True)
class ColumnRow:
    name: str
    example: str
    chosen: str
    # The label of the option that makes no choice.
    automatic: str


def _column_rows(columns: list[Column], choices: dict[str, str]) -> list[ColumnRow]:
    """A choice that was refused keeps its row, so that it can be corrected."""
    names = {each.name for each in columns}
    refused = [Column(name, None, "") for name in choices if name not in names]
    rows = []
    for column in [*columns, *refused]:
        chosen = choices.get(column.name, "")
        automatic = (
            "By its name" if chosen else f"{_FIELD_LABELS[column.field or SKIP]} (by its name)"
        )
        rows.append(ColumnRow(column.name, column.example, chosen, automatic))
    return rows


@project_page
def import_and_export(request: HttpRequest, actor: Actor) -> HttpResponse:
    def send(body: Json) -> Json:
        return asdict(import_records(actor, **body))

    form = ImportForm(posted(request), request.FILES if request.method == "POST" else None)
    summary, columns = None, []
    if form.is_bound:
        require_allowed(actor, Action.IMPORT)
        if int(request.headers.get("Content-Length") or 0) > REQUEST_BYTES:
            form.errors["file"] = form.error_class([_TOO_LARGE])
    if form.is_valid():
        values = form.cleaned_data
        running = Importer(send, agent=values["agent"] or None, dry_run=not values["confirmed"])
        columns = _column_rows(_run(running, form), form.column_choices)
        summary = _as_shown(running.summary) if running.summary.change or not form.errors else None
    return render_page(
        request,
        actor,
        "memories/transfer.html",
        status=status_of(form),
        form=form,
        summary=summary,
        planned=[SimpleNamespace(**each) for each in summary.memories] if summary else [],
        columns=columns,
        field_labels=_FIELD_LABELS,
        usual_names={_FIELD_LABELS[field]: names for field, names in USUAL_NAMES.items()},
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
