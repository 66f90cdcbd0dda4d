"""Deleting a project, with everything that belongs to it alone."""

from dataclasses import dataclass

from django.db import transaction

from memories.journal import lock_projects
from memories.models import Memory
from projects.access import Actor
from projects.audit import record_event
from projects.cascade import delete_cascading
from projects.errors import Invalid
from projects.includes import end_includes, includes_of
from projects.models import Project
from projects.tokens import keep_hashes_of_working_tokens
from thyma.shared.text.scopes import only_in


@dataclass(frozen=True)
class Deletion:
    """What deleting a project erases, and what else it affects."""

    id: str
    name: str
    # With the trash, and those of end users.
    memories: int
    agents: int
    members: int
    # Those that are for this project alone, and not revoked.
    tokens: int
    machines: int
    # The memory files whose pointers will dangle.
    files: list[str]
    # The projects that will no longer be served its memories.
    included_by: list[str]
    # The caller's own that are served only in this project. They are kept.
    personal_memories: int


def preview_deletion(actor: Actor) -> Deletion:
    actor.require_owner("delete the project")
    project = actor.project
    tokens = project.tokens.filter(revoked_at=None)
    pointing = project.files.filter(private=False, pointers__isnull=False).distinct()
    personal = Memory.objects.filter(project__person=actor.user, deleted_at=None)
    return Deletion(
        id=project.public_id,
        name=project.name,
        memories=project.memories.filter(successor=None).count(),
        agents=project.agents.count(),
        members=project.memberships.count(),
        tokens=tokens.filter(machine=None).count(),
        machines=tokens.exclude(machine=None).count(),
        files=sorted({file.name for file in pointing}),
        included_by=[each.name for each in includes_of(actor).included_by],
        personal_memories=personal.filter(tags__contains=only_in(project.public_id)).count(),
    )


@transaction.atomic
def delete_project(actor: Actor, *, confirmed_name: str) -> Deletion:
    """Erase the project on any plan. There is no undo, so the caller must repeat its name."""
    actor.require_owner("delete the project")
    project = actor.project
    if confirmed_name.strip() != project.name:
        raise Invalid(f"To delete it, give its name exactly: {project}", code="not_confirmed")
    lock_projects([project])
    deletion = preview_deletion(actor)
    end_includes(actor)
    keep_hashes_of_working_tokens(project)
    # The project's own log goes with it, so this is in the server's.
    record_event(
        actor, None, "project.delete", project.name, id=project.public_id, count=deletion.memories
    )
    # The project's own row goes last, since other requests wait for its lock.
    for rows in (project.memories, project.changes, project.threads):
        delete_cascading(rows.model, list(rows.values_list("pk", flat=True)))
    delete_cascading(Project, [project.pk])
    return deletion
