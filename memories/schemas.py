"""A memory as the API and exports show it. Fields may be added, never renamed or removed."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from memories.models import Memory, MemoryType
from memories.scopes import disputes_from, origin_of
from projects.access import Actor
from thyma.shared.json_type import Json
from thyma.shared.transfer.records import EXPORT_VERSION, export_version


class MemoryOut(BaseModel):
    id: str
    agent: str
    user_id: str | None = Field(description="The end user whose it is; null for the project's own")
    type: MemoryType
    text: str = Field(description="For a rule, its `when` and `then` joined")
    title: str | None
    when: str | None
    then: str | None
    tags: list[str]
    cues: list[str]
    paths: list[str]
    checkout: Json | None = Field(description="Its commit and branch, and the code that it cites")
    irrelevant_for: list[str] = Field(description="It is not served for tasks like these")
    disputed: bool
    disputes: list[str] = Field(description="Who called it wrong, and during which task")
    seed: Json | None = Field(description="The files that `thyma seed` found it in")
    private: bool
    personal: bool = Field(description="It is one person's, and served in all their projects")
    pinned: bool
    status: Literal["live", "trashed", "replaced"]
    version: int = Field(description="Send it back with an edit")
    times_written: int
    source: str
    session: str | None
    successor: str | None
    copy_of: str | None
    created_at: datetime
    updated_at: datetime
    reinforced_at: datetime
    expires_at: datetime | None
    deleted_at: datetime | None

    @classmethod
    def of(cls, memory: Memory, **more: object) -> Self:
        removed = "replaced" if memory.successor else "trashed"
        deleted_at = memory.deleted_at or (memory.expires_at if memory.is_expired else None)
        return cls.model_validate(
            {
                "id": memory.public_id,
                "agent": memory.agent.name,
                "user_id": memory.end_user or None,
                "type": memory.type,
                "text": memory.text,
                "title": memory.title or None,
                "when": memory.when or None,
                "then": memory.body if memory.type == MemoryType.PROCEDURAL else None,
                "tags": memory.tags,
                "cues": memory.cues,
                "paths": memory.paths,
                "checkout": memory.checkout,
                "seed": memory.seed,
                "irrelevant_for": memory.irrelevant_for,
                "disputed": bool(memory.disputes),
                "disputes": memory.disputes,
                "private": memory.private,
                "personal": memory.project.is_personal,
                "pinned": memory.pinned,
                "status": removed if deleted_at else "live",
                "version": memory.version,
                "times_written": memory.times_written,
                "source": memory.source,
                "session": memory.session and memory.session.public_id,
                "successor": memory.successor and memory.successor.public_id,
                "copy_of": memory.original and memory.original.public_id,
                "created_at": memory.created_at,
                "updated_at": memory.updated_at,
                "reinforced_at": memory.reinforced_at,
                "expires_at": memory.expires_at,
                "deleted_at": deleted_at,
                **more,
            }
        )


class ServedOut(MemoryOut):
    origin: str | None = Field(description="The other project that it is read from, if any")

    @classmethod
    def to(cls, actor: Actor, memory: Memory, **more: object) -> Self:
        origin = origin_of(actor, memory)
        # Another team shares its memories, not its branches or the tasks that it worked on.
        withheld: dict[str, object] = {}
        if origin:
            disputes = disputes_from(origin, memory.disputes)
            withheld = {"checkout": None, "irrelevant_for": [], "disputes": disputes}
        return cls.of(memory, **{"origin": origin, **withheld, **more})


class ExportedMemory(MemoryOut):
    # On every line, so that a filtered or concatenated export still says what it is.
    thyma_export: int = EXPORT_VERSION

    @model_validator(mode="after")
    def _set_version(self) -> Self:
        self.thyma_export = export_version(vars(self))
        return self
