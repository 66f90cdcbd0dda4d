"""Creating projects."""

from django.db import transaction

from projects.access import Caller, memberships_of
from projects.audit import record_event
from projects.errors import Conflict, Forbidden, Invalid
from projects.locks import lock_until_commit
from projects.models import LicenceSource, PlanPolicy, Project, Role
from projects.validation import clean_name
from thyma.shared.text import ids


@transaction.atomic
def create_project(caller: Caller, name: str) -> Project:
    caller.require_person("create a project")
    if caller.bound_project_id is not None:
        raise Forbidden("A token for one project cannot create another.")
    name = clean_name(name, "project", spaces=True)
    if name.lower().startswith(ids.PROJECT):
        raise Invalid(f"A project's name cannot start with {ids.PROJECT}.", code="invalid_name")
    lock_until_commit(f"projects of {caller.user.pk}")
    if memberships_of(caller).filter(project__name__iexact=name).exists():
        raise Conflict(f"You already have a project named {name}.", code="name_taken")

    project = Project.objects.create(name=name)
    project.memberships.create(user=caller.user, role=Role.OWNER)
    policy = PlanPolicy.current()
    if policy.pro_for_admins if caller.user.is_superuser else policy.pro_for_others:
        project.licences.create(source=LicenceSource.NEW_PROJECT)
    record_event(caller, project, "project.create", name)
    return project
