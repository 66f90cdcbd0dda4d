"""Creating and renaming projects."""

from django.db import transaction

from projects.access import Actor, Caller, memberships_of
from projects.audit import record_event
from projects.errors import Conflict, Forbidden, Invalid
from projects.locks import lock_until_commit
from projects.models import LicenceSource, PlanPolicy, Project, Role
from projects.validation import clean_name
from thyma.shared.text import ids

_FORMER_NAMES_KEPT = 10


def _free_name(caller: Caller, name: str, renamed: Project | None = None) -> str:
    """The cleaned name, which none of the person's other projects may have."""
    name = clean_name(name, "project", spaces=True)
    if name.lower().startswith(ids.PROJECT):
        raise Invalid(f"A project's name cannot start with {ids.PROJECT}.", code="invalid_name")
    lock_until_commit(f"projects of {caller.user.pk}")
    if memberships_of(caller).exclude(project=renamed).filter(project__name__iexact=name).exists():
        raise Conflict(f"You already have a project named {name}.", code="name_taken")
    return name


@transaction.atomic
def create_project(caller: Caller, name: str) -> Project:
    caller.require_person("create a project")
    if caller.bound_project_id is not None:
        raise Forbidden("A token for one project cannot create another.")
    name = _free_name(caller, name)
    project = Project.objects.create(name=name)
    project.memberships.create(user=caller.user, role=Role.OWNER)
    policy = PlanPolicy.current()
    if policy.pro_for_admins if caller.user.is_superuser else policy.pro_for_others:
        project.licences.create(source=LicenceSource.NEW_PROJECT)
    record_event(caller, project, "project.create", name)
    return project


@transaction.atomic
def rename_project(actor: Actor, name: str) -> Project:
    actor.require_owner("rename the project")
    name = _free_name(actor, name, actor.project)
    project = Project.objects.select_for_update(no_key=True).get(pk=actor.project.pk)
    if name != project.name:
        record_event(actor, project, "project.rename", name, was=project.name)
        former = [*project.former_names, project.name.lower()]
        project.former_names = [each for each in former if each != name.lower()][
            -_FORMER_NAMES_KEPT:
        ]
        project.name = name
        project.save(update_fields=["name", "former_names"])
    return project
