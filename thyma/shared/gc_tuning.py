"""Python's cycle collector, tuned for a process that imports much and then ends."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune_gc() -> None:
    """Searching new modules for garbage, while importing and at exit, is a fifth of a command."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
