"""`context` for the CLI, the daemon and MCP: ask the server, and fall back to the local copy."""

from collections.abc import Callable
from dataclasses import replace

from thyma.client.connection import Connection, Target
from thyma.client.tool_session import enclosing_session
from thyma.daemon.control import watch_project
from thyma.offline import spool
from thyma.offline.context import from_copy
from thyma.offline.copy import LocalCopy
from thyma.repository.files import files_as_typed
from thyma.repository.marks import marked_block
from thyma.shared.errors import Unreachable
from thyma.shared.json_type import Json
from thyma.shared.text.prompt_block import DEFAULT_BUDGET

CONTEXT_KEYS = ("has_context", "memory_count", "prompt_block", "notice")
# The server's timeout when there is a local copy to fall back on.
TIMEOUT_SECONDS = 2.5


def context_for(
    target: Target,
    request: Json,
    connect: Callable[[Target], Connection],
    watch: Callable[[Target, str], object] = watch_project,
) -> Json:
    """What `thyma context` prints. Raises Unreachable if there is no local copy either."""
    if files := request.get("files"):
        request = request | {"files": files_as_typed(target.worktree, target.folder, files)}
    if (session := enclosing_session(target)) and session.loaded:
        request = {"loaded": session.loaded} | request
    options = {name: value for name, value in request.items() if value is not None}
    # No copy holds an end user's memories, so an answer from one would look like they have none.
    copy = None if "user_id" in options else LocalCopy.find(target)
    timeout = TIMEOUT_SECONDS if copy and copy.shared.synced_at else None
    try:
        api = connect(replace(target, timeout=timeout))
        reply = api.post_idempotent(api.project_path("context"), request)
        # Only after a reply: a daemon started in a sandbox without a network would be useless.
        watch(target, request["agent"].strip())
        budget = options.get("budget", DEFAULT_BUDGET)
        reply["prompt_block"] = marked_block(target.worktree, reply, budget=budget)
    except Unreachable as outage:
        if copy is None or (reply := from_copy(target, **options)) is None:
            raise
        reply["notice"] += f" {outage.message}"
    reply["notice"] = "\n".join(filter(None, [reply["notice"], *spool.notices(target)]))
    return {key: reply[key] for key in CONTEXT_KEYS}
