"""`context` for the CLI, the daemon and MCP: ask the server, and fall back to the local copy."""

from collections.abc import Callable
from dataclasses import replace

from thyma.client.connection import Connection, Target
from thyma.daemon.control import watch_project
from thyma.offline import spool
from thyma.offline.context import from_copy
from thyma.offline.copy import LocalCopy
from thyma.shared.errors import Unreachable
from thyma.shared.json_type import Json

CONTEXT_KEYS = ("has_context", "memory_count", "prompt_block", "notice")
# How long the server may take, where there is a copy to answer in its place.
TIMEOUT_SECONDS = 2.5


def context_for(
    target: Target,
    request: Json,
    connect: Callable[[Target], Connection],
    keep_copy: Callable[[Target, str], object] = watch_project,
) -> Json:
    """What `thyma context` prints. Raises Unreachable where there is no copy either."""
    copy = LocalCopy.find(target)
    timeout = TIMEOUT_SECONDS if copy and copy.shared.synced_at else None
    try:
        api = connect(replace(target, timeout=timeout))
        reply = api.read(api.project_path("context"), request)
        # Only now: a daemon that was started inside a sandbox without a network would be useless.
        keep_copy(target, request["agent"].strip())
    except Unreachable as outage:
        given = {name: value for name, value in request.items() if value is not None}
        if (reply := from_copy(target, **given)) is None:
            raise
        reply["notice"] += f" {outage.message}"
    reply["notice"] = "\n".join(filter(None, [reply["notice"], *spool.notices(target)]))
    return {key: reply[key] for key in CONTEXT_KEYS}
