"""The names of feedback, which the server and its clients share."""

from enum import StrEnum

from thyma.shared.json_type import Json

# The mark on a briefing's line.
DISPUTED = "disputed"


class Verdict(StrEnum):
    HELPED = "helped"
    IRRELEVANT = "irrelevant"
    WRONG = "wrong"


def marks_with_dispute(memory: Json) -> list[str]:
    """The marks of a memory in an API reply, led by `DISPUTED` if it is."""
    disputed = [DISPUTED] if memory.get("disputed") else []
    return [*disputed, *memory.get("marks", ())]
