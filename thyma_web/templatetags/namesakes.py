"""The template tag that tells apart projects of the same name."""

from collections.abc import Iterable

from django import template

from projects.models import Project, Role

register = template.Library()

_ID_ENDING = 4


@register.simple_tag
def project_hint(project: Project, among: Iterable[Project]) -> str:
    """Its first owner and the end of its ID, if another of these projects has its name."""
    if not any(each != project and each.name.lower() == project.name.lower() for each in among):
        return ""
    owners = project.memberships.filter(role=Role.OWNER).order_by("id")
    owner = owners.values_list("user__username", flat=True).first()
    return f"{owner}'s, …{project.public_id[-_ID_ENDING:]}"
