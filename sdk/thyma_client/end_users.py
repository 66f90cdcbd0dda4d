"""How an application tells a framework's adapter whose memories a run may use."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from thyma_client.errors import ConfigurationError

Run = TypeVar("Run")

# One end user, a function from the framework's run context to one, or None for the project's own
# memories. It has no default, so that nobody shares end users' memories by leaving it out.
UserId: TypeAlias = str | Callable[[Run], str] | None


def resolve_user_id(user_id: UserId[Run], run: Callable[[], Run]) -> str | None:
    if user_id is None:
        return None
    found = user_id(run()) if callable(user_id) else user_id
    # A function's None is a missing value: taking it for the project would share what is saved.
    if not isinstance(found, str) or not found.strip():
        raise ConfigurationError(f"user_id must be a string that is not empty, but is {found!r}.")
    return found
