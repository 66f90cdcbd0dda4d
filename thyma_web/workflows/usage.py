"""Per-project statistics for admins: plan, owners and size, never memory text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, QuerySet, prefetch_related_objects

from agents.models import Agent
from memories.models import Memory
from projects.models import Membership, PlanRequest, Project, Role
from projects.plans.entitlements import PlanStatus, plan_status_of


@dataclass(frozen=True)
class ProjectUsage:
    project: Project
    status: PlanStatus
    request: PlanRequest | None
    owners: list[str]
    members: int
    agents: int
    memories: int
    last_write_at: datetime | None


def usage_of(projects: Sequence[Project]) -> list[ProjectUsage]:
    """A fixed number of queries, however many projects."""
    prefetch_related_objects(projects, "licences")
    memberships = Membership.objects.filter(project__in=projects)
    owners = defaultdict(list)
    owning = memberships.filter(role=Role.OWNER).order_by("id")
    for project_id, name in owning.values_list("project", "user__username"):
        owners[project_id].append(name)
    waiting = PlanRequest.objects.filter(project__in=projects, state=PlanRequest.State.OPEN)
    requests = {request.project_id: request for request in waiting.select_related("user")}
    agents = Agent.objects.filter(project__in=projects)
    last_writes = dict(agents.values_list("project").annotate(Max("last_write_at")))
    member_counts, agent_counts = _counts(memberships), _counts(agents)
    memory_counts = _counts(Memory.objects.filter(project__in=projects, deleted_at=None))
    return [
        ProjectUsage(
            project=project,
            status=plan_status_of(project),
            request=requests.get(project.pk),
            owners=owners[project.pk],
            members=member_counts.get(project.pk, 0),
            agents=agent_counts.get(project.pk, 0),
            memories=memory_counts.get(project.pk, 0),
            last_write_at=last_writes.get(project.pk),
        )
        for project in projects
    ]


def _counts(rows: QuerySet[Membership] | QuerySet[Agent] | QuerySet[Memory]) -> dict[int, int]:
    return dict(rows.values_list("project").annotate(count=Count("*")))
