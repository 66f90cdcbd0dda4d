"""Server admins' operations on plans and accounts. None of them reads a memory."""

from datetime import UTC, date, datetime, time

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from projects.access import Caller
from projects.audit import record_event
from projects.errors import Conflict, Forbidden, Invalid, NotFound
from projects.locks import lock_until_commit
from projects.models import LicenceSource, PlanPolicy, PlanRequest, Project, User
from projects.plans.licences import changing_plan, close_request, open_request, revoke_licences
from projects.plans.requests import MESSAGE_LENGTH
from projects.validation import Redactor, quoted

_LAST_YEAR = 9998


def require_admin(caller: Caller) -> None:
    if not caller.user.is_superuser:
        raise Forbidden(
            "Only an admin of this server can do that. `thyma plan` shows how to get Pro.",
            code="admin_required",
        )
    if not caller.is_person or caller.bound_project_id is not None:
        raise Forbidden(
            "A narrowed token cannot administer the server. Use an admin's own token.",
            code="admin_required",
        )


def all_projects(caller: Caller) -> QuerySet[Project]:
    require_admin(caller)
    return Project.objects.order_by("id")


def find_project(caller: Caller, name_or_id: str) -> Project:
    named = Q(public_id=name_or_id.lower()) | Q(name__iexact=name_or_id)
    found = list(all_projects(caller).filter(named)[:20])
    if not found:
        raise NotFound(
            f"No project {quoted(name_or_id)}. `thyma admin plan` lists them all.",
            code="project_not_found",
        )
    if len(found) > 1:
        choices = ", ".join(each.public_id for each in found)
        raise Conflict(
            f"Several projects are named {quoted(name_or_id)}. Use an ID: {choices}. "
            "`thyma admin plan` shows whose they are.",
            code="ambiguous_project",
        )
    return found[0]


def grant_pro(caller: Caller, project: Project, until: date | None = None) -> None:
    """Replace any earlier grant, so that a date can shorten Pro as well as extend it."""
    require_admin(caller)
    expires_at = end_of_day(until)
    with changing_plan(project):
        revoke_licences(project, LicenceSource.ADMIN, LicenceSource.NEW_PROJECT)
        project.licences.create(source=LicenceSource.ADMIN, expires_at=expires_at)
        if request := open_request(project):
            close_request(request, PlanRequest.State.APPROVED)
        record_event(caller, project, "plan.grant", "Pro", until=until and until.isoformat())


def revoke_pro(caller: Caller, project: Project) -> None:
    """Revoke all of the project's licences immediately, with no grace period."""
    require_admin(caller)
    with changing_plan(project):
        if revoke_licences(project, *LicenceSource):
            record_event(caller, project, "plan.revoke", "Pro")


def approve_request(
    caller: Caller, project: Project, until: date | None = None, *, repository: str | None = None
) -> None:
    """Approve the open request. A repository in it is accepted without checking its forge.

    `repository` is the one that the admin was shown, or "" for none. An owner may have changed it.
    """
    require_admin(caller)
    expires_at = end_of_day(until)
    with changing_plan(project):
        request = _require_open_request(project)
        if repository not in (None, request.repository):
            raise Conflict(
                f"Nothing was approved: the request is now for {request.repository or 'Pro alone'}"
                ". Look at it again.",
                code="request_changed",
            )
        record_event(
            caller, project, "plan.approve", request.repository, until=until and until.isoformat()
        )
        if request.repository:
            revoke_licences(project, LicenceSource.REPOSITORY)
            project.licences.create(
                source=LicenceSource.REPOSITORY,
                repository=request.repository,
                expires_at=expires_at,
            )
            close_request(request, PlanRequest.State.APPROVED)
        else:
            grant_pro(caller, project, until)


def decline_request(caller: Caller, project: Project, reason: str = "") -> None:
    require_admin(caller)
    reason = Redactor().clean_line(reason, "The reason", MESSAGE_LENGTH)
    with changing_plan(project):
        close_request(_require_open_request(project), PlanRequest.State.DECLINED, reason)
        record_event(caller, project, "plan.decline")


@transaction.atomic
def set_plan_of_new_projects(
    caller: Caller, *, pro_for_admins: bool | None = None, pro_for_others: bool | None = None
) -> None:
    require_admin(caller)
    given = {"pro_for_admins": pro_for_admins, "pro_for_others": pro_for_others}
    if changes := {name: value for name, value in given.items() if value is not None}:
        PlanPolicy.objects.update_or_create(pk=1, defaults=changes)
        record_event(caller, None, "plan.policy", "new projects", **changes)


@transaction.atomic
def set_account(caller: Caller, user: User, *, is_admin: bool, is_active: bool) -> None:
    require_admin(caller)
    lock_until_commit("admins")
    accounts = User.objects.filter(pk=user.pk)
    accounts.update(is_superuser=is_admin, is_staff=is_admin, is_active=is_active)
    # Re-read under the lock, so that two admins who demote each other at once leave one admin.
    if not User.objects.filter(pk=caller.user.pk, is_superuser=True, is_active=True).exists():
        raise Conflict("You cannot remove yourself as an admin. Ask another admin to.")
    record_event(caller, None, "account.change", user.username, admin=is_admin, active=is_active)


def _require_open_request(project: Project) -> PlanRequest:
    if request := open_request(project):
        return request
    raise Conflict(
        f"{project.name} has no open request for Pro. It may have been decided or withdrawn.",
        code="no_open_request",
    )


def end_of_day(until: date | None) -> datetime | None:
    if until is None:
        return None
    if until < timezone.now().date():
        raise Invalid("That day has passed, in UTC. Give today or a later day.")
    if until.year > _LAST_YEAR:
        raise Invalid(f"The last year is {_LAST_YEAR}. Leave the date out for Pro without an end.")
    return datetime.combine(until, time(23, 59, 59), UTC)
