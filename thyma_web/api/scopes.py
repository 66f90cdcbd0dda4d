"""Routes for including other projects, and for moving a memory between scopes."""

from collections.abc import Iterable
from typing import Self

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.writes.move import MovedMemory, move_memory
from projects.access import Actor
from projects.includes import exclude_project, include_project, includes_of
from projects.models import Project
from thyma_web.api.auth import ProjectRef, actor_of
from thyma_web.api.idempotency import do_once, once
from thyma_web.api.parsing import Input

router = Router(tags=["scopes"])


class NamedProjectOut(BaseModel):
    id: str
    name: str


class IncludesOut(BaseModel):
    includes: list[NamedProjectOut] = Field(description="Their shared memories are served here")
    included_by: list[NamedProjectOut]

    @classmethod
    def of(cls, actor: Actor) -> Self:
        def named(projects: Iterable[Project]) -> list[NamedProjectOut]:
            return [NamedProjectOut(id=each.public_id, name=each.name) for each in projects]

        found = includes_of(actor)
        return cls(includes=named(found.includes), included_by=named(found.included_by))


@router.get("/includes", response=IncludesOut)
def list_includes(request: HttpRequest, project: ProjectRef) -> IncludesOut:
    return IncludesOut.of(actor_of(request, project))


@router.put("/includes/{other}", response=IncludesOut)
def include(request: HttpRequest, project: ProjectRef, other: str) -> IncludesOut:
    """Serve another project's shared memories here. It needs an owner of both."""
    actor = actor_of(request, project)
    include_project(actor, other)
    return IncludesOut.of(actor)


@router.delete("/includes/{other}", response=IncludesOut)
def exclude(request: HttpRequest, project: ProjectRef, other: str) -> IncludesOut:
    """End the include between the two projects, whichever includes the other."""
    actor = actor_of(request, project)
    do_once(request, lambda: exclude_project(actor, other))
    return IncludesOut.of(actor)


class MoveIn(Input):
    to: str = Field(description="A project's name or ID, or `@me` for your personal memories")


@router.post("/memories/{memory_id}/move", response=MovedMemory)
def move(request: HttpRequest, project: ProjectRef, memory_id: str, body: MoveIn) -> MovedMemory:
    """Move a memory to another project. Its old ID then opens the new one."""
    actor = actor_of(request, project)
    return once(request, MovedMemory, lambda: move_memory(actor, memory_id, body.to))
