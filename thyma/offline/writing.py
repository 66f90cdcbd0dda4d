"""Saving a memory on the server, or in the spool if the server is unreachable."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from thyma.client.connection import Connection, Target
from thyma.client.tool_session import ToolSession, enclosing_session
from thyma.daemon.control import watch_project
from thyma.offline import spool
from thyma.repository.recording import as_written_in
from thyma.shared.checkout import Checkout
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text.limits import MEMORY_BYTES, describe_size
from thyma.shared.text.names import name_problem

# A write that takes longer is queued. Its ID keeps it from being stored twice.
TIMEOUT_SECONDS = 10


def write_or_queue(
    target: Target,
    memory: Json,
    connect: Callable[[Target], Connection],
    *,
    tool_agent: str | None = None,
    session: ToolSession | None = None,
) -> Json:
    """Return the stored memory, or the queued one with the outcome "queued".

    MCP passes its tool's agent and session. For a command, they come from the enclosing session.
    """
    memory = as_written_in(target.worktree, memory)
    if tool_agent is None and (session := enclosing_session(target)):
        tool_agent = session.agent
    entry = spool.new_entry(
        target,
        spool.MEMORY,
        memory,
        by_tool=tool_agent is not None,
        agent=tool_agent,
        session=session.key if session else None,
    )
    try:
        api = connect(replace(target, timeout=TIMEOUT_SECONDS))
        return dict(api.post(api.project_path("memories"), memory | {"write_id": entry.id}))
    except Unreachable as outage:
        return _queue(target, entry, outage)


def _queue(target: Target, entry: spool.Entry, outage: Unreachable) -> Json:
    from thyma.shared.text.redaction import redact_id

    cleaned, redacted = _validate_and_redact(entry.body)
    entry = replace(entry, body=cleaned, agent=entry.agent and redact_id(entry.agent))
    try:
        spool.add(entry)
    except OSError as error:
        raise Unreachable(
            f"{outage.message} Nor could the write be queued in {spool.spool_file()} "
            f"({error.strerror}). In a coding tool's sandbox, use Thyma's MCP tools."
        ) from None
    # The daemon delivers it even if no further command is run.
    watch_project(target, str(cleaned["agent"]))
    return cleaned | {
        "id": None,
        "text": entry.text,
        "outcome": "queued",
        "spool_id": entry.id,
        "redacted": redacted,
        "message": f"Queued as {entry.id}, to be saved when the server is back. {outage.message}",
    }


def _validate_and_redact(memory: Json) -> tuple[Json, list[str]]:
    """Reject what the server would certainly reject. Redact the rest, and list the secret kinds."""
    from thyma.shared.text.redaction import redact

    if problem := name_problem(memory["agent"].strip()):
        raise ThymaError(f"That is not a valid agent name. {problem}", code="invalid_name")
    texts = {name: memory[name] for name in ("text", "when", "then") if name in memory}
    for name, text in texts.items():
        if not text.strip():
            raise ThymaError(f"{name} is empty. Give it some text.", code="invalid")
    size = len("".join(texts.values()).encode(errors="replace"))
    if size > MEMORY_BYTES:
        limit = describe_size(MEMORY_BYTES)
        raise ThymaError(f"The memory has {size:,} bytes; the limit is {limit}.", code="too_large")
    kinds: list[str] = []

    def clean(value: Any) -> Any:
        if isinstance(value, list):
            return [clean(item) for item in value]
        if not isinstance(value, str):
            return value
        redacted = redact(value)
        kinds.extend(redacted.kinds)
        return redacted.text

    # Redacting a user_id could give two end users the same one.
    cleaned = {
        name: value if name == "user_id" else clean(value)
        for name, value in memory.items()
        if value is not None
    }
    if "checkout" in cleaned:
        checkout = Checkout.from_json(cleaned["checkout"])
        cleaned["checkout"] = checkout.without_secrets(clean).to_json()
    return cleaned, list(dict.fromkeys(kinds))
