"""What a client needs of the stack. Every CLI call imports this, so the rest is imported late."""

from thyma import locks
from thyma.shared.errors import ThymaError, Unreachable
from thyma.stack import paths


def is_running() -> bool:
    """Whether this home's supervisor has finished starting and holds its port."""
    return locks.is_held(paths.running_lock())


def restart_if_stopped() -> bool:
    """Start the stack as `thyma up` last did, and return True once it serves.

    False if there is no stack, or the user stopped it. Raises Unreachable if it cannot start.
    """
    from thyma.stack import lifecycle

    try:
        return lifecycle.restart()
    except ThymaError as error:
        message = f"The local server is not running and could not be restarted. {error.message}"
        raise Unreachable(message) from None
