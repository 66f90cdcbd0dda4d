"""Bearer token authentication, and the caller or actor of an API request."""

from datetime import timedelta
from typing import Annotated, cast
from urllib.parse import unquote

from django.http import HttpRequest
from ninja import Path
from ninja.security import HttpBearer
from pydantic import Field

from agents.access import acting_agent
from memories.experience import guard
from memories.scopes import locate
from projects.access import (
    Actor,
    Caller,
    access_project_or_personal,
    across_end_users,
    for_end_user,
)
from projects.errors import Forbidden, Unauthenticated
from projects.throttle import client_address, count_attempt
from projects.tokens import authenticate
from projects.validation import check_storable
from thyma.shared.text.session_keys import session_key
from thyma_web.middleware.thread_limits import claim_thread

FAILURES_PER_MINUTE = 20

ProjectRef = Path[Annotated[str, Field(description="The project's name or ID, or `@me`")]]


class TokenAuth(HttpBearer):
    def __call__(self, request: HttpRequest) -> Caller:
        if caller := super().__call__(request):
            return cast(Caller, caller)
        raise Unauthenticated(
            "Send a token as `Authorization: Bearer TOKEN`. `thyma token create` makes one.",
            code="missing_token",
        )

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        try:
            found = authenticate(token.strip())
        except Unauthenticated:
            # Throttle only failures: one agent's stale token must not lock out its whole machine.
            count_attempt(
                f"token:{client_address(request)}",
                limit=FAILURES_PER_MINUTE,
                window=timedelta(minutes=1),
                what="requests with a bad token",
            )
            raise
        check_storable(unquote(request.get_full_path()), "The URL")
        session = request.headers.get("Thyma-Session", "")
        return Caller(
            user=found.user,
            token=found,
            agent_name=unquote(request.headers.get("Thyma-Agent", "")),
            # Hashed, so that any text of any length will do.
            session_key=session and session_key(session),
        )


def caller_of(request: HttpRequest) -> Caller:
    return cast(Caller, request.auth)  # type: ignore[attr-defined]  # ninja sets it


def actor_of(request: HttpRequest, project: str) -> Actor:
    """The actor of a route that takes no `user_id`, and so is closed to an end user's token."""
    actor = end_user_actor(request, project, None)
    if actor.end_user:
        raise Forbidden(
            "This token is for one end user, so it can use only that end user's memories.",
            code="wrong_end_user",
        )
    return actor


def managing_actor(request: HttpRequest, project: str, user_id: str | None) -> Actor:
    """The actor of a route that names a memory. A person need not say whose it is."""
    actor = end_user_actor(request, project, user_id)
    return across_end_users(actor) if actor.is_person else actor


def memory_actor(
    request: HttpRequest, project: str, user_id: str | None, memory_id: str
) -> tuple[Actor, str]:
    """`managing_actor` in the scope that holds the memory, and the memory's present ID."""
    return locate(managing_actor(request, project, user_id), memory_id)


def end_user_actor(request: HttpRequest, project: str, user_id: str | None) -> Actor:
    actor = access_project_or_personal(caller_of(request), project)
    # A queued request runs again, so skip routes that have just created the project.
    if request.resolver_match and "project" in request.resolver_match.kwargs:
        claim_thread(request, actor.project.pk)
    return for_end_user(actor, user_id)


def author_name(actor: Actor, typed: str | None) -> str:
    """The agent to attribute a write to, when the request may leave it out."""
    agent = None if typed else acting_agent(actor)
    return typed or (agent.name if agent else actor.agent_name or guard.TEAM_AGENT)
