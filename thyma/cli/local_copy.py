"""Telling this machine's hooks of a change that a command has just made."""

from thyma.cli.base import current_target
from thyma.cli.guard import sync_guard_cache
from thyma.offline.copy import LocalCopy
from thyma.shared.json_type import Json


def refresh_local_copy(reply: Json) -> None:
    """Until the daemon's next sync, hooks would go by corrections and failures as they were."""
    if reply["change"] and LocalCopy.find(target := current_target()):
        sync_guard_cache(target)
