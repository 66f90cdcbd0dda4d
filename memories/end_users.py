"""Which end users a project holds memories of."""

from typing import Any

from django.db.models import Count, Max, Q, QuerySet

from memories.access import visible
from projects.access import Actor, across_end_users
from projects.models import Project


def has_end_users(project: Project) -> bool:
    return project.memories.exclude(end_user="").exists()


def end_users_of(actor: Actor, containing: str) -> QuerySet[Any, dict[str, Any]]:
    """Includes those with nothing but trash, since erasing still has work to do there."""
    memories = visible(across_end_users(actor)).exclude(end_user="")
    return (
        memories.filter(end_user__icontains=containing)
        .values("end_user")
        .annotate(count=Count("pk", filter=Q(deleted_at=None)), written_at=Max("reinforced_at"))
        .order_by("-written_at", "end_user")
    )
