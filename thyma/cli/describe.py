"""Formatting memories and write results for the terminal."""

from collections.abc import Sequence

from thyma.cli.base import echo_err, suggest, table
from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten, since
from thyma.shared.text.feedback import marks_with_dispute
from thyma.shared.text.prompt_block import opens_with
from thyma.shared.text.scopes import label_of

KINDS = {"semantic": "fact", "procedural": "rule", "episodic": "episode", "note": "note"}


def summary(memory: Json, width: int = 100) -> str:
    is_repeated = memory.get("source") == "tidy" and opens_with(memory["text"], memory["title"])
    title = f"{memory['title']}: " if memory.get("title") and not is_repeated else ""
    return shorten(title + memory["text"][: width * 4], width)


def scope_label(memory: Json) -> str:
    return label_of(personal=memory.get("personal", False), origin=memory.get("origin"))


def _author(memory: Json) -> str:
    if memory.get("user_id"):
        return f"{memory['agent']} for {memory['user_id']}"
    label = scope_label(memory)
    return f"{memory['agent']} ({label})" if label else memory["agent"]


def memory_table(memories: Sequence[Json], *, total: int = 0, width: int = 100) -> str:
    rows = [
        (
            each["id"],
            KINDS[each["type"]],
            _author(each),
            since(each["updated_at"]),
            "".join(f"[{mark}] " for mark in marks_with_dispute(each)) + summary(each, width),
        )
        for each in memories
    ]
    more = [f"… and {total - len(rows):,} more"] if total > len(rows) else []
    return "\n".join([table(rows), *more])


def naming(memory: Json) -> list[str]:
    """The arguments with which a command finds this memory, whatever its token."""
    return [memory["id"], *([f"--user-id={memory['user_id']}"] if memory["user_id"] else [])]


def undo_hint(reply: Json) -> list[str]:
    return [f"Undo: {suggest('undo', reply['change'])}"] if reply["change"] else []


def warn_of_secrets(reply: Json) -> None:
    if reply["redacted"]:
        echo_err(f"Secrets were redacted before saving: {', '.join(reply['redacted'])}.")
