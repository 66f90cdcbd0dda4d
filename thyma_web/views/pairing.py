"""Approving a machine's code, and Settings: machines."""

from dataclasses import dataclass

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from projects import pairing
from projects.access import Actor, Caller, actor_for, memberships_of
from projects.errors import Refusal
from projects.models import Pairing, Project
from thyma_web.views.base import (
    account_page,
    project_page,
    project_url,
    refusals_shown_on,
    render_page,
    status_of,
    success_response,
)

_CODE_INPUT = {
    "placeholder": "XXXX-XXXX",
    "autocomplete": "off",
    "autocapitalize": "characters",
    "spellcheck": "false",
}


class CodeForm(forms.Form):
    code = forms.CharField(label="The code that it shows", widget=forms.TextInput(_CODE_INPUT))


@dataclass(frozen=True)
class Choice:
    actor: Actor
    is_wanted: bool
    locked: str

    @property
    def project(self) -> Project:
        return self.actor.project


def _pairing_refusal(actor: Actor) -> str:
    try:
        pairing.require_may_pair(actor)
    except Refusal as refusal:
        return refusal.page_message
    return ""


def _choices(caller: Caller, pending: Pairing) -> list[Choice]:
    choices = []
    for membership in memberships_of(caller).prefetch_related("project__licences"):
        actor = actor_for(caller, membership)
        names = (actor.project.public_id, actor.project.name.lower())
        choices.append(
            Choice(actor, pending.wanted_project.lower() in names, _pairing_refusal(actor))
        )
    return sorted(choices, key=lambda each: (not each.is_wanted, each.locked, each.project.name))


@require_safe
@account_page
def pair(request: HttpRequest, caller: Caller) -> HttpResponse:
    form = CodeForm(request.GET if "code" in request.GET else None)
    form.fields["code"].widget.attrs["autofocus"] = True
    if form.is_valid():
        with refusals_shown_on(form, "code"):
            pending = pairing.find_pairing(caller, form.cleaned_data["code"])
            choices = _choices(caller, pending)
            projects = [each.project for each in choices]
            context = {"pairing": pending, "choices": choices, "projects": projects}
            return render(request, "projects/pair_confirm.html", context)
    return render(request, "projects/pair.html", {"form": form}, status=status_of(form))


@require_POST
@project_page
def approve(request: HttpRequest, actor: Actor) -> HttpResponse:
    pairing.require_may_pair(actor)
    pending = pairing.find_pairing(actor, request.POST.get("code", ""))
    pairing.approve_pairing(actor, pending)
    return success_response(
        request, f"Approved {pending.machine}.", to=project_url(actor, "machines")
    )


@require_POST
@account_page
def deny(request: HttpRequest, caller: Caller) -> HttpResponse:
    pending = pairing.find_pairing(caller, request.POST.get("code", ""))
    pairing.deny_pairing(caller, pending)
    return success_response(request, f"Denied {pending.machine}.", to=reverse("start"))


@require_safe
@project_page
def machines(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render_page(
        request,
        actor,
        "projects/machines.html",
        form=CodeForm(),
        # In this order, a machine that pairs between the two queries is listed twice, not missed.
        arriving=list(pairing.approved_by(actor)),
        machines=list(pairing.machines_of(actor)),
        locked=_pairing_refusal(actor),
    )
