"""Settings: tokens."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from agents.access import access_agent
from projects import tokens
from projects.access import Actor, Caller
from projects.authentication import may_keep_browser_signed_in
from projects.errors import Conflict
from thyma.shared.text.display import counted
from thyma_web.views.base import (
    LINK_TOKEN,
    page_of,
    project_page,
    refusals_shown_on,
    render_page,
    server_address,
    status_of,
    success_response,
)
from thyma_web.views.forms import posted
from thyma_web.views.token_snippets import Snippets, snippets_for

# No agent's name starts with a slash.
_PROJECT, _EVERYTHING = "/project", "/everything"


class TokenForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"placeholder": "What it is for"}))
    scope = forms.ChoiceField()
    days = forms.TypedChoiceField(
        label="Expires",
        choices={7: "In 7 days", 30: "In 30 days", 90: "In 90 days", 365: "In a year", 0: "Never"},
        coerce=int,
        initial=90,
    )
    read_only = forms.BooleanField(required=False, label="Read-only")
    end_user = forms.CharField(
        required=False,
        empty_value=None,
        label="Only for the end user",
        widget=forms.TextInput({"placeholder": "A user_id, if any"}),
    )
    may_erase = forms.BooleanField(required=False, label="May erase end users")


def _form(request: HttpRequest | None, actor: Actor) -> TokenForm:
    names = actor.project.agents.filter(archived_at=None).order_by("key").values_list("name")
    scopes = {_PROJECT: "This project", _EVERYTHING: "All that I can do, in all my projects"}
    form = TokenForm(posted(request) if request else None)
    form.fields["scope"] = forms.ChoiceField(
        choices=scopes | {name: f"Only as {name}" for (name,) in names}
    )
    return form


def _issue(actor: Actor, name: str, scope: str, days: int, **limits: Any) -> tokens.IssuedToken:
    return tokens.create_token(
        Caller(user=actor.user),
        name=name,
        project=None if scope == _EVERYTHING else actor.project,
        agent_id=None if scope in (_PROJECT, _EVERYTHING) else access_agent(actor, scope).pk,
        lifetime=timedelta(days=days) if days else None,
        **limits,
    )


def _snippets(request: HttpRequest, actor: Actor, issued: tokens.IssuedToken | None) -> Snippets:
    bound = issued.token.agent if issued else None
    agent = bound or actor.project.agents.filter(archived_at=None).order_by("key").first()
    name, secret = agent.name if agent else "my-agent", issued.secret if issued else None
    return snippets_for(server_address(request), actor.project, name, secret)


@project_page
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, issued = _form(request, actor), None
    if form.is_valid():
        with refusals_shown_on(form):
            issued = _issue(actor, **form.cleaned_data)
            form = _form(None, actor)
    listed = tokens.tokens_reaching(actor).order_by(F("revoked_at").desc(nulls_first=True), "-id")
    return render_page(
        request,
        actor,
        "projects/tokens.html",
        status=status_of(form),
        form=form,
        issued=issued,
        snippets=_snippets(request, actor, issued),
        page=page_of(request, listed),
        now=timezone.now(),
    )


@require_POST
@project_page
def revoke(request: HttpRequest, actor: Actor, token_id: str) -> HttpResponse:
    # As the person, not in their role: a viewer may revoke their own tokens too.
    revoked = tokens.revoke_token(Caller(user=actor.user), token_id, project=actor.project)
    if not revoked:
        raise Conflict("That token was already revoked.")
    message = f"Revoked {counted(len(revoked), 'token')}."
    link_token = request.session.get(LINK_TOKEN)
    if link_token and not may_keep_browser_signed_in(link_token):
        # Signing out would protect nothing, since this browser can create a token of its own.
        del request.session[LINK_TOKEN]
        message += " This browser stays signed in."
        if not actor.user.has_usable_password():
            message += " You have no password to sign in with later, so choose one now."
            return success_response(request, message, to=reverse("password"))
    return success_response(request, message)
