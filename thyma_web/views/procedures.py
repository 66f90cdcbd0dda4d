"""Procedures and their runs."""

from collections.abc import Iterator

from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from memories.experience import procedures
from memories.models import ProcedureRun
from projects.access import Actor
from thyma.shared.text.display import counted
from thyma_web.views.alert import Alert
from thyma_web.views.base import page_of, project_page, project_url, render_page, success_response

RUNS_PER_ROW = 12


@require_safe
@project_page
def procedure_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    latest = ProcedureRun.objects.order_by("-finished_at", "-id")[:RUNS_PER_ROW]
    listed = procedures.procedures_of(actor).prefetch_related(Prefetch("runs", latest, "latest"))
    return render_page(request, actor, "experience/procedures.html", page=page_of(request, listed))


@require_safe
@project_page
def procedure_page(request: HttpRequest, actor: Actor, procedure_id: str) -> HttpResponse:
    procedure = procedures.access_procedure(actor, procedure_id)
    runs = page_of(
        request, procedure.runs.select_related("agent", "user").order_by("-finished_at", "-id")
    )
    return render_page(request, actor, "experience/procedure.html", procedure=procedure, page=runs)


@require_POST
@project_page
def set_enabled(
    request: HttpRequest, actor: Actor, procedure_id: str, enabled: bool
) -> HttpResponse:
    procedures.set_enabled(actor, procedure_id, enabled=enabled)
    return success_response(
        request, "Enabled, with a fresh count of runs." if enabled else "Disabled."
    )


def alerts(actor: Actor) -> Iterator[Alert]:
    if count := procedures.procedures_of(actor).filter(disabled_itself=True).count():
        text = f"{counted(count, 'procedure')} failed too often, and can no longer be replayed."
        yield Alert(text, project_url(actor, "procedures"), "See procedures")
