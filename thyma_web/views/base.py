"""Helpers for all views: access decorators, the page frame, and responses to actions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.db import Error
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, reswap, trigger_client_event

from agents.access import active_agents
from agents.models import Agent
from inbox.reading import unread_by_person
from memories.access import access_project_of
from memories.end_users import has_end_users
from memories.journal import require_allowed
from memories.models import Action
from projects.access import (
    Actor,
    Caller,
    access_project_or_personal,
    across_end_users,
    projects_of,
)
from projects.authentication import may_keep_browser_signed_in
from projects.errors import Refusal
from projects.idempotency import submitted_once
from projects.models import Project, User
from projects.plans.entitlements import PlanStatus, plan_status_of
from projects.validation import check_storable
from thyma_web.database_errors import explain_database_error
from thyma_web.middleware.thread_limits import claim_thread
from thyma_web.views.errors import is_htmx, refusal_response, show_error
from thyma_web.workflows.tidying import agents_with_full_files

View = Callable[..., HttpResponseBase]

PAGE_SIZE = 30
MAX_AGENTS_IN_MENU = 12
# htmx swaps in a reply of this status, so that a form can show its errors.
FORM_INVALID = 422
# In the session: the primary key of the token whose link signed this browser in.
LINK_TOKEN = "link_token"
# A random field that repeats.js adds to each form. It stays the same when a request is retried.
_REQUEST_KEY = "request_key"


def sign_out_if_token_revoked(request: HttpRequest) -> None:
    token_id = request.session.get(LINK_TOKEN)
    if token_id and not may_keep_browser_signed_in(token_id):
        auth.logout(request)


def _respond_once(
    request: HttpRequest, respond: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """If this form succeeded before and its reply was lost, say so and do not repeat it."""
    # An upload may be another file under the same key, and an import skips what it already has.
    if _REQUEST_KEY not in request.POST or request.FILES or not isinstance(request.user, User):
        return respond()
    fields = [each for each in request.POST.lists() if each[0] != "csrfmiddlewaretoken"]
    with submitted_once(request.user, repr([request.path, fields])) as submission:
        if submission.receipt is not None:
            to = same_site_url(request, submission.receipt["to"])
            message = "That had already gone through, so it was not done again."
            return success_response(request, message, to=to)
        response = respond()
        submission.receipt = getattr(response, "receipt", None)
        return response


def mark_succeeded(response: HttpResponse, to: str | None) -> HttpResponse:
    """A retry of the request will only be sent `to` this page, or refresh its own."""
    # Without the query, which may hold a search.
    vars(response)["receipt"] = {"to": to and urlsplit(to).path}
    return response


def public_page(view: View) -> View:
    @wraps(view)
    def page(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            check_storable(unquote(request.get_full_path()), "The address")
            for name, values in request.POST.lists():
                check_storable(name + "".join(values), "The form")
            sign_out_if_token_revoked(request)
            response = _respond_once(request, partial(view, request, **arguments))
        except Refusal as refusal:
            response = refusal_response(request, refusal)
        except Error as error:
            if not (explained := explain_database_error(request, error)):
                raise
            response = refusal_response(request, explained)
        add_never_cache_headers(response)
        return response

    return page


def account_page(view: View) -> View:
    """The view gets the signed-in `Caller` after the request."""

    @public_page
    @wraps(view)
    def page(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if request.user.is_authenticated:
            return view(request, Caller(user=request.user), **arguments)
        if is_htmx(request):
            # No redirect: it would throw away whatever has been typed on the page.
            return show_error(request, 401, "You are signed out, so that was not done.")
        is_read = request.method in ("GET", "HEAD")
        if not is_read:
            messages.error(request, "You were signed out, so that was not done.")
        return redirect_to_login(request.get_full_path() if is_read else referrer_url(request))

    return page


def project_page(view: View) -> View:
    """The view gets an `Actor`, for the URL's `project` or else for its `memory_id`."""

    @account_page
    @wraps(view)
    def page(request: HttpRequest, caller: Caller, **arguments: Any) -> HttpResponseBase:
        if "project" in arguments:
            actor = access_project_or_personal(caller, arguments.pop("project"))
        else:
            actor = across_end_users(access_project_of(caller, arguments["memory_id"]))
        claim_thread(request, actor.project.pk)
        if request.session.get("project") != actor.project.public_id:
            request.session["project"] = actor.project.public_id
        return view(request, actor, **arguments)

    return page


