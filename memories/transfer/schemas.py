"""The record schemas of the export format. This is a stored format."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from memories.models import MemoryType
from memories.models.seeded import Seed
from thyma.shared.checkout import Checkout


def _plausible(value: datetime) -> datetime:
    if not 1900 <= value.year <= 2200:
        raise ValueError("the year must be between 1900 and 2200")
    return (value if value.tzinfo else value.replace(tzinfo=UTC)).astimezone(UTC)


Timestamp = Annotated[datetime, AfterValidator(_plausible)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Word = Annotated[str, Field(pattern=r"^[\w-]{1,16}$")]
Key = Annotated[str, Field(pattern=r"^[\w-]{0,64}$")]


class Row(BaseModel):
    """A record whose fields are named after a model's."""

    model_config = ConfigDict(from_attributes=True, allow_inf_nan=False)

    @classmethod
    def of(cls, row: object, **named: Any) -> Self:
        """Build the record without validation: an export must never refuse a stored row."""
        values = {name: getattr(row, name) for name in cls.model_fields if name not in named}
        return cls.model_construct(**values, **named)


class UpkeepRecord(Row):
    most_facts: int
    most_rules: int
    most_episodes: int
    retention_days: int | None


class AgentRecord(Row):
    name: str
    tool: Annotated[str, Field(pattern=r"^[\w .-]{0,32}$")] = ""
    is_coordinator: bool = False
    created_at: Timestamp
    archived_at: Timestamp | None = None


class SessionRecord(Row):
    id: str
    agent: str
    title: str = ""
    handoff: dict[str, str] = {}
    started_at: Timestamp
    last_active_at: Timestamp
    closed_at: Timestamp | None = None


class RevisionContent(BaseModel):
    title: str = ""
    when: str = ""
    body: str


class RevisionRecord(BaseModel):
    event: Word
    action: Word
    version: Count
    at: Timestamp
    # For information only: an import does not attribute revisions to users.
    by: str | None = None
    agent: str | None = None
    session: str | None = None
    # Set only if this revision changed the content, and it was not purged.
    words: RevisionContent | None = None
    tags: list[str]
    cues: list[str] = []
    paths: list[str] = []
    checkout: Checkout | None = None
    private: bool
    pinned: bool
    deleted: bool
    times_written: Count
    expires_at: Timestamp | None = None


class MemoryRecord(BaseModel):
    id: Annotated[str, Field(max_length=200)] | None = None
    agent: str | None = None
    user_id: str | None = None
    type: MemoryType = MemoryType.SEMANTIC
    text: str | None = None
    title: str | None = None
    when: str | None = None
    then: str | None = None
    tags: list[str] = []
    cues: list[str] = []
    paths: list[str] = []
    checkout: Checkout | None = None
    irrelevant_for: list[str] = []
    disputes: list[str] = []
    private: bool = False
    personal: bool = False
    pinned: bool = False
    status: Literal["live", "trashed", "replaced"] = "live"
    version: Count = 1
    times_written: Count = 1
    source: Annotated[str, Field(pattern=r"^[\w:.-]{1,32}$")] = "import"
    session: str | None = None
    copy_of: str | None = None
    follows_original: bool = False
    seed: Seed | None = None
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None
    reinforced_at: Timestamp | None = None
    expires_at: Timestamp | None = None
    deleted_at: Timestamp | None = None
    history: list[RevisionRecord] = []


class HistoryRecord(BaseModel):
    """The continuation of a history that is too long for its memory's line."""

    memory: str
    # How many revisions came before these.
    offset: Count
    history: list[RevisionRecord]


class ReplacementRecord(BaseModel):
    memory: str
    successor: str


class MovedRecord(Row):
    """The bytes that `untidy` puts back."""

    memory: str
    digest: Key
    fingerprint: Key
    line_in_file: Count
    original: str
    path: str
    is_pointed_at: bool
    moved_at: Timestamp
