"""API tokens: issued once, stored hashed, and never wider than whoever issued them."""

import hashlib
import secrets
import string
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from projects.access import Actor, Caller, memberships_of
from projects.audit import record_event
from projects.errors import Forbidden, NotFound, Unauthenticated
from projects.intake import Redactor, quoted
from projects.models import Project, Role, Token
from thyma.text import ids

SECRET_PREFIX = "thyma_"
SECRET_LENGTH = 40
NAME_LENGTH = 100
# Recording every use would turn each read into a write.
LAST_USE_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class IssuedToken:
    token: Token
    secret: str


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def authenticate(secret: str) -> Token:
    tokens = Token.objects.select_related("user").filter(user__is_active=True)
    token = tokens.filter(secret_hash=hash_secret(secret)).first()
    advice = "Get a new one, then run `thyma login URL`."
    now = timezone.now()
    if token is None:
        raise Unauthenticated(f"This server does not know that token. {advice}")
    if token.revoked_at:
        raise Unauthenticated(f"That token was revoked. {advice}", code="token_revoked")
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated(f"That token has expired. {advice}", code="token_expired")
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@transaction.atomic
def create_token(
    caller: Caller,
    *,
    name: str = "",
    project: Project | None = None,
    agent_id: int | None = None,
    read_only: bool = False,
    lifetime: timedelta | None = None,
    personal: bool = False,
) -> IssuedToken:
    """The caller must have reached `project` and the agent through the access functions.

    A narrowed token is for a tool, unless `personal` says that it is the caller's own.
    """
    alphabet = string.ascii_letters + string.digits
    secret = SECRET_PREFIX + "".join(secrets.choice(alphabet) for _ in range(SECRET_LENGTH))
    token = Token(
        secret_hash=hash_secret(secret),
        name=Redactor().clean_line(name, "name", NAME_LENGTH),
        user=caller.user,
        project=project,
        agent_id=agent_id,
        read_only=read_only,
        personal=caller.is_person and (personal or not (project or agent_id or read_only)),
        parent=caller.token,
        expires_at=timezone.now() + lifetime if lifetime is not None else None,
    )
    if caller.token:
        _keep_within(token, caller.token)
    token.save()
    record_event(caller, project, "token.create", token.public_id)
    return IssuedToken(token, secret)


def _keep_within(token: Token, parent: Token) -> None:
    if parent.read_only:
        raise Forbidden("A read-only token cannot create tokens.", code="read_only")
    if parent.project_id not in (None, token.project_id):
        raise Forbidden("This token is for one project. Name that project for the new one too.")
    if parent.agent_id not in (None, token.agent_id):
        raise Forbidden("This token is for one agent. Name that agent for the new one too.")
    if parent.expires_at:
        token.expires_at = min(parent.expires_at, token.expires_at or parent.expires_at)


def visible_tokens(caller: Caller) -> QuerySet[Token]:
    """A person sees their own, and an owner those bound to the project; a tool, those it made."""
    tokens = Token.objects.select_related("user", "project", "agent").order_by("-id")
    if caller.token and not caller.is_person:
        return tokens.filter(Q(pk=caller.token.pk) | Q(parent=caller.token))
    if caller.bound_project_id is not None:
        tokens = tokens.filter(project=caller.bound_project_id)
    owned = memberships_of(caller).filter(role=Role.OWNER).values("project")
    return tokens.filter(Q(user=caller.user) | Q(project__in=owned))


def tokens_reaching(actor: Actor) -> QuerySet[Token]:
    return visible_tokens(actor).filter(Q(project=actor.project) | Q(project=None))


@transaction.atomic
def revoke_token(caller: Caller, token_id: str) -> list[str]:
    """Revoke a token and all that were made with it, so that a leak ends there."""
    caller.require_write()
    token = visible_tokens(caller).filter(public_id=ids.normalise_id(ids.TOKEN, token_id)).first()
    if token is None:
        raise NotFound(
            f"No token {quoted(token_id)}.", advice="Run `thyma token list` for their IDs."
        )
    revoked: list[str] = []
    generation = [token]
    while generation:
        for member in generation:
            if member.revoked_at is None:
                member.revoked_at = timezone.now()
                member.save(update_fields=["revoked_at"])
                record_event(caller, member.project, "token.revoke", member.public_id)
                revoked.append(member.public_id)
        generation = list(Token.objects.filter(parent__in=generation))
    return revoked
