"""Pairing another machine, by the device flow of RFC 8628."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from projects.access import Actor, Caller
from projects.audit import record_event
from projects.errors import NotFound, ProRequired, Refusal
from projects.locks import lock_until_commit
from projects.models import Machine, Membership, Pairing, Role
from projects.plans import entitlements
from projects.throttle import count_attempt
from projects.tokens import IssuedToken, create_token, hash_secret
from projects.validation import NAME_LENGTH, Redactor, check_not_blank
from thyma.shared.text.display import printable

# The RFC's choice: no vowels, so no words, and nothing that reads as a digit.
CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
CODE_LENGTH = 8
LIFETIME = timedelta(minutes=10)
POLL_SECONDS = 2
SLOW_DOWN_SECONDS = 5
# Per LIFETIME, for each address that requests codes and for each user who enters them.
MAX_ATTEMPTS = 30
# So that a machine waking from sleep is told that its code expired, not that it is unknown.
KEPT_AFTER_EXPIRY = timedelta(days=1)
FEATURE_NAME = "Pairing another machine"

_START_AGAIN = "Run `thyma pair URL` again for a new code."
_NO_TOKEN = {
    "authorization_pending": "Nobody has approved this code yet. Keep polling.",
    "slow_down": f"Add {SLOW_DOWN_SECONDS} seconds to the time between polls.",
    "access_denied": "The pairing was denied.",
    "expired_token": f"The code has expired. {_START_AGAIN}",
    "invalid_grant": f"That code is unknown, or was already used. {_START_AGAIN}",
}


@dataclass(frozen=True)
class Started:
    pairing: Pairing
    device_code: str


def start_pairing(machine: str, wanted_project: str, address: str) -> Started:
    """Issue a pairing code. This is unauthenticated, so it reveals nothing about any project."""
    count_attempt(f"pair:{address}", limit=MAX_ATTEMPTS, window=LIFETIME, what="pairing attempts")
    redactor = Redactor()
    check_not_blank(machine, "The machine's name")
    machine = redactor.clean_line(printable(machine), "The machine's name", NAME_LENGTH)
    wanted_project = redactor.clean_line(wanted_project, "The project", NAME_LENGTH)
    if next(entitlements.projects_on_pro(), None) is None:
        # Nobody could approve the code.
        raise ProRequired(
            f"{entitlements.needs_pro_message(FEATURE_NAME)} {entitlements.HOW_TO_GET_PRO}"
        )

    now, device_code = timezone.now(), secrets.token_urlsafe(32)
    with transaction.atomic():
        lock_until_commit("pairing codes")
        Pairing.objects.filter(expires_at__lt=now - KEPT_AFTER_EXPIRY).delete()
        pairing = Pairing.objects.create(
            device_code_hash=hash_secret(device_code),
            user_code=_unused_code(),
            machine=machine,
            wanted_project=wanted_project,
            address=address[:64],
            poll_seconds=POLL_SECONDS,
            expires_at=now + LIFETIME,
        )
    return Started(pairing, device_code)


def _unused_code() -> str:
    while True:
        code = _format_code("".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH)))
        if not Pairing.objects.filter(user_code=code).exists():
            return code


def _format_code(typed: str) -> str:
    letters = "".join(filter(str.isalnum, typed[:100].upper()))
    return f"{letters[: CODE_LENGTH // 2]}-{letters[CODE_LENGTH // 2 :]}"


def _pending() -> QuerySet[Pairing]:
    return Pairing.objects.filter(state=Pairing.State.PENDING, expires_at__gt=timezone.now())


def _no_such_code() -> NotFound:
    return NotFound(
        "No machine is waiting with that code. It may be mistyped, used or expired. "
        "Check it, or run `thyma pair URL` on the machine again.",
        code="pairing_not_found",
    )


def find_pairing(caller: Caller, user_code: str) -> Pairing:
    """Call outside any transaction, so that a wrong guess still counts towards the throttle."""
    caller.require_person("pair a machine")
    key = f"pair code:{caller.user.pk}"
    count_attempt(key, limit=MAX_ATTEMPTS, window=LIFETIME, what="pairing codes")
    if pairing := _pending().filter(user_code=_format_code(user_code)).first():
        return pairing
    raise _no_such_code()


def require_may_pair(actor: Actor) -> None:
    actor.require_person("pair a machine")
    actor.require_team("pair a machine")
    entitlements.require_pro(actor.project, FEATURE_NAME)


@transaction.atomic
def approve_pairing(actor: Actor, pairing: Pairing) -> None:
    require_may_pair(actor)
    membership = Membership.objects.get(user=actor.user, project=actor.project)
    _decide(pairing, Pairing.State.APPROVED, membership=membership, approving_token=actor.token)
    record_event(actor, actor.project, "machine.approve", pairing.machine, address=pairing.address)


@transaction.atomic
def deny_pairing(caller: Caller, pairing: Pairing) -> None:
    caller.require_person("deny a pairing")
    _decide(pairing, Pairing.State.DENIED)
    record_event(caller, None, "machine.deny", pairing.machine, address=pairing.address)


def _decide(pairing: Pairing, state: Pairing.State, **by: object) -> None:
    if not _pending().filter(pk=pairing.pk).update(state=state, **by):
        raise _no_such_code()


def collect_token(device_code: str) -> IssuedToken:
    """Handle one poll. Until the pairing is approved, raises with the RFC's error as the code."""
    with transaction.atomic():
        found = Pairing.objects.select_for_update().filter(
            device_code_hash=hash_secret(device_code)
        )
        pairing = found.first()
        outcome = _poll(pairing) if pairing else "invalid_grant"
    if isinstance(outcome, str):
        # Raised after the commit, which keeps the time of this poll.
        raise Refusal(_NO_TOKEN[outcome], code=outcome, error=outcome)
    return outcome


