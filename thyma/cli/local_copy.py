"""Telling this machine's hooks of a change that a command has just made."""

from thyma.cli.base import destination
from thyma.cli.guard import refresh
from thyma.json_type import Json
from thyma.offline.copy import LocalCopy


def refresh_local_copy(reply: Json) -> None:
    """Until the daemon's next sync, hooks would go by corrections and failures as they were."""
    if reply["change"] and LocalCopy.find(target := destination()):
        refresh(target)
