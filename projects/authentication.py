"""Signing in with a password or a single-use link."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth import authenticate
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from projects.access import Caller, is_revoked_in_a_project
from projects.audit import record_event
from projects.errors import Forbidden, NotFound, Unauthenticated
from projects.models import AccountLink, LinkPurpose, Token, User
from projects.throttle import count_attempt, reset_attempts
from projects.tokens import hash_secret
from projects.validation import quoted

LINK_LIFETIMES = {
    LinkPurpose.SIGN_IN: timedelta(minutes=15),
    # Longer, because an admin may have to send it to another person.
    LinkPurpose.PASSWORD: timedelta(hours=24),
}
ATTEMPT_WINDOW = timedelta(minutes=15)
# The tight limit is per account and address, so that a stranger cannot easily lock anybody out.
ATTEMPTS_PER_ACCOUNT_AND_ADDRESS = 10
ATTEMPTS_PER_ACCOUNT_OR_ADDRESS = 100


@dataclass(frozen=True)
class IssuedLink:
    secret: str
    expires_at: datetime


def new_link_secret() -> str:
    # Hexadecimal: a terminal leaves a final "-" or "_" out of a link.
    return secrets.token_hex(20)


def users_named(typed: str) -> QuerySet[User]:
    """Django stores a name in NFKC, so full-width letters are the same as plain ones."""
    return User.objects.filter(username__iexact=User.normalize_username(typed))


def check_password(username: str, password: str, address: str) -> User:
    # Hashed, because people type passwords into the name's field.
    account = hash_secret(User.normalize_username(username).casefold())
    pair = f"password:{account}:{address}"
    for key, limit in (
        (pair, ATTEMPTS_PER_ACCOUNT_AND_ADDRESS),
        (f"password:{address}", ATTEMPTS_PER_ACCOUNT_OR_ADDRESS),
        (f"password:{account}", ATTEMPTS_PER_ACCOUNT_OR_ADDRESS),
    ):
        count_attempt(key, limit=limit, window=ATTEMPT_WINDOW, what="attempts to sign in")
    known = users_named(username).first()
    user = authenticate(username=known.username if known else username, password=password)
    if user is None:
        raise Unauthenticated("That name and password do not match.")
    reset_attempts(pair)
    return user


def _issue(caller: Caller, user: User, purpose: LinkPurpose) -> IssuedLink:
    now = timezone.now()
    AccountLink.objects.filter(expires_at__lte=now).delete()
    issued = IssuedLink(new_link_secret(), now + LINK_LIFETIMES[purpose])
    AccountLink.objects.create(
        secret_hash=hash_secret(issued.secret),
        purpose=purpose,
        user=user,
        token=caller.token,
        expires_at=issued.expires_at,
    )
    return issued


def require_account_scope(caller: Caller, action: str) -> None:
    caller.require_person(action)
    if caller.bound_project_id is not None:
        raise Forbidden(f"A token for one project cannot {action}.")


def _require_every_project(caller: Caller, action: str) -> None:
    """A link gives access to all of its user's projects, so the token must have that access too."""
    require_account_scope(caller, action)
    if caller.token and is_revoked_in_a_project(caller.token):
        raise Forbidden(f"This token was ended in one of your projects, so it cannot {action}.")


def create_sign_in_link(caller: Caller) -> IssuedLink:
    _require_every_project(caller, "sign in to the dashboard")
    return _issue(caller, caller.user, LinkPurpose.SIGN_IN)


@transaction.atomic
def create_password_link(caller: Caller, username: str | None) -> IssuedLink:
    _require_every_project(caller, "reset a password")
    user: User | None = caller.user
    if username is not None and not users_named(username).contains(caller.user):
        # Owners cannot do this: the account may belong to projects that the owner cannot access.
        if not caller.user.is_superuser:
            raise Forbidden("Only an admin of this server can reset another person's password.")
        user = users_named(username).filter(is_active=True).first()
    if user is None:
        raise NotFound(f"This server has no account named {quoted(username or '')}.")
    AccountLink.objects.filter(user=user, purpose=LinkPurpose.PASSWORD).delete()
    record_event(caller, None, "password.link", user.username)
    return _issue(caller, user, LinkPurpose.PASSWORD)


def _usable(secret: str, purpose: LinkPurpose) -> QuerySet[AccountLink]:
    return AccountLink.objects.filter(
        secret_hash=hash_secret(secret),
        purpose=purpose,
        expires_at__gt=timezone.now(),
        user__is_active=True,
        token__revoked_at=None,
    )


def _link_expired(purpose: LinkPurpose) -> NotFound:
    is_password = purpose == LinkPurpose.PASSWORD
    command = "`thyma reset-password`, or ask an admin," if is_password else "`thyma dashboard`"
    return NotFound(
        "That link has been used or has expired.",
        on_page=f"Run {command} for a new one.",
        code="link_expired",
    )


def find_link(secret: str, purpose: LinkPurpose) -> AccountLink:
    if link := _usable(secret, purpose).select_related("user").first():
        return link
    raise _link_expired(purpose)


def use_link(secret: str, purpose: LinkPurpose) -> AccountLink:
    link = find_link(secret, purpose)
    # Of two requests at once, only one deletes the row.
    deleted, _ = _usable(secret, purpose).delete()
    if not deleted:
        raise _link_expired(purpose)
    return link


def may_keep_browser_signed_in(token_id: int) -> bool:
    """Whether a browser session that began with this token's sign-in link is still valid."""
    token = Token.objects.filter(pk=token_id, revoked_at=None).select_related("user").first()
    return token is not None and not is_revoked_in_a_project(token)


@transaction.atomic
def set_password(user: User, password: str) -> None:
    """Set a password. Other browser sessions and unused links stop working; tokens do not."""
    user.set_password(password)
    user.save(update_fields=["password"])
    AccountLink.objects.filter(user=user).delete()
    record_event(Caller(user=user), None, "password.set", user.username)


@transaction.atomic
def reset_password(secret: str, password: str) -> User:
    user = use_link(secret, LinkPurpose.PASSWORD).user
    set_password(user, password)
    return user
