"""What may not happen to a correction or a procedure, whichever route a change takes."""

from memories.experience.models import CORRECTION, PROCEDURE
from memories.models import Action, Memory
from projects.access import Actor
from projects.errors import Conflict, Forbidden


def is_irreplaceable(memory: Memory) -> bool:
    return memory.source in (CORRECTION, PROCEDURE)


def check_change(memory: Memory, action: str, actor: Actor | None, *, is_reworded: bool) -> None:
    """`memory` is as it would be saved."""
    if not is_irreplaceable(memory) or action == Action.UNDO:
        return
    is_compacted_away = action == Action.COMPACT and not memory.is_live
    is_taken_over = memory.successor_id is not None or is_compacted_away
    if memory.source == PROCEDURE:
        if is_taken_over or (is_reworded and action != Action.RECORD):
            raise Conflict(
                f"{memory} is a procedure. Change it with `thyma procedure record`.",
                code="is_a_procedure",
            )
    elif is_taken_over and action != Action.CORRECT:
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
