"""Protects corrections and procedures from being replaced or rewritten, by any kind of change."""

from memories.experience.models import CORRECTION, PROCEDURE
from memories.models import Action, Memory
from projects.access import Actor
from projects.errors import Conflict, Forbidden


def is_irreplaceable(memory: Memory) -> bool:
    return memory.source in (CORRECTION, PROCEDURE)


def check_change(memory: Memory, action: str, actor: Actor | None, *, is_reworded: bool) -> None:
    """Raise if the change is not allowed. `memory` already holds the new values."""
    if not is_irreplaceable(memory) or action == Action.UNDO:
        return
    is_compacted_away = action == Action.COMPACT and not memory.is_live
    is_replaced = memory.successor_id is not None or is_compacted_away
    if memory.source == PROCEDURE:
        if is_replaced or (is_reworded and action != Action.RECORD):
            raise Conflict(
                f"{memory} is a procedure. Change it with `thyma procedure record`.",
                code="is_a_procedure",
            )
    elif is_replaced and action not in (Action.CORRECT, Action.SETTLE):
        raise Conflict(
            f"{memory} is a user's correction, which no other memory can replace. "
            "If it is out of date, ask the user to correct it.",
            code="is_a_correction",
        )
    elif (
        action == Action.EDIT and (is_reworded or memory.private) and actor and not actor.is_person
    ):
        raise Forbidden(
            f"{memory} is a user's correction, so only a person can edit it.",
            code="is_a_correction",
        )