def managing_page(view: View) -> View:
    """A `project_page` that reaches every end user's memories, as a memory's own pages do."""

    @project_page
    @wraps(view)
    def page(request: HttpRequest, actor: Actor, **arguments: Any) -> HttpResponseBase:
        return view(request, across_end_users(actor), **arguments)

    return page


@dataclass(frozen=True)
class Frame:
    """Data for the layout around a project's pages. Each part is queried only if it is used."""

    actor: Actor
    address: str

    @cached_property
    def projects(self) -> list[Project]:
        return projects_of(self.actor)

    @cached_property
    def agents(self) -> list[Agent]:
        return active_agents(self.actor)

    @property
    def menu_agents(self) -> list[Agent]:
        return self.agents[:MAX_AGENTS_IN_MENU]

    @cached_property
    def plan_status(self) -> PlanStatus:
        return plan_status_of(self.actor.project)

    @cached_property
    def has_end_users(self) -> bool:
        return has_end_users(self.actor.project)

    @cached_property
    def unread(self) -> int:
        return unread_by_person(self.actor)

    @cached_property
    def agents_with_full_files(self) -> list[Agent]:
        return agents_with_full_files(self.actor)

    @cached_property
    def locked(self) -> str:
        """Why memories cannot be created or edited here, if they cannot."""
        try:
            require_allowed(self.actor, Action.WRITE)
        except Refusal as refusal:
            return refusal.page_message
        return ""


def render_page(
    request: HttpRequest, actor: Actor, template: str, *, status: int = 200, **context: Any
) -> HttpResponse:
    shared = {
        "actor": actor,
        "project": actor.project,
        "frame": Frame(actor, server_address(request)),
    }
    return render(request, template, shared | context, status=status)


def project_url(actor: Actor, name: str, *arguments: object) -> str:
    return reverse(name, args=[actor.project.public_id, *arguments])


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def same_site_url(request: HttpRequest, url: str | None) -> str | None:
    """The URL, if it stays on this server."""
    return url if url_has_allowed_host_and_scheme(url, {request.get_host()}) else None


def referrer_url(request: HttpRequest) -> str:
    parts = urlsplit(same_site_url(request, request.headers.get("Referer")) or "/")
    return same_site_url(request, parts._replace(scheme="", netloc="").geturl()) or "/"


def full_page_redirect(request: HttpRequest, url: str) -> HttpResponse:
    """Load a whole page, where htmx would swap a plain redirect's page into this one."""
    return HttpResponseClientRedirect(url) if is_htmx(request) else redirect(url)


def success_response(
    request: HttpRequest, message: str, *, undo: str | None = None, to: str | None = None
) -> HttpResponse:
    """Show a success toast, then go `to` a page or refresh this one. `undo` is a change's ID."""
    undo_url = undo and reverse("undo", args=[request.session["project"], undo])
    messages.success(request, message, extra_tags=undo_url or "")
    if to or not is_htmx(request):
        return mark_succeeded(full_page_redirect(request, to or referrer_url(request)), to)
    toasts = render_to_string("layout/toasts_added.html", request=request)
    response = trigger_client_event(reswap(HttpResponse(toasts), "none"), "thyma:changed")
    return mark_succeeded(response, None)


@contextmanager
def refusals_shown_on(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Turn a `Refusal` in the block into a form error, so that the user's input is kept."""
    try:
        yield
    except Refusal as refusal:
        form.add_error(field, refusal.page_message)


def status_of(form: BaseForm) -> int:
    return FORM_INVALID if form.errors else 200


def server_address(request: HttpRequest) -> str:
    """The server's URL for links that are given to others, who cannot use a tunnel's address."""
    is_local_only = urlsplit(settings.PUBLIC_URL).hostname in ("127.0.0.1", "localhost", "::1")
    return request.build_absolute_uri("/").rstrip("/") if is_local_only else settings.PUBLIC_URL
