"""The first owner, project and token of a new server."""

from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction

from projects.access import Caller, is_revoked_in_a_project, memberships_of
from projects.errors import Unauthenticated
from projects.locks import lock_until_commit
from projects.models import Project, User
from projects.tokens import authenticate, create_token
from projects.writes import create_project

FIRST_PROJECT = "default"


@dataclass(frozen=True)
class LocalAccess:
    user: User
    project: Project
    secret: str


@transaction.atomic
def set_up_local_access(username: str, known_secret: str | None) -> LocalAccess:
    """Create any missing admin, project and token. Only for callers with direct database access."""
    lock_until_commit("first run")
    user, secret = None, known_secret
    with suppress(Unauthenticated):
        token = authenticate(secret) if secret else None
        user = token.user if token and not is_revoked_in_a_project(token) else None
    if user is None or secret is None:
        admins = User.objects.filter(is_superuser=True, is_active=True).order_by("id")
        user = admins.first() or _create_admin(username)
        secret = create_token(Caller(user=user), name="Local CLI").secret

    caller = Caller(user=user)
    membership = memberships_of(caller).order_by("project").first()
    project = membership.project if membership else create_project(caller, FIRST_PROJECT)
    return LocalAccess(user, project, secret)


def _create_admin(username: str) -> User:
    while User.objects.filter(username__iexact=username).exists():
        username += "_"
    # No password is set, so there is no default one to guess.
    return User.objects.create_superuser(username)
