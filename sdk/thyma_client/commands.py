"""Each command, written once. `clients` makes a sync and an async method of it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypedDict, Unpack

from thyma_client.calls import Call, json_as, without_none
from thyma_client.results import (
    Affected,
    Briefing,
    Changed,
    Erased,
    Feedback,
    Listed,
    Memory,
    MemoryType,
    Purged,
    Recalled,
    Written,
)
from thyma_client.settings import Settings, segment


class Attributes(TypedDict, total=False):
    # Example tasks for which it will be needed.
    cues: Sequence[str]
    tags: Sequence[str]
    paths: Sequence[str]
    private: bool
    pinned: bool
    # An aware datetime, or a time from now. None means never.
    expires_at: datetime | timedelta | None


class WriteOptions(Attributes, total=False):
    user_id: str | None
    # The ID of the memory that this one corrects.
    replaces: str | None
    # For the same person in all of their projects.
    personal: bool


class Edits(Attributes, total=False):
    text: str
    title: str
    when: str
    then: str


def _fields(given: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(given)
    if isinstance(fields.get("expires_at"), timedelta):
        fields["expires_at"] += datetime.now(UTC)
    return fields


def _write(
    client: Settings, type: MemoryType, options: WriteOptions, **words: str
) -> Call[Written]:
    body = {"agent": client.agent, "type": type, **words, **_fields(options)}
    return Call("POST", "memories", json_as(Written), body)


def learn(client: Settings, /, text: str, **options: Unpack[WriteOptions]) -> Call[Written]:
    """Save a fact. Repeating one reinforces it."""
    return _write(client, "semantic", options, text=text)


def observe(client: Settings, /, text: str, **options: Unpack[WriteOptions]) -> Call[Written]:
    """Save what happened, as an episode of this agent."""
    return _write(client, "episodic", options, text=text)


def practice(
    client: Settings, /, when: str, then: str, **options: Unpack[WriteOptions]
) -> Call[Written]:
    """Save a when/then rule."""
    return _write(client, "procedural", options, when=when, then=then)


def note(
    client: Settings, /, title: str, text: str, **options: Unpack[WriteOptions]
) -> Call[Written]:
    """Save a titled text of up to 256 KiB."""
    return _write(client, "note", options, title=title, text=text)


def edit(
    client: Settings,
    /,
    memory_id: str,
    *,
    version: int | None = None,
    user_id: str | None = None,
    **edits: Unpack[Edits],
) -> Call[Changed]:
    """Change a memory in place. To change its words, give the `version` that you read."""
    never_expires = "expires_at" in edits and edits["expires_at"] is None
    body = {"version": version, "never_expires": never_expires, **_fields(edits)}
    path = f"memories/{segment(memory_id)}"
    return Call("PATCH", path, json_as(Changed), body, {"user_id": user_id})


def context(
    client: Settings,
    /,
    task: str,
    *,
    user_id: str | None = None,
    tag: str | None = None,
    files: Sequence[str] | None = None,
    limit: int | None = None,
    budget: int | None = None,
) -> Call[Briefing]:
    """Get the few memories that matter for a task, in at most `budget` characters."""
    options = without_none(user_id=user_id, tag=tag, files=files, limit=limit, budget=budget)
    body = {"agent": client.agent, "task": task, **options}
    return Call("POST", "context", json_as(Briefing), body)


def recall(
    client: Settings,
    /,
    query: str,
    *,
    user_id: str | None = None,
    type: MemoryType | None = None,
    tag: str | None = None,
    limit: int = 10,
    own: bool = False,
    only_user: bool = False,
) -> Call[Recalled]:
    """Search by keyword and meaning, best first.

    `own` keeps only what this agent wrote, and `only_user` only the memories of `user_id`.
    """
    options = without_none(user_id=user_id, type=type, tag=tag, own=own, only_user=only_user)
    body = {"agent": client.agent, "query": query, "limit": limit, **options}
    return Call("POST", "recall", json_as(Recalled), body)


def open(client: Settings, /, memory_id: str, *, user_id: str | None = None) -> Call[Memory]:
    """Read a memory in full. The ID of a replaced memory gives its successor."""
    path = f"memories/{segment(memory_id)}"
    return Call("GET", path, json_as(Memory), query={"user_id": user_id})


def memories(
    client: Settings,
    /,
    *,
    user_id: str | None = None,
    agent: str | None = None,
    type: MemoryType | None = None,
    tag: str | None = None,
    limit: int = 50,
    offset: int = 0,
) -> Call[Listed]:
    """List one end user's memories, or else the project's own, newest first."""
    query = without_none(user_id=user_id, agent=agent, type=type, tag=tag)
    return Call(
        "GET", "memories", json_as(Listed), query=query | {"limit": limit, "offset": offset}
    )


def export(client: Settings, /, *, user_id: str | None = None) -> Call[list[Memory]]:
    """Get all of this agent's memories, oldest first."""

    def parse(reply: bytes) -> list[Memory]:
        return list(map(json_as(Memory), reply.splitlines()))

    return Call("GET", f"agents/{segment(client.agent)}/export", parse, query={"user_id": user_id})


