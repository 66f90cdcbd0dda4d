"""Including another project, whose shared memories are then served here, and ending that."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet

from projects.access import Actor, access_project
from projects.audit import record_event
from projects.errors import Conflict, Invalid, NotFound, TooLarge
from projects.locks import lock_until_commit
from projects.models import Project
from projects.validation import quoted

# Every search also covers each included project.
MAX_INCLUDED = 5


@dataclass(frozen=True)
class Includes:
    includes: QuerySet[Project]
    included_by: QuerySet[Project]


def includes_of(actor: Actor) -> Includes:
    projects = Project.objects.order_by("name", "id")
    actor.project.refresh_from_db(fields=["included_ids"])
    return Includes(
        includes=projects.filter(pk__in=actor.project.included_ids),
        included_by=projects.filter(included_ids__contains=[actor.project.pk]),
    )


@transaction.atomic
def include_project(actor: Actor, name_or_id: str) -> None:
    actor.require_owner("include another project")
    owner_there = access_project(actor, name_or_id)
    owner_there.require_owner("let another project include it")
    other = owner_there.project
    if other == actor.project:
        raise Invalid("A project cannot include itself.")
    lock_until_commit("includes")
    project = Project.objects.get(pk=actor.project.pk)
    if other.pk in project.included_ids:
        return
    if len(project.included_ids) >= MAX_INCLUDED:
        raise TooLarge(f"A project can include {MAX_INCLUDED} others. Exclude one first.")
    project.included_ids.append(other.pk)
    _save(actor, "project.include", project, other)


@transaction.atomic
def exclude_project(actor: Actor, name_or_id: str) -> None:
    """End the include between the two projects, whichever includes the other.

    An owner of either side may, even one who is no member of the other.
    """
    actor.require_owner("end an include")
    lock_until_commit("includes")
    found = includes_of(actor)
    named = (found.includes | found.included_by).filter(
        Q(public_id=name_or_id.lower()) | Q(name__iexact=name_or_id)
    )
    if not named:
        raise NotFound(
            f"{actor.project} neither includes {quoted(name_or_id)} nor is included by it.",
            advice="`thyma project include` lists both.",
            code="not_included",
        )
    if len(named) > 1:
        choices = ", ".join(each.public_id for each in named)
        raise Conflict(
            f"Several of them are named {quoted(name_or_id)}. Use an ID: {choices}.",
            code="ambiguous_project",
        )
    pair = Project.objects.get(pk=actor.project.pk), named[0]
    for project, other in (pair, pair[::-1]):
        if other.pk in project.included_ids:
            project.included_ids.remove(other.pk)
            _save(actor, "project.exclude", project, other)


def end_includes(actor: Actor) -> None:
    """End every include of the project, which is being deleted. Call it in a transaction."""
    lock_until_commit("includes")
    found = includes_of(actor)
    for other in found.includes | found.included_by:
        exclude_project(actor, other.public_id)


def _save(actor: Actor, action: str, project: Project, other: Project) -> None:
    project.save(update_fields=["included_ids"])
    for side in (project, other):
        record_event(actor, side, action, other.name, into=project.name)
