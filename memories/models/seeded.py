from typing import Annotated

from django.contrib.postgres.fields import ArrayField
from django.db import models
from pydantic import BaseModel, Field

from projects.models import Project
from thyma.shared.json_type import Json
from thyma.shared.text.limits import MAX_PATHS, PATH_LENGTH

Digest = Annotated[str, Field(pattern="^[0-9a-f]{16,64}$")]
Paths = Annotated[list[Annotated[str, Field(max_length=PATH_LENGTH)]], Field(max_length=MAX_PATHS)]


class Seed(BaseModel):
    """Where `thyma seed` found a memory, and what it stored. This is a stored format."""

    repository: str = Field(max_length=200)
    files: Paths = Field(min_length=1)
    key: Digest = Field(description="Identifies the text, under any heading and in any file")
    hash: Digest = Field(description="Differs from the memory's once somebody edits that")
    scope: Paths = Field(description="The globs that the files gave it")
    removed: bool = Field(False, description="The files no longer have it")


def loaded_with(seed: Json | None, content_hash: str) -> list[str]:
    """A tool that has loaded any of these has the memory's text: its key, or one of its files."""
    if not seed or seed["removed"] or seed["hash"] != content_hash:
        return []
    return [seed["key"], *seed["files"]]


class SeededRepository(models.Model):
    """The last run of `thyma seed` in one repository."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="seeded", db_index=False)
    name = models.CharField(max_length=64)
    # Empty if the clone was shallow, or had no commit.
    first_commit = models.CharField(max_length=64, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    committed_at = models.BigIntegerField(default=0)
    # Keyed hashes of its entries. They outlive an erased memory, so that it is not seeded again.
    digests = ArrayField(models.CharField(max_length=64), default=list)

    class Meta:
        verbose_name_plural = "seeded repositories"
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name", "first_commit"], name="one_row_per_repository"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name}@{self.first_commit[:12]}".removesuffix("@")
