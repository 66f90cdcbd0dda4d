"""An agent's sessions and settings."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST, require_safe

from agents import writes
from agents.access import access_agent
from agents.sessions import sessions_of
from memories import activity
from projects.access import Actor
from thyma_web.views.base import (
    page_of,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import NameForm, posted

_SESSIONS_PER_PAGE = 10
_LESSONS_SHOWN = 5


@require_safe
@project_page
def sessions(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    owner = access_agent(actor, agent)
    page = page_of(request, sessions_of(actor, owner), _SESSIONS_PER_PAGE)
    return render_page(
        request,
        actor,
        "agents/sessions.html",
        agent=owner,
        page=page,
        sessions=activity.lessons_of(actor, list(page), _LESSONS_SHOWN),
        most_counted=activity.MAX_LESSONS_COUNTED,
    )


@project_page
def add_agent(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require_write()
    form = NameForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form, "name"):
            agent = writes.ensure_agent(actor, form.cleaned_data["name"])
            return success_response(
                request, f"{agent} is ready.", to=project_url(actor, "agent", agent.name)
            )
    return render_page(request, actor, "agents/new.html", status=status_of(form), form=form)


@project_page
def agent_settings(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    actor.require_write()
    owner = access_agent(actor, agent)
    form = NameForm(posted(request), initial={"name": owner.name})
    if form.is_valid():
        with refusals_shown_on(form, "name"):
            renamed = writes.rename_agent(actor, agent, form.cleaned_data["name"])
            page = project_url(actor, "agent_settings", renamed.name)
            return success_response(request, f"Renamed to {renamed}.", to=page)
    return render_page(
        request, actor, "agents/settings.html", status=status_of(form), agent=owner, form=form
    )


@require_POST
@project_page
def archive(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    changed = writes.archive_agent(actor, agent, archived="on" in request.POST)
    return success_response(
        request, f"{changed} is {'archived' if changed.archived_at else 'no longer archived'}."
    )


@require_POST
@project_page
def coordinate(request: HttpRequest, actor: Actor, agent: str) -> HttpResponse:
    changed = writes.set_coordinator(actor, agent, coordinator="on" in request.POST)
    state = "now" if changed.is_coordinator else "no longer"
    return success_response(request, f"{changed} is {state} the coordinator.")