def feedback(
    client: Settings,
    /,
    memory_id: str,
    verdict: Literal["helped", "irrelevant", "wrong"],
    *,
    task: str | None = None,
    user_id: str | None = None,
) -> Call[Feedback]:
    """Say whether a memory that was served was of use."""
    body = without_none(agent=client.agent, verdict=verdict, task=task, user_id=user_id)
    return Call("POST", f"memories/{segment(memory_id)}/feedback", json_as(Feedback), body)


def delete(client: Settings, /, memory_id: str, *, user_id: str | None = None) -> Call[Affected]:
    """Move a memory to the trash."""
    path = f"memories/{segment(memory_id)}"
    return Call("DELETE", path, json_as(Affected), query={"user_id": user_id})


def forget(
    client: Settings, /, query: str, *, user_id: str | None = None, dry_run: bool = False
) -> Call[Affected]:
    """Trash this agent's memories that contain every keyword of the query."""
    body = {"query": query, "user_id": user_id, "dry_run": dry_run}
    return Call("POST", f"agents/{segment(client.agent)}/forget", json_as(Affected), body)


def restore(client: Settings, /, memory_id: str, *, user_id: str | None = None) -> Call[Affected]:
    """Bring a memory back from the trash."""
    path = f"memories/{segment(memory_id)}/restore"
    return Call("POST", path, json_as(Affected), {}, {"user_id": user_id})


def undo(client: Settings, /, change: str, *, user_id: str | None = None) -> Call[Affected]:
    """Undo the `change` of an earlier result."""
    if not change:
        # The server would undo the token's latest change, which may be another request's.
        raise ValueError("There is no change to undo.")
    return Call("POST", "undo", json_as(Affected), {"change": change, "user_id": user_id})


def purge(client: Settings, /, memory_id: str, *, user_id: str | None = None) -> Call[Purged]:
    """Erase a memory for good, with its history."""
    path = f"memories/{segment(memory_id)}/purge"
    return Call("POST", path, json_as(Purged), {}, {"user_id": user_id})


def erase(client: Settings, /, user_id: str, *, dry_run: bool = False) -> Call[Erased]:
    """Erase all of an end user's memories for good, whichever agent wrote them."""
    body = {"user_id": user_id, "dry_run": dry_run}
    return Call("POST", "end-users/erase", json_as(Erased), body)


def request(
    client: Settings,
    /,
    method: str,
    path: str,
    *,
    json: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
) -> Call[dict[str, Any]]:
    """Call any other route of the project, such as "messages", with the same retries and errors."""
    return Call(method, path.lstrip("/"), json_as(dict), json, params or {})
