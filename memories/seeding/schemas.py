"""What `thyma seed` sends, and what it is told."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from memories.models import Memory
from memories.models.seeded import Digest, Paths, Seed
from memories.writes.drafts import clean_paths
from projects.validation import Redactor
from thyma.shared.checkout import Checkout
from thyma.shared.text.display import shorten
from thyma.shared.text.limits import MAX_SEED_ENTRIES, PATH_LENGTH

CommitId = Annotated[str, Field(pattern="^([0-9a-f]{40,64})?$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)


class Repository(_Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,49}$")
    first_commit: CommitId = ""
    commit: CommitId = Field("", description="The newest of its default branch that was read")
    committed_at: int = Field(0, ge=0, le=2**62, description="That commit's Unix time")


class SeedEntry(_Strict):
    key: Digest = Field(description="The same for the same text")
    title: str
    text: str
    files: Paths = Field(min_length=1)
    scope: Paths = Field([], description="Its folder, or the globs that its file declares")
    paths: Paths = Field([], description="Other files that a new memory is about")
    tags: list[str] = []
    checkout: Checkout | None = Field(None, description="With a branch if only that has the entry")


class SeedRequest(_Strict):
    repository: Repository
    entries: list[SeedEntry] = Field(max_length=MAX_SEED_ENTRIES, fail_fast=True)
    within: list[str] = Field([""], description="Prefixes of the files that were looked for")
    unread: list[str] = Field([], description="Files whose notes stay as they are")
    branch: str = Field("", description="Set on a branch that is not merged")
    changed: list[str] = Field(
        [], description="That branch's files. It may only add to their notes"
    )
    pointers: list[str] = Field([], max_length=MAX_SEED_ENTRIES, description="IDs in the files")
    restore: bool = Field(False, description="Also seed what was deleted in Thyma")
    personal: bool = Field(False, description="The files are your own: store personal memories")
    dry_run: bool = False


def clean_seed(seed: Seed, redactor: Redactor) -> Seed:
    cleaned = {
        "repository": redactor.clean_line(seed.repository, "The repository", PATH_LENGTH),
        "files": [redactor.clean_line(name, "A file", PATH_LENGTH) for name in seed.files],
        "scope": clean_paths(seed.scope, redactor),
    }
    return seed.model_copy(update=cleaned)


@dataclass(frozen=True)
class Listed:
    # None for a memory that does not exist, or that the caller may not see.
    id: str | None
    title: str
    excerpt: str

    @classmethod
    def of(cls, memory: Memory, *, has_id: bool = True) -> Self:
        return cls(memory.public_id if has_id else None, memory.title, shorten(memory.body, 100))


@dataclass
class SeedReport:
    change: str | None = None
    agent: str = ""
    unchanged: int = 0
    added: list[Listed] = field(default_factory=list)
    # The new wording of each.
    replaced: list[Listed] = field(default_factory=list)
    # Under another heading, in another file, or with other globs.
    moved: list[Listed] = field(default_factory=list)
    # Replaced by the note that `tidy` made of it.
    tidied: list[Listed] = field(default_factory=list)
    removed: list[Listed] = field(default_factory=list)
    # Changed or removed in the files, but left as somebody edited it in Thyma.
    kept: list[Listed] = field(default_factory=list)
    # In the files, but deleted or replaced in Thyma.
    left_out: list[Listed] = field(default_factory=list)
    # Reworded or removed on a branch, and left as it is until that is merged.
    waiting: list[Listed] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
