"""Inviting people to a project, changing their roles and removing them."""

from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from projects.access import Actor, Caller
from projects.audit import record_event
from projects.authentication import IssuedLink, new_link_secret, require_account_scope, users_named
from projects.errors import Conflict, NotFound
from projects.locks import lock_until_commit
from projects.models import Invitation, Membership, Project, Role, User
from projects.tokens import IssuedToken, create_token, hash_secret, revoke_tokens
from projects.validation import Redactor, clean_name, quoted

INVITATION_LIFETIME = timedelta(days=7)
NOTE_LENGTH = 100


def members_of(actor: Actor) -> QuerySet[Membership]:
    return actor.project.memberships.select_related("user").order_by("id")


def find_member(actor: Actor, username: str) -> Membership:
    if membership := members_of(actor).filter(user__in=users_named(username)).first():
        return membership
    raise NotFound(f"{quoted(username)} is not a member of {actor.project.name}.")


def open_invitations(actor: Actor) -> QuerySet[Invitation]:
    actor.require_owner("manage invitations")
    invitations = actor.project.invitations.filter(expires_at__gt=timezone.now())
    return invitations.select_related("invited_by").order_by("id")


@transaction.atomic
def invite(actor: Actor, role: Role, note: str = "") -> IssuedLink:
    actor.require_owner("invite people")
    now = timezone.now()
    actor.project.invitations.filter(expires_at__lte=now).delete()
    issued = IssuedLink(new_link_secret(), now + INVITATION_LIFETIME)
    invitation = actor.project.invitations.create(
        secret_hash=hash_secret(issued.secret),
        role=role,
        note=Redactor().clean_line(note, "The note", NOTE_LENGTH),
        invited_by=actor.user,
        token=actor.token,
        expires_at=issued.expires_at,
    )
    record_event(actor, actor.project, "invitation.create", invitation.note, role=role)
    return issued


@transaction.atomic
def withdraw_invitation(actor: Actor, invitation_id: int) -> None:
    invitation = open_invitations(actor).filter(pk=invitation_id).first()
    if invitation is None:
        raise NotFound("That invitation was already used or withdrawn.")
    invitation.delete()
    record_event(actor, actor.project, "invitation.withdraw", invitation.note, role=invitation.role)


def find_invitation(secret: str, *, lock: bool = False) -> Invitation:
    invitations = Invitation.objects.filter(
        secret_hash=hash_secret(secret), expires_at__gt=timezone.now()
    )
    if invitation := (invitations.select_for_update() if lock else invitations).first():
        return invitation
    raise NotFound(
        "That invitation was used, withdrawn or has expired. Ask an owner for a new one.",
        code="link_expired",
    )


@transaction.atomic
def join(user: User, secret: str) -> Project:
    invitation = find_invitation(secret, lock=True)
    project, role = invitation.project, invitation.role
    _, joined = project.memberships.get_or_create(user=user, defaults={"role": role})
    # If an existing member opens the link, it stays valid for the person it was meant for.
    if joined:
        by = invitation.invited_by.username
        record_event(Caller(user=user), project, "member.join", role=role, invited_by=by)
        invitation.delete()
    return project


@transaction.atomic
def sign_up(secret: str, username: str, password: str | None) -> tuple[User, Project]:
    """Create an account from an invitation. An account without a password signs in by link."""
    find_invitation(secret, lock=True)
    username = clean_name(User.normalize_username(username), "user")
    try:
        user = User.objects.create_user(username, password=password)
    except IntegrityError:
        raise Conflict(f"The name {username} is taken.", code="name_taken") from None
    return user, join(user, secret)


@transaction.atomic
def sign_up_machine(secret: str, username: str, machine: str) -> tuple[Project, IssuedToken]:
    """Create an account from an invitation, and a token for the calling machine."""
    user, project = sign_up(secret, username, None)
    return project, create_token(Caller(user=user), name=machine)


@transaction.atomic
def join_from_machine(caller: Caller, secret: str, machine: str) -> tuple[Project, IssuedToken]:
    """Accept an invitation with an existing account, and issue a token for the calling machine."""
    require_account_scope(caller, "accept an invitation")
    project = find_invitation(secret, lock=True).project
    if project.memberships.filter(user=caller.user).exists():
        raise Conflict(
            f"{caller.user} is already a member of {project}. "
            "If that is not you, join with --name and a name of your own.",
            code="already_member",
        )
    join(caller.user, secret)
    return project, create_token(caller, name=machine, readmitted_to=project)


def _locked_membership(actor: Actor, username: str) -> Membership:
    # Two owners who demote each other at once must not leave the project with none.
    lock_until_commit(f"members of {actor.project.pk}")
    return find_member(actor, username)


def require_another_owner(membership: Membership) -> None:
    project = membership.project
    if not project.memberships.filter(role=Role.OWNER).exclude(pk=membership.pk).exists():
        raise Conflict(
            f"{membership.user} is the only owner of {project}. Make somebody else an owner first.",
            code="last_owner",
        )


def _end_ownership(membership: Membership) -> None:
    require_another_owner(membership)
    # Their unused invitations would let them back in.
    membership.project.invitations.filter(invited_by=membership.user).delete()


@transaction.atomic
def set_role(actor: Actor, username: str, role: Role) -> None:
    actor.require_owner("change roles")
    membership = _locked_membership(actor, username)
    if (was := membership.role) == role:
        return
    if was == Role.OWNER:
        _end_ownership(membership)
    membership.role = role
    membership.save(update_fields=["role"])
    record_event(actor, actor.project, "member.role", membership.user.username, role=role, was=was)


@transaction.atomic
def remove_member(actor: Actor, username: str) -> None:
    """Owners can remove anybody, and anybody can leave. Their agents' memories are kept."""
    if actor.token or not users_named(username).contains(actor.user):
        actor.require_owner("remove members")
    membership = _locked_membership(actor, username)
    if membership.role == Role.OWNER:
        _end_ownership(membership)
    user = membership.user
    # Revoke the tokens too, so that they do not work again if the person is invited back.
    revoked = revoke_tokens(actor, user.tokens.all(), [actor.project])
    membership.delete()
    record_event(actor, actor.project, "member.remove", user.username, tokens_revoked=len(revoked))
