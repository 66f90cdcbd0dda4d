"""Building blocks for plan changes. Callers check access and hold `changing_plan`."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from projects.locks import lock_until_commit
from projects.models import Licence, LicenceSource, PlanRequest, Project


@contextmanager
def changing_plan(project: Project) -> Iterator[None]:
    with transaction.atomic():
        lock_until_commit(f"plan of {project.pk}")
        yield


def revoke_licences(project: Project, *sources: LicenceSource) -> int:
    unrevoked = project.licences.filter(revoked_at=None, source__in=sources)
    return unrevoked.update(revoked_at=timezone.now(), check_due_at=None)


def repository_licence(project: Project) -> Licence | None:
    return project.licences.filter(source=LicenceSource.REPOSITORY, revoked_at=None).first()


def open_request(project: Project) -> PlanRequest | None:
    return project.plan_requests.filter(state=PlanRequest.State.OPEN).first()


def close_request(request: PlanRequest, state: PlanRequest.State, answer: str = "") -> None:
    request.state, request.answer, request.closed_at = state, answer, timezone.now()
    request.save()
