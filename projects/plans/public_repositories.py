"""Pro at no charge for a public repository: registering one, and checking it again."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from projects.access import Actor
from projects.audit import record_event
from projects.errors import Invalid
from projects.models import Licence, LicenceSource, PlanRequest
from projects.plans.entitlements import GRACE_PERIOD
from projects.plans.forges.addresses import Repository, parse_repository
from projects.plans.forges.eligibility import PROJECT_FILE, eligibility_problem
from projects.plans.forges.http import ForgeUnavailable
from projects.plans.licences import (
    changing_plan,
    close_request,
    open_request,
    repository_licence,
    revoke_licences,
)
from projects.plans.requests import request_pro
from projects.throttle import count_attempt
from projects.validation import Redactor

CHECK_INTERVAL = timedelta(days=7)
# So that a repository that is public again gets Pro back well before its grace runs out.
CHECK_INTERVAL_IN_GRACE = timedelta(days=1)
RETRY_INTERVAL = timedelta(hours=1)
# A check takes two requests, GitHub allows 60 anonymous ones an hour, and the job runs six times an
# hour.
CHECKS_PER_RUN = 3
REGISTRATIONS_PER_HOUR = 20


def register_repository(actor: Actor, typed: str) -> str:
    """Grant Pro for an eligible repository, and return "".

    If the forge cannot be checked, open a request to the admins and return an explanation. Call
    outside any transaction: this waits for the forge.
    """
    actor.require_owner("register a repository")
    project, repository = actor.project, _clean_repository(typed)
    count_attempt(
        f"repository:{actor.user.pk}",
        limit=REGISTRATIONS_PER_HOUR,
        window=timedelta(hours=1),
        what="attempts to register a repository",
    )
    try:
        problem = eligibility_problem(repository, project.public_id)
    except ForgeUnavailable as cause:
        request_pro(actor, repository=repository.url)
        again = " Or register it again later." if repository.forge else ""
        return (
            f"{repository.url} could not be checked: {cause}. "
            f"This server's admins were asked to approve it by hand.{again}"
        )
    if problem:
        raise Invalid(
            f"{problem} The repository must be public, and its default branch must hold the "
            f"{PROJECT_FILE} that `thyma init --project {project.public_id}` writes.",
            code="repository_not_eligible",
        )
    with changing_plan(project):
        now = timezone.now()
        revoke_licences(project, LicenceSource.REPOSITORY)
        project.licences.create(
            source=LicenceSource.REPOSITORY,
            repository=repository.url,
            checked_at=now,
            check_due_at=now + CHECK_INTERVAL,
        )
        if request := open_request(project):
            close_request(request, PlanRequest.State.WITHDRAWN)
        record_event(actor, project, "repository.register", repository.url)
    return ""


def unregister_repository(actor: Actor) -> None:
    actor.require_owner("unregister a repository")
    with changing_plan(actor.project):
        if licence := repository_licence(actor.project):
            revoke_licences(actor.project, LicenceSource.REPOSITORY)
            record_event(actor, actor.project, "repository.unregister", licence.repository)


def _clean_repository(typed: str) -> Repository:
    try:
        repository = parse_repository(typed, settings.FORGES)
    except ValueError as error:
        # The address stays out of the message: a clone URL may hold a password.
        raise Invalid(
            f"That is not a repository's address: {error}. "
            "Give one like https://github.com/OWNER/NAME.",
            code="invalid_repository",
        ) from None
    if Redactor().clean(repository.url, "The address") != repository.url:
        raise Invalid("That address seems to hold a secret.", code="invalid_repository")
    return repository


def check_due_repositories() -> None:
    due = Licence.objects.filter(check_due_at__lte=timezone.now())
    for licence in due.select_related("project").order_by("check_due_at")[:CHECKS_PER_RUN]:
        # Claim the licence by postponing its check. After an outage or a crash it is retried then.
        if due.filter(pk=licence.pk).update(check_due_at=timezone.now() + RETRY_INTERVAL):
            _check_again(licence)


def _check_again(licence: Licence) -> None:
    try:
        repository = parse_repository(licence.repository, settings.FORGES)
        problem = eligibility_problem(repository, licence.project.public_id)
    except ValueError:
        return  # THYMA_FORGES has changed since registration. Keep the licence.
    except ForgeUnavailable as cause:
        if cause.wait and repository.forge:
            # The rate limit applies to this server, so postpone all of the forge's repositories.
            later = timezone.now() + cause.wait
            Licence.objects.filter(
                repository__startswith=f"{repository.forge.url}/", check_due_at__lt=later
            ).update(check_due_at=later)
        return
    with changing_plan(licence.project):
        licence.refresh_from_db()
        if licence.revoked_at is None:
            _record_answer(licence, problem)


def _record_answer(licence: Licence, problem: str) -> None:
    now = timezone.now()
    if bool(problem) != bool(licence.problem):
        action = "repository.lapse" if problem else "repository.recover"
        record_event(None, licence.project, action, licence.repository)
        licence.expires_at = now if problem else None
    in_grace = licence.expires_at is not None and now < licence.expires_at + GRACE_PERIOD
    licence.problem, licence.checked_at = problem, now
    licence.check_due_at = now + (CHECK_INTERVAL_IN_GRACE if in_grace else CHECK_INTERVAL)
    licence.save()
