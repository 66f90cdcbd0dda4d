"""What calls return. Fields that a later server adds are ignored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Literal, TypeVar

MemoryType = Literal["semantic", "episodic", "procedural", "note"]


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    agent: str
    user_id: str | None
    personal: bool
    # The name of the other project that it is read from. Such a memory cannot be changed here.
    origin: str | None = None
    type: MemoryType
    # For a rule, its `when` and `then` joined.
    text: str
    title: str | None
    when: str | None
    then: str | None
    tags: list[str]
    # `recall` leaves them out.
    cues: list[str] = field(default_factory=list)
    paths: list[str]
    private: bool
    pinned: bool
    status: Literal["live", "trashed", "replaced"]
    version: int
    times_written: int
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Changed(Memory):
    # What to give to `undo`. None if nothing changed.
    change: str | None
    # The kinds of secret that were taken out of the text.
    redacted: list[str]


@dataclass(frozen=True, kw_only=True)
class Similar:
    id: str
    relation: Literal["duplicate", "conflict"]
    agent: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Written(Changed):
    outcome: Literal["created", "reinforced", "restored", "outdated"]
    similar: list[Similar]


@dataclass(frozen=True, kw_only=True)
class Briefing:
    has_context: bool
    # Markdown for the prompt. It is empty if nothing applies.
    prompt_block: str
    notice: str
    memory_count: int
    memory_ids: list[str]
    omitted: int

    def __bool__(self) -> bool:
        return self.has_context


@dataclass(frozen=True, kw_only=True)
class Match(Memory):
    score: float
    # Whether `context` would count it as relevant.
    relevant: bool


M = TypeVar("M", bound=Memory)


@dataclass(frozen=True, kw_only=True)
class _Page(Generic[M]):
    memories: list[M]

    def __iter__(self) -> Iterator[M]:
        return iter(self.memories)

    def __len__(self) -> int:
        return len(self.memories)

    def __getitem__(self, index: int) -> M:
        return self.memories[index]


@dataclass(frozen=True, kw_only=True)
class Recalled(_Page[Match]):
    memories: list[Match]
    # Matches within the limit that did not fit in the reply's 2 MiB.
    omitted: int


@dataclass(frozen=True, kw_only=True)
class Listed(_Page[Memory]):
    memories: list[Memory]
    # On all pages.
    count: int


@dataclass(frozen=True, kw_only=True)
class Affected:
    change: str | None
    count: int
    ids: list[str]
    # The memories that `undo` left as they are, with the reason.
    skipped: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Feedback:
    change: str | None
    # What the verdict did.
    message: str


@dataclass(frozen=True, kw_only=True)
class Purged:
    ids: list[str]
    # Other memories that contain the text. They were not erased.
    same_text: list[str]


@dataclass(frozen=True, kw_only=True)
class Erased:
    count: int
