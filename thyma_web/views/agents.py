"""An agent's sessions and settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from agents import writes
from agents.access import access_agent, find_agent
from agents.sessions import access_session, sessions_of
from memories import activity
from memories.impact import timeline
from memories.models.serving import LOG_RETENTION
from projects.access import Actor
from thyma_web.views.base import (
    managing_page,
    page_of,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)
from thyma_web.views.forms import NameForm, posted
from thyma_web.workflows.renaming import rename_agent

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


@require_safe
@managing_page
def session(request: HttpRequest, actor: Actor, agent: str, session_id: str) -> HttpResponse:
    shown = access_session(actor, session_id)
    if shown.agent != find_agent(actor, agent):
        return redirect(project_url(actor, "agent_session", shown.agent, shown))
    page = page_of(request, timeline.moment_keys(actor, shown))
    return render_page(
        request,
        actor,
        "agents/session.html",
        agent=shown.agent,
        session=shown,
        page=page,
        moments=timeline.load_moments(actor, shown, list(page)),
        lessons=activity.lessons_of(actor, [shown], _LESSONS_SHOWN)[0],
        most_counted=activity.MAX_LESSONS_COUNTED,
        log_days=LOG_RETENTION.days,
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
            renamed = rename_agent(actor, agent, form.cleaned_data["name"])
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
