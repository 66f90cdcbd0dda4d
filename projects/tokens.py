"""API tokens. They are stored hashed, and never have more access than their issuer."""

import hashlib
import secrets
import string
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from projects.access import Actor, Caller, memberships_of
from projects.audit import record_event
from projects.errors import Forbidden, Invalid, NotFound, Unauthenticated
from projects.models import AccountLink, DeletedProjectToken, Invitation, Project, Role, Token
from projects.prepared import Param, prepared
from projects.validation import Redactor, check_user_id, quoted
from thyma.shared.text import ids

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


@prepared
def _token_by_hash() -> QuerySet[Token]:
    tokens = Token.objects.select_related("user__personal_project").filter(user__is_active=True)
    return tokens.filter(secret_hash=Param("hash"))


def authenticate(secret: str) -> Token:
    token = _token_by_hash().first(hash=hash_secret(secret))
    advice = "Create a new one in the dashboard's Settings, or with `thyma token create`."
    now = timezone.now()
    if token is None:
        if DeletedProjectToken.objects.filter(pk=hash_secret(secret)).exists():
            raise Unauthenticated(
                "The project was deleted. Use a token for another one.", project_deleted=True
            )
        raise Unauthenticated(f"This server does not know that token. {advice}")
    if token.revoked_at:
        raise Unauthenticated(
            f"That token was revoked. {advice}",
            code="token_revoked",
            parent_revoked=bool(token.parent and token.parent.revoked_at),
        )
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated(f"That token has expired. {advice}", code="token_expired")
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def keep_hashes_of_working_tokens(project: Project) -> None:
    """Call before deleting the project, so that `authenticate` can say what became of them."""
    working = project.tokens.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())
    DeletedProjectToken.objects.bulk_create(
        DeletedProjectToken(token.secret_hash) for token in working
    )


@transaction.atomic
def create_token(
    caller: Caller,
    *,
    name: str = "",
    project: Project | None = None,
    agent_id: int | None = None,
    end_user: str | None = None,
    read_only: bool = False,
    may_erase: bool = False,
    lifetime: timedelta | None = None,
    personal: bool = False,
    with_personal: bool = False,
    readmitted_to: Project | None = None,
) -> IssuedToken:
    """Issue a token. The caller must already have checked access to `project` and the agent.

    A token limited to a project, to an agent or to reading is not personal unless `personal` is
    set. `readmitted_to` is a project whose invitation the caller has just accepted.
    """
    if end_user is not None:
        check_user_id(end_user)
    if (end_user or may_erase) and project is None:
        raise Invalid("An end user belongs to a project. Name the project too.")
    if with_personal and (agent_id or end_user):
        raise Invalid("A token for one agent or one end user cannot reach personal memories.")
    if project and project.is_personal:
        raise Invalid("A token cannot be limited to personal memories. Name a project.")
    alphabet = string.ascii_letters + string.digits
    secret = SECRET_PREFIX + "".join(secrets.choice(alphabet) for _ in range(SECRET_LENGTH))
    token = Token(
        secret_hash=hash_secret(secret),
        name=Redactor().clean_line(name, "name", NAME_LENGTH),
        user=caller.user,
        project=project,
        agent_id=agent_id,
        end_user=end_user or "",
        read_only=read_only,
        may_erase=may_erase,
        personal=caller.is_person and (personal or not (project or agent_id or read_only)),
        parent=caller.token,
        expires_at=timezone.now() + lifetime if lifetime is not None else None,
    )
    token.with_personal = with_personal or token.personal
    if caller.token:
        _restrict_to_parent(token, caller.token)
    if readmitted_to and readmitted_to.pk in token.excluded_project_ids:
        token.excluded_project_ids.remove(readmitted_to.pk)
    token.save()
    _record(caller, token, "token.create")
    return IssuedToken(token, secret)


def _projects_of(token: Token) -> list[Project]:
    if token.project:
        return [token.project]
    projects = Project.objects.filter(memberships__user=token.user_id)
    return list(projects.exclude(pk__in=token.excluded_project_ids))


def _record(caller: Caller, token: Token, action: str) -> None:
    """Write an audit event in each of the token's projects, so that it outlasts the membership."""
    projects: Sequence[Project | None] = _projects_of(token)
    for project in projects or [None]:
        record_event(caller, project, action, token.public_id)


