"""Whether the stack is running, by its locks. Every CLI call imports this: keep it light."""

from thyma import locks
from thyma.stack import paths


def is_supervised() -> bool:
    """Whether this home has a supervisor, which may still be starting or already stopping."""
    return locks.is_held(paths.supervisor_lock())


def is_running() -> bool:
    """Whether this home's supervisor has finished starting and holds its port."""
    return locks.is_held(paths.running_lock())
