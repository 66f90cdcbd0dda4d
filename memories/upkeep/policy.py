"""A project's thresholds and retention."""

from dataclasses import asdict, dataclass

from django.db import transaction

from memories.models import UpkeepPolicy
from memories.upkeep.compaction_notices import recount
from projects.access import Actor
from projects.audit import record_event
from projects.errors import Invalid
from projects.models import Project

HIGHEST_THRESHOLD = 1_000_000
LONGEST_RETENTION_DAYS = 36_500


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    most_facts: int
    most_rules: int
    most_episodes: int
    retention_days: int | None


def policy_of(project: Project) -> UpkeepPolicy:
    return UpkeepPolicy.objects.get_or_create(project=project)[0]


def thresholds_of(project: Project) -> Thresholds:
    policy = policy_of(project)
    return Thresholds(**{name: getattr(policy, name) for name in Thresholds.__annotations__})


@transaction.atomic
def set_thresholds(actor: Actor, thresholds: Thresholds) -> None:
    actor.require_owner("change the upkeep settings")
    values = asdict(thresholds)
    for name, value in values.items():
        highest = LONGEST_RETENTION_DAYS if name == "retention_days" else HIGHEST_THRESHOLD
        if value is not None and not 1 <= value <= highest:
            raise Invalid(f"{name} must be between 1 and {highest:,}.")
    if thresholds != thresholds_of(actor.project):
        UpkeepPolicy.objects.filter(project=actor.project).update(**values)
        record_event(actor, actor.project, "upkeep.change", **values)
        recount(actor.project)
