"""Routes for `thyma seed`."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from memories.seeding.schemas import Repository, SeedReport, SeedRequest
from memories.seeding.seeding import seed_repository
from memories.writes.across import personal_writer
from thyma.shared.text.limits import MAX_LOADED
from thyma_web.api.auth import ProjectRef, actor_of

router = Router(tags=["memory files"])

Loaded = Annotated[
    list[str],
    Field(
        max_length=MAX_LOADED,
        description="Instruction files that the agent has. Notes seeded from them are left out",
    ),
]


class RepositoriesOut(BaseModel):
    repositories: list[Repository]


@router.get("/seed", response=RepositoriesOut)
def repositories(request: HttpRequest, project: ProjectRef) -> RepositoriesOut:
    """The repositories that were seeded, and the commit at which each last was."""
    rows = actor_of(request, project).project.seeded.defer("digests").order_by("id")
    return RepositoriesOut(repositories=[Repository.model_validate(row) for row in rows])


@router.post("/seed", response=SeedReport)
def seed(request: HttpRequest, project: ProjectRef, body: SeedRequest) -> SeedReport:
    """Make a repository's seeded notes match these entries, as one change."""
    actor = actor_of(request, project)
    return seed_repository(personal_writer(actor) if body.personal else actor, body)
