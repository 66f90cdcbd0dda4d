"""Settings: members and invitations."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from projects import authentication, members
from projects.access import Actor
from projects.errors import Invalid
from projects.models import Role
from thyma_web.views.base import (
    project_page,
    refusals_shown_on,
    render_page,
    server_address,
    status_of,
    success_response,
)
from thyma_web.views.forms import posted


class InviteForm(forms.Form):
    note = forms.CharField(
        required=False,
        label="Who it is for",
        widget=forms.TextInput({"placeholder": "Optional, to tell invitations apart"}),
    )
    role = forms.ChoiceField(choices=Role, initial=Role.MEMBER)


def _render(request: HttpRequest, actor: Actor, form: InviteForm, **context: Any) -> HttpResponse:
    return render_page(
        request,
        actor,
        "projects/members.html",
        status=status_of(form),
        form=form,
        members=members.members_of(actor),
        invitations=members.open_invitations(actor) if actor.is_owner else [],
        roles=Role.choices,
        **context,
    )


def _link(request: HttpRequest, page: str, issued: authentication.IssuedLink) -> str:
    return server_address(request) + reverse(page, args=[issued.secret])


@project_page
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = InviteForm(posted(request))
    if form.is_bound:
        actor.require_owner("invite people")
    if form.is_valid():
        with refusals_shown_on(form):
            issued = members.invite(
                actor, Role(form.cleaned_data["role"]), form.cleaned_data["note"]
            )
            advice = (
                "Send this link to the person you invite. It works once, within 7 days, "
                "and shows them how to connect their machine."
            )
            link = _link(request, "invitation", issued)
            row_id = f"invitation-{members.find_invitation(issued.secret).pk}"
            return _render(request, actor, InviteForm(), link=link, advice=advice, row_id=row_id)
    return _render(request, actor, form)


@require_POST
@project_page
def withdraw(request: HttpRequest, actor: Actor, invitation: int) -> HttpResponse:
    members.withdraw_invitation(actor, invitation)
    return success_response(request, "The invitation is withdrawn.")


@require_POST
@project_page
def set_role(request: HttpRequest, actor: Actor, username: str) -> HttpResponse:
    role = request.POST.get("role", "")
    if role not in Role.values:
        raise Invalid(f"Choose a role: {', '.join(Role.values)}.")
    actor.require_owner("change roles")
    member = members.find_member(actor, username)
    if member.role == role:
        return success_response(request, f"{member.user} already has the role {role}.")
    if member.user == actor.user and "confirmed" not in request.POST:
        members.require_another_owner(member)
        return _render(request, actor, InviteForm(), own_new_role=role)
    members.set_role(actor, username, Role(role))
    return success_response(request, f"{member.user} now has the role {role}.")


@require_POST
@project_page
def remove(request: HttpRequest, actor: Actor, username: str) -> HttpResponse:
    members.remove_member(actor, username)
    if authentication.users_named(username).contains(actor.user):
        return success_response(request, f"You have left {actor.project}.", to="/")
    return success_response(
        request, f"{username} is removed, and their tokens no longer reach this project."
    )


@require_POST
@project_page
def reset_password(request: HttpRequest, actor: Actor, username: str) -> HttpResponse:
    link = _link(request, "password_link", authentication.create_password_link(actor, username))
    advice = f"{username} can choose a password at this link. It works once, within 24 hours."
    return _render(request, actor, InviteForm(), link=link, advice=advice)
