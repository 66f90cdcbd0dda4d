"""Signing in and out, passwords, and accepting an invitation."""

import time
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from projects import authentication, members
from projects.access import Caller
from projects.errors import NotFound
from projects.models import LinkPurpose, User
from projects.throttle import client_address
from thyma_web.views.base import (
    LINK_TOKEN,
    account_page,
    public_page,
    refusals_shown_on,
    same_site_url,
    server_address,
    status_of,
    success_response,
)
from thyma_web.views.forms import posted

# For this long after signing in by link, the old password is not needed: the link proved a token.
_LINK_GRACE_SECONDS = 15 * 60
_CAME_BY_LINK = "came_by_link_at"


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(
        label=label, widget=widget, strip=False, max_length=1000, help_text=help_text
    )


def _username() -> forms.CharField:
    attributes = {"autocomplete": "username", "autocapitalize": "none", "autofocus": True}
    return forms.CharField(label="Name", max_length=150, widget=forms.TextInput(attributes))


class SignInForm(forms.Form):
    username = _username()
    password = _password("Password", "current-password")


class NewPasswordForm(forms.Form):
    field_order = ["username", "current"]
    password = _password("New password", "new-password", "At least 8 characters.")
    repeated = _password("The same again", "new-password")

    def __init__(self, data: Any, user: User | None = None) -> None:
        super().__init__(data)
        self.user = user

    def clean_password(self) -> str:
        user = self.user or User(username=self.cleaned_data.get("username", ""))
        validate_password(self.cleaned_data["password"], user)
        return str(self.cleaned_data["password"])

    def clean_repeated(self) -> None:
        if self.cleaned_data["repeated"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


class ChangePasswordForm(NewPasswordForm):
    current = _password("Current password", "current-password")


class SignUpForm(NewPasswordForm):
    username = _username()


def _next_url(request: HttpRequest) -> str:
    wanted = same_site_url(request, request.GET.get("next"))
    return wanted if wanted and wanted.startswith("/") else "/"


@public_page
def sign_in(request: HttpRequest) -> HttpResponse:
    form = SignInForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            user = authentication.check_password(
                **form.cleaned_data, address=client_address(request)
            )
            auth.login(request, user)
            request.session.pop(LINK_TOKEN, None)
            return redirect(_next_url(request))
    return render(request, "accounts/sign_in.html", {"form": form}, status=status_of(form))


@require_GET
@public_page
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = authentication.use_link(secret, LinkPurpose.SIGN_IN)
    except NotFound as error:
        if request.user.is_authenticated:
            return redirect(_next_url(request))
        messages.error(request, error.page_message)
        return redirect_to_login(_next_url(request))
    auth.login(request, link.user)
    request.session[_CAME_BY_LINK] = time.time()
    request.session[LINK_TOKEN] = link.token_id
    return redirect(_next_url(request))


@require_POST
@public_page
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign_in")


@account_page
def account(request: HttpRequest, caller: Caller) -> HttpResponse:
    user = caller.user
    came_by_link = time.time() - request.session.get(_CAME_BY_LINK, 0) < _LINK_GRACE_SECONDS
    asks_current = user.has_usable_password() and not came_by_link
    form = (ChangePasswordForm if asks_current else NewPasswordForm)(posted(request), user)
    if form.is_valid():
        with refusals_shown_on(form):
            if asks_current:
                current = form.cleaned_data["current"]
                authentication.check_password(user.username, current, client_address(request))
            authentication.set_password(user, form.cleaned_data["password"])
            auth.update_session_auth_hash(request, user)
            return success_response(
                request, "Your password is set. Other browsers are signed out.", to="/"
            )
    return render(request, "accounts/password.html", {"form": form}, status=status_of(form))


@public_page
def password_link(request: HttpRequest, secret: str) -> HttpResponse:
    holder = authentication.find_link(secret, LinkPurpose.PASSWORD).user
    form = NewPasswordForm(posted(request), holder)
    if form.is_valid():
        auth.login(request, authentication.reset_password(secret, form.cleaned_data["password"]))
        return success_response(request, "Your password is set.", to="/")
    return render(request, "accounts/password.html", {"form": form}, status=status_of(form))


@public_page
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    invited = members.find_invitation(secret)
    form = SignUpForm(posted(request))
    if isinstance(request.user, User):
        if request.method == "POST":
            project = members.join(request.user, secret)
            page = reverse("home", args=[project.public_id])
            return success_response(request, f"You have joined {project.name}.", to=page)
    elif form.is_valid():
        with refusals_shown_on(form, "username"):
            typed = form.cleaned_data
            user, project = members.sign_up(secret, typed["username"], typed["password"])
            auth.login(request, user)
            return redirect("home", project.public_id)
    context = {"form": form, "invitation": invited, "link": server_address(request) + request.path}
    return render(request, "accounts/invitation.html", context, status=status_of(form))