def _restrict_to_parent(token: Token, parent: Token) -> None:
    if parent.read_only:
        raise Forbidden("A read-only token cannot create tokens.", code="read_only")
    if parent.project_id not in (None, token.project_id):
        raise Forbidden("This token is for one project. Name that project for the new one too.")
    if parent.agent_id not in (None, token.agent_id):
        raise Forbidden("This token is for one agent. Name that agent for the new one too.")
    if parent.end_user not in ("", token.end_user):
        raise Forbidden(
            "This token is for one user_id. Name that user_id for the new one too.",
            code="wrong_end_user",
        )
    if token.may_erase and not (parent.personal or parent.may_erase):
        raise Forbidden("This token may not erase, so it cannot create one that may.")
    if token.with_personal and not parent.with_personal:
        raise Forbidden("This token cannot reach personal memories, nor create one that can.")
    if parent.expires_at:
        token.expires_at = min(parent.expires_at, token.expires_at or parent.expires_at)
    token.excluded_project_ids = list(parent.excluded_project_ids)


def _owned_projects(caller: Caller) -> list[Project]:
    return [each.project for each in memberships_of(caller).filter(role=Role.OWNER)]


def _reaching(project: Project) -> Q:
    """Match tokens for this project, and its members' account-wide tokens."""
    member = project.memberships.filter(user=OuterRef("user"))
    was_a_member = Exists(member.filter(created_at__lte=OuterRef("revoked_at")))
    account_wide = Q(Exists(member), project=None) & (Q(revoked_at=None) | was_a_member)
    return Q(project=project) | (account_wide & ~Q(excluded_project_ids__contains=[project.pk]))


def visible_tokens(caller: Caller) -> QuerySet[Token]:
    """The tokens that the caller may list and revoke.

    A person sees their own, and an owner also all that can access the project. A narrowed token
    sees itself and the tokens that it created.
    """
    tokens = Token.objects.select_related("user", "project", "agent").order_by("-id")
    if caller.token and not caller.is_person:
        return tokens.filter(Q(pk=caller.token.pk) | Q(parent=caller.token))
    visible = Q(user=caller.user)
    if caller.bound_project_id is not None:
        visible &= Q(project=caller.bound_project_id)
    for project in _owned_projects(caller):
        visible |= _reaching(project) & ~Q(user=caller.user)
    return tokens.filter(visible)


def tokens_reaching(actor: Actor) -> QuerySet[Token]:
    return visible_tokens(actor).filter(_reaching(actor.project))


@transaction.atomic
def revoke_token(caller: Caller, token_id: str, *, project: Project | None = None) -> list[str]:
    """Revoke a token and all its descendants, so that a leaked token leaves no others behind.

    Another user's token is revoked only in the projects that the caller owns, or only in `project`.
    """
    caller.require_write()
    token = visible_tokens(caller).filter(public_id=ids.normalise_id(ids.TOKEN, token_id)).first()
    owned = [each for each in _owned_projects(caller) if project in (None, each)]
    if token is None:
        raise NotFound(
            f"No token {quoted(token_id)}.", advice="Run `thyma token list` for their IDs."
        )
    token_ids, generation = [], [token.pk]
    while generation:
        token_ids += generation
        generation = list(Token.objects.filter(parent__in=generation).values_list("pk", flat=True))
    projects = None if token.user_id == caller.user.pk else owned
    return revoke_tokens(caller, Token.objects.filter(pk__in=token_ids), projects)


def revoke_tokens(
    caller: Caller, tokens: QuerySet[Token], projects: Sequence[Project] | None
) -> list[str]:
    """Revoke tokens in `projects`, or everywhere if None. Returns the IDs of those that changed."""
    revoked = []
    for token in tokens.filter(revoked_at=None).select_for_update().order_by("id"):
        reached = _projects_of(token)
        lost = [each for each in reached if projects is None or each in projects]
        if projects is not None and not lost:
            continue
        # An admin's account-wide token also administers the server, so an owner cannot revoke it
        # fully.
        is_admin_token = token.project_id is None and token.user.is_superuser
        if projects is None or (lost == reached and not is_admin_token):
            token.revoked_at = timezone.now()
            _record(caller, token, "token.revoke")
        else:
            token.excluded_project_ids += [each.pk for each in lost]
            for each in lost:
                record_event(caller, each, "token.revoke", token.public_id)
        token.save(update_fields=["revoked_at", "excluded_project_ids"])
        # Unused links and invitations that the token created would give access again.
        AccountLink.objects.filter(token=token).delete()
        Invitation.objects.filter(token=token, project__in=lost).delete()
        revoked.append(token.public_id)
    return revoked
