"""Settings: the plan."""

from collections.abc import Iterator

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from projects.access import Actor
from projects.models import PlanRequest
from projects.plans import public_repositories, requests
from projects.plans.licences import open_request, repository_licence
from thyma.shared.text.display import counted
from thyma_web.views.alert import Alert
from thyma_web.views.base import (
    FORM_INVALID,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    success_response,
)

_ADDRESS_INPUT = {"placeholder": "https://github.com/OWNER/NAME", "spellcheck": "false"}


class RepositoryForm(forms.Form):
    url = forms.CharField(label="Repository", widget=forms.TextInput(_ADDRESS_INPUT))


class RequestForm(forms.Form):
    message = forms.CharField(
        required=False,
        max_length=requests.MESSAGE_LENGTH,
        widget=forms.TextInput({"placeholder": "What the project is for (optional)"}),
    )


def _render(request: HttpRequest, actor: Actor, status: int = 200, **shown: object) -> HttpResponse:
    context = {
        "repository_form": RepositoryForm(),
        "request_form": RequestForm(),
        "registered": repository_licence(actor.project),
        "asked": requests.latest_request(actor.project) if actor.is_owner else None,
        "forges": [forge.name for forge in settings.FORGES],
    }
    return render_page(request, actor, "projects/plan.html", status=status, **context | shown)


@require_safe
@project_page
def plan(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _render(request, actor)


@require_POST
@project_page
def register(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require_owner("register a repository")
    form = RepositoryForm(request.POST)
    if form.is_valid():
        with refusals_shown_on(form, "url"):
            url = form.cleaned_data["url"]
            if unchecked := public_repositories.register_repository(actor, url):
                return _render(request, actor, unchecked=unchecked)
            return success_response(
                request, f"{actor.project.name} is on Pro.", to=project_url(actor, "plan")
            )
    return _render(request, actor, FORM_INVALID, repository_form=form)


@require_POST
@project_page
def unregister(request: HttpRequest, actor: Actor) -> HttpResponse:
    was_registered = repository_licence(actor.project) is not None
    public_repositories.unregister_repository(actor)
    message = "Removed the repository." if was_registered else "It was already removed."
    return success_response(request, message)


@require_POST
@project_page
def request_pro(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require_owner("ask for Pro")
    form = RequestForm(request.POST)
    if form.is_valid():
        with refusals_shown_on(form, "message"):
            requests.request_pro(actor, form.cleaned_data["message"])
            return success_response(request, "Sent to the admins.", to=project_url(actor, "plan"))
    return _render(request, actor, FORM_INVALID, request_form=form)


@require_POST
@project_page
def withdraw(request: HttpRequest, actor: Actor) -> HttpResponse:
    was_open = open_request(actor.project) is not None
    requests.withdraw_request(actor)
    message = "Withdrew the request." if was_open else "It was already decided or withdrawn."
    return success_response(request, message)


def alerts(actor: Actor) -> Iterator[Alert]:
    """Tell admins about open requests for Pro. They get no other notification."""
    waiting = PlanRequest.objects.filter(state=PlanRequest.State.OPEN)
    if actor.user.is_superuser and (count := waiting.count()):
        text = f"As an admin, you have {counted(count, 'request')} for Pro to decide."
        yield Alert(text, reverse("admin:projects_planrequest_changelist"), "Decide")
