"""Garbage collector settings for a short-lived process that imports many modules."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune_gc() -> None:
    """Collect less often, and not at exit. Collection otherwise takes a fifth of a command."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
