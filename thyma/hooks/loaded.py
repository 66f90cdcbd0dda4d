"""Keeping track of the instruction files that a session's tool has loaded by itself."""

from collections.abc import Sequence

from thyma.hooks.call import HookCall
from thyma.repository.seeding.loaded import loaded_at_files, loaded_at_start
from thyma.shared.text.limits import MAX_LOADED


def loaded_by_tool(call: HookCall, files: Sequence[str] = ()) -> list[str]:
    """What the agent has from such files, now that its tool is opening `files`."""
    tool, session, target = call.host.name, call.session, call.target
    if session.loaded is None:
        session.loaded = loaded_at_start(tool, target.worktree, target.folder, target.environment)
    nested = loaded_at_files(tool, target.worktree, files, call.event.tool)
    session.loaded = list(dict.fromkeys(session.loaded + nested))[:MAX_LOADED]
    return session.loaded
