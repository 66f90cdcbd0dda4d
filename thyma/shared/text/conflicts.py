"""The marks on two memories that contradict each other."""

from collections.abc import Sequence

# One memory may contradict many, and its label must leave room for its text.
_MAX_MARKS = 2


def conflict_marks(memory_id: str, pairs: Sequence[Sequence[str]]) -> list[str]:
    """Each pair has the ID of the older memory, then that of the newer."""
    newer = [f"conflicts with the newer {new}" for old, new in pairs if old == memory_id]
    older = [f"conflicts with the older {old}" for old, new in pairs if new == memory_id]
    return (newer + older)[:_MAX_MARKS]