def _poll(pairing: Pairing) -> IssuedToken | str:
    now = timezone.now()
    if pairing.state == Pairing.State.DENIED:
        return "access_denied"
    if pairing.expires_at <= now:
        return "expired_token"
    if pairing.membership:
        return _issue(pairing, pairing.membership)
    too_soon = pairing.polled_at is not None and (
        now - pairing.polled_at < timedelta(seconds=pairing.poll_seconds)
    )
    pairing.polled_at = now
    if too_soon:
        pairing.poll_seconds += SLOW_DOWN_SECONDS
    pairing.save(update_fields=["polled_at", "poll_seconds"])
    return "slow_down" if too_soon else "authorization_pending"


def _issue(pairing: Pairing, membership: Membership) -> IssuedToken | str:
    # Recheck the approver's access, which may have been reduced since the approval.
    token = pairing.approving_token
    if token and (token.revoked_at or membership.project_id in token.excluded_project_ids):
        return "access_denied"
    if membership.role == Role.VIEWER or not membership.user.is_active:
        return "access_denied"
    entitlements.require_pro(membership.project, FEATURE_NAME)
    approver = Caller(user=membership.user, token=token)
    issued = create_token(approver, name=pairing.machine, project=membership.project, personal=True)
    Machine.objects.create(token=issued.token, address=pairing.address)
    pairing.delete()
    return issued


def machines_of(actor: Actor) -> QuerySet[Machine]:
    """Paired machines that still have access: all for an owner, or a member's own."""
    machines = Machine.objects.filter(
        Q(token__expires_at=None) | Q(token__expires_at__gt=timezone.now()),
        token__project=actor.project,
        token__revoked_at=None,
        token__user__memberships__project=actor.project,
    )
    if not actor.is_person:
        machines = machines.none()
    elif not actor.is_owner:
        machines = machines.filter(token__user=actor.user)
    return machines.select_related("token__user").order_by("-id")


def approved_by(actor: Actor) -> QuerySet[Pairing]:
    """Pairings that this member approved, and whose token can still be collected."""
    if not actor.can_write:
        return Pairing.objects.none()
    return Pairing.objects.filter(
        Q(approving_token=None)
        | ~Q(approving_token__excluded_project_ids__contains=[actor.project.pk]),
        approving_token__revoked_at=None,
        membership__user=actor.user,
        membership__project=actor.project,
        expires_at__gt=timezone.now(),
    )
