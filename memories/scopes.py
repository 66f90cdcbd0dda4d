"""Which scope a memory comes from, and following an ID to a personal, included or moved one."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet

from memories.access import (
    INCLUDABLE,
    audience_across_scopes,
    by_any_id,
    from_other_scopes,
    resolve_memory,
    shared_in_own_projects,
    visible,
)
from memories.models import Change, FormerId, Memory
from projects.access import Actor, access_personal
from projects.errors import Forbidden
from thyma.shared.text import ids
from thyma.shared.text.scopes import Scope

Key = TypeVar("Key")

_NOT_TRASHED = Q(deleted_at=None) | Q(successor__isnull=False)


def scope_of(actor: Actor, memory: Memory) -> Scope:
    if memory.project_id == actor.project.pk:
        return Scope.PROJECT
    personal = actor.personal_project
    return Scope.PERSONAL if personal and memory.project_id == personal.pk else Scope.INCLUDED


def origin_of(actor: Actor, memory: Memory) -> str | None:
    """The name of the other team project that the memory comes from, if it does."""
    return memory.project.name if scope_of(actor, memory) is Scope.INCLUDED else None


def disputes_from(origin: str, disputes: list[str]) -> list[str]:
    """What another project is told of a memory's disputes, which quote this one's tasks."""
    return [f"someone in {origin}"] if disputes else []


def scope_ids(actor: Actor) -> list[int]:
    """The primary keys of the projects that the actor is served from, nearest first."""
    return [actor.project.pk, *audience_across_scopes(actor, None).other_project_ids]


def newest_changes(actor: Actor) -> str:
    """A text that changes whenever one of the actor's scopes does, or the list of them."""
    changes = Change.objects.order_by("-id").values_list("public_id", flat=True)
    return ",".join(changes.filter(project=key).first() or "start" for key in scope_ids(actor))


def with_personal(actor: Actor) -> list[Actor]:
    """The actor, and the same caller in their personal project if they have one."""
    if actor.personal_project in (None, actor.project):
        return [actor]
    return [actor, access_personal(actor)]


def visible_with_personal(actor: Actor) -> QuerySet[Memory]:
    here, *personal = map(visible, with_personal(actor))
    return here | personal[0] if personal else here


def find_elsewhere(actor: Actor, memory_ids: Iterable[str]) -> dict[str, Memory]:
    """The memories that these IDs name outside the project, or that they were moved to.

    One of another team's project may have been replaced: pass it to `latest_versions`.
    """
    wanted = set(memory_ids)
    of_teams = Memory.objects.filter(INCLUDABLE, _NOT_TRASHED, project__person=None)
    included = of_teams.filter(project__in=actor.project.included_ids)
    found = included.in_bulk(wanted, field_name="public_id")
    for personal in with_personal(actor)[1:]:
        found |= by_any_id(personal, wanted)
    # A move that was undone leaves the old ID in use again.
    in_use = Exists(Memory.objects.filter(_NOT_TRASHED, public_id=OuterRef("public_id")))
    moves = FormerId.objects.filter(~in_use, public_id__in=wanted).select_related("memory")
    by_key = {move.pk: move for move in moves.order_by("id")}
    latest = latest_versions(actor, {key: move.memory for key, move in by_key.items()})
    return found | {
        by_key[key].public_id: by_key[key].memory for key in latest if latest[key].is_live
    }


def latest_versions(actor: Actor, memories: Mapping[Key, Memory]) -> dict[Key, Memory]:
    """Each memory's last successor, or itself. Those that the caller may not read are left out."""
    latest = {}
    for key, memory in memories.items():
        while memory.successor:
            memory = memory.successor
        latest[key] = memory.pk
    if not latest:
        return {}
    readable = (
        visible_with_personal(actor) | from_other_scopes(actor) | shared_in_own_projects(actor)
    )
    found = readable.select_related("agent", "project").in_bulk(latest.values())
    return {key: found[pk] for key, pk in latest.items() if pk in found}


def _away(actor: Actor, memory_id: str) -> tuple[Memory, Memory] | None:
    """The memory that the ID names elsewhere, and its latest version. None if there is none."""
    public_id = ids.normalise_id(ids.MEMORY, memory_id)
    if actor.project.memories.filter(_NOT_TRASHED, public_id=public_id).exists():
        return None
    found = find_elsewhere(actor, [public_id])
    latest = latest_versions(actor, found)
    return (found[public_id], latest[public_id]) if latest else None


def open_memory(actor: Actor, memory_id: str) -> Memory:
    """Like `resolve_memory`, in every scope that the actor reads."""
    if away := _away(actor, memory_id):
        return away[1]
    memory = resolve_memory(actor, memory_id)
    # Its successor may have been moved.
    away = None if memory.is_live else _away(actor, memory.public_id)
    return away[1] if away else memory


def locate(actor: Actor, memory_id: str) -> tuple[Actor, str]:
    """The actor that may change this memory, and the memory's present ID."""
    if not (away := _away(actor, memory_id)):
        return actor, memory_id
    memory, latest = away
    scope = scope_of(actor, memory)
    if scope is Scope.INCLUDED:
        raise Forbidden(
            f"{latest} belongs to the project {memory.project}, and can only be read here.",
            advice=f"A member of that project can add `--project {memory.project.public_id}`.",
            code="other_project",
        )
    return actor if scope is Scope.PROJECT else access_personal(actor), memory.public_id


def locate_exactly(actor: Actor, memory_id: str) -> tuple[Actor, str]:
    """Like `locate`, but prefers what a move left in this project, which has the history."""
    if visible(actor).filter(public_id=ids.normalise_id(ids.MEMORY, memory_id)).exists():
        return actor, memory_id
    return locate(actor, memory_id)
