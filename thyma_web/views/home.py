"""The project's home page, the start page, and creating a project."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from memories import activity
from memories.end_users import has_end_users
from memories.writes.undo import undoable_changes
from projects.access import Actor, Caller, across_end_users, memberships_of
from projects.writes import create_project
from thyma_web.views import attention, changes, chart, files
from thyma_web.views.base import (
    account_page,
    project_page,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import TYPES, NameForm, posted

_CHART_DAYS = 30
_CHART_SERIES = [chart.Series(kind, f"kind-{kind}", kind.label) for kind in TYPES]
_RECENT_CHANGES = 8


@require_safe
@account_page
def start(request: HttpRequest, caller: Caller) -> HttpResponse:
    own = [each.project.public_id for each in memberships_of(caller).order_by("project")]
    if not own:
        return redirect("new_project")
    last = request.session.get("project")
    return redirect("home", last if last in own else own[0])


@account_page
def new_project(request: HttpRequest, caller: Caller) -> HttpResponse:
    form = NameForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form, "name"):
            project = create_project(caller, form.cleaned_data["name"])
            page = reverse("home", args=[project.public_id])
            return success_response(request, f"Created {project.name}.", to=page)
    context = {"form": form, "has_projects": memberships_of(caller).exists()}
    return render(request, "projects/new.html", context, status=status_of(form))


@require_safe
@project_page
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    if actor.project.is_personal:
        return redirect("search", actor.project.public_id)
    managing = across_end_users(actor)
    written = activity.count_written(actor, _CHART_DAYS)
    counts = written.by_agent
    totals = [(kind, sum(each[kind] for each in counts.values())) for kind in TYPES]
    agents = sorted(actor.project.agents.all(), key=lambda a: (bool(a.archived_at), a.key))
    file_health = files.worst_first(actor)
    return render_page(
        request,
        actor,
        "projects/home.html",
        totals=totals,
        is_empty=not (counts or has_end_users(actor.project)),
        agents=[(agent, [counts[agent.pk][kind] for kind in TYPES]) for agent in agents],
        chart=chart.stacked_bars(written.by_day, _CHART_SERIES),
        entries=changes.entries(managing, undoable_changes(managing)[:_RECENT_CHANGES]),
        files=files.home_page_context(file_health),
        alerts=[*files.alerts(actor, file_health), *attention.other_alerts(actor)],
    )
