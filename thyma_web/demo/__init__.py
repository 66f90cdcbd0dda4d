"""The demo project: a fictional team of agents that builds a web shop."""

from django.db import transaction

from projects.access import Caller, access_project, memberships_of
from projects.audit import record_event
from projects.locks import lock_until_commit
from projects.models import LicenceSource, Project
from projects.writes import create_project
from thyma.shared.text.names import unused_name
from thyma_web.demo import files, guard, history, machines, mail, review, sessions
from thyma_web.demo.events import replay

_FILLED = "project.demo"
_STORIES = (history.events, guard.events, sessions.events, files.events, mail.events)


@transaction.atomic
def create_demo(caller: Caller) -> tuple[Project, bool]:
    """The caller's demo project, and whether it is new."""
    caller.require_person("create a project")
    lock_until_commit(f"projects of {caller.user.pk}")
    own = Project.objects.filter(pk__in=memberships_of(caller).values("project"))
    if demo := own.filter(audit_events__action=_FILLED, audit_events__user=caller.user).first():
        return demo, False
    project = create_project(caller, unused_name("demo", own.values_list("name", flat=True)))
    owner = access_project(Caller(user=caller.user), project.public_id)
    # Filling it needs Pro, even on a server where new projects start on Free.
    while_filling = project.licences.create(source=LicenceSource.NEW_PROJECT)
    history.add_team(owner)
    machines.add_machine(owner)
    replay(project, (event for events in _STORIES for event in events(owner)))
    history.embed_new_memories(owner)
    review.add_review_items(owner)
    while_filling.delete()
    record_event(caller, project, _FILLED)
    return project, True
