"""Reading and updating `.thyma/rules`, for commands other than `tidy`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from thyma.cli.base import echo_err, emit, server
from thyma.shared.errors import ThymaError

if TYPE_CHECKING:
    from thyma.files.rule_copies import RuleCopies


def _copies_here() -> "RuleCopies":
    # Imported late: the Markdown parser would slow every `context` and `learn`.
    from thyma.files.rule_copies import RuleCopies

    return RuleCopies.around(Path.cwd())


def show_rule_copy(memory_id: str, error: ThymaError) -> None:
    """Show the repository's copy of a memory that could not be opened, or else raise `error`."""
    copy = _copies_here().read(memory_id)
    if copy is None:
        raise error
    echo_err(f"{error.message} This is the repository's copy, {copy.path}.")
    emit(copy.as_json(), copy.text)


def update_rule_copies() -> None:
    """Update the copies after a memory was edited or replaced."""
    from thyma.files.remote import Remote

    copies = _copies_here()
    if not (memory_ids := copies.ids()):
        return
    try:
        changed, warnings = copies.update(Remote(server()).targets(memory_ids, ""))
    except (ThymaError, OSError) as error:  # The memory itself is saved.
        changed, warnings = [], [f"{copies.folder} was not updated; run `thyma tidy`. {error}"]
    if changed:
        echo_err(f"Updated {copies.folder}. Commit it.")
    for warning in warnings:
        echo_err(f"Warning: {warning}")


def erase_rule_copies(memory_ids: Iterable[str]) -> None:
    for path in _copies_here().remove(memory_ids):
        echo_err(
            f"Removed {path}. Commit that. Git's history and other clones may still hold the text."
        )
