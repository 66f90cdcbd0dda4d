"""Free and Pro plans: `plan_status_of` derives the plan, and `require_pro` enforces it.

The plan is computed from licences on each call, so it ends on time even while Celery is down.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone

from projects.errors import ProRequired
from projects.models import Licence, LicenceSource, Project, Role
from projects.prepared import Param, prepared

WARNING_PERIOD = timedelta(days=14)
GRACE_PERIOD = timedelta(days=14)
HOW_TO_GET_PRO = (
    "An owner can register the project's public repository with `thyma plan register URL`, "
    "or ask this server's admin with `thyma plan request`."
)
_NEVER = datetime.max.replace(tzinfo=UTC)


class Plan(StrEnum):
    FREE = "free"
    PRO = "pro"


@dataclass(frozen=True)
class PlanStatus:
    """A project's plan at one moment."""

    plan: Plan
    # On Pro, the licence that lasts longest. On Free, the one that ended last, if any.
    licence: Licence | None
    now: datetime

    @property
    def is_pro(self) -> bool:
        return self.plan is Plan.PRO

    @property
    def expires_at(self) -> datetime | None:
        """When the grace period starts. None on Free, and for Pro without an end."""
        return self.licence.expires_at if self.licence and self.is_pro else None

    @property
    def grace_ends_at(self) -> datetime | None:
        return self.expires_at + GRACE_PERIOD if self.expires_at else None

    @property
    def in_grace(self) -> bool:
        return self.expires_at is not None and self.expires_at <= self.now

    @property
    def why(self) -> str:
        licence = self.licence
        if licence is None:
            return "It has no Pro licence."
        if licence.revoked_at and licence.revoked_at <= _end_of(licence):
            return f"Pro was ended on {day(licence.revoked_at)}."
        if licence.problem:
            return licence.problem
        if licence.expires_at and licence.expires_at <= self.now:
            return f"Its Pro licence expired on {day(licence.expires_at)}."
        if licence.source == LicenceSource.REPOSITORY:
            by_hand = "" if licence.check_due_at else ", as an admin confirmed"
            return f"Its repository, {licence.repository}, is public{by_hand}."
        if licence.source == LicenceSource.ADMIN:
            return f"An admin granted it on {day(licence.created_at)}."
        return "This server started it on Pro."

    @property
    def warning(self) -> str:
        """The warning that owners see from 14 days before expiry until the grace period ends."""
        if self.expires_at is None or self.now < self.expires_at - WARNING_PERIOD:
            return ""
        last_day = day(self.expires_at + GRACE_PERIOD)
        cause = self.why if self.in_grace else f"Pro expires on {day(self.expires_at)}."
        return (
            f"{cause} The grace period lasts until {last_day}. After that the project is on Free: "
            "its memories are kept and served, but none can be added or edited."
        )


def day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"


def _end_of(licence: Licence) -> datetime:
    """When the licence stops giving Pro. An expiry has a grace period; a revocation does not."""
    grace_ends_at = licence.expires_at + GRACE_PERIOD if licence.expires_at else _NEVER
    return min(grace_ends_at, licence.revoked_at or _NEVER)


@prepared
def _project_licences() -> QuerySet[Licence]:
    return Licence.objects.filter(project=Param("project"))


def _licences_of(project: Project) -> list[Licence]:
    """Personal memories are on Pro while their person may write in a project that is."""
    if not project.is_personal:
        if "licences" in getattr(project, "_prefetched_objects_cache", ()):
            return list(project.licences.all())
        return _project_licences().all(project=project.pk)
    writing = Licence.objects.filter(
        project__memberships__user=project.person_id,
        project__memberships__role__in=(Role.OWNER, Role.MEMBER),
    )
    return list(writing)


def plan_status_of(project: Project) -> PlanStatus:
    now = timezone.now()
    licences = _licences_of(project)
    # A revocation counts whatever its time, in case two servers' clocks differ.
    unrevoked = [licence for licence in licences if licence.revoked_at is None]
    best = max(unrevoked or licences, key=lambda each: (_end_of(each), each.pk), default=None)
    is_pro = best is not None and best.revoked_at is None and now < _end_of(best)
    return PlanStatus(Plan.PRO if is_pro else Plan.FREE, best, now)


def plan_of(project: Project) -> Plan:
    return plan_status_of(project).plan


def projects_on_pro() -> Iterator[Project]:
    for project in Project.objects.prefetch_related("licences").order_by("id"):
        if plan_status_of(project).is_pro:
            # Drop the prefetched licences, so that `require_pro` rereads them during a long job.
            project.refresh_from_db(fields=["licences"])
            yield project


def needs_pro_message(feature: str) -> str:
    return f"{feature} needs Thyma Pro (free for eligible public repositories)."


def require_pro(project: Project, feature: str) -> None:
    if plan_of(project) is not Plan.PRO:
        raise ProRequired(needs_pro_message(feature), advice=HOW_TO_GET_PRO)
