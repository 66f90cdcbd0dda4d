"""Which end users a project holds memories of."""

from projects.models import Project


def has_end_users(project: Project) -> bool:
    return project.memories.exclude(end_user="").exists()
