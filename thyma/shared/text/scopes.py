"""The scopes that a memory can come from, and the names that clients and the server share."""

from enum import IntEnum

from thyma.shared.text import ids

# Wherever a project is named, this names the caller's personal memories.
ME = "@me"
# A personal memory with this tag is served only in the projects whose IDs are among its tags.
ONLY_IN = "only-in"


class Scope(IntEnum):
    """Nearest first. On a conflict, the nearer one holds."""

    PROJECT = 0
    PERSONAL = 1
    INCLUDED = 2

    @classmethod
    def of(cls, *, personal: bool, origin: str | None) -> "Scope":
        return cls.INCLUDED if origin else cls.PERSONAL if personal else cls.PROJECT


def label_of(*, personal: bool, origin: str | None) -> str:
    """How a memory's scope is shown. The project's own have no label."""
    return f"from {origin}" if origin else "personal" if personal else ""


def only_in(project_id: str) -> list[str]:
    """The tags of a personal memory that is about one project."""
    return [ONLY_IN, project_id]


def without_only_in(tags: list[str]) -> list[str]:
    return [tag for tag in tags if tag != ONLY_IN and not tag.startswith(ids.PROJECT)]
