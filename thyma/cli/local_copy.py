"""Refreshing the local copy from a command, so that hooks need not wait for the daemon's sync."""

from contextlib import suppress

from thyma.cli.base import current_target
from thyma.client.connection import Target
from thyma.offline.copy import LocalCopy
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json

TIMEOUT_SECONDS = 3


def refresh_guard_cache(target: Target) -> None:
    """Update the local guard cache, so that hooks see a change at once. Errors are ignored."""
    from thyma.guard.environment import sync_guard_cache

    with suppress(ThymaError, OSError):
        api = target.connect(autostart=False)
        api.timeout = TIMEOUT_SECONDS
        sync_guard_cache(api)


def guard_modes(target: Target | None) -> dict[str, str]:
    """The project's guard modes, from the local cache if the server is unreachable."""
    from thyma.guard.cache import guard_cache_for

    if target is None:
        return {}
    refresh_guard_cache(target)
    return guard_cache_for(target).modes


def refresh_local_copy(reply: Json) -> None:
    """Refresh it if this reply reports a change, which may affect a correction or a failure."""
    if reply["change"] and LocalCopy.find(target := current_target()):
        refresh_guard_cache(target)
