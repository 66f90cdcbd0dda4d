"""Finding a hook's project. A command that runs outside any project belongs to the session's."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from thyma.client.connection import Target, locate
from thyma.client.tool_session import folder_of_session
from thyma.hosts.events import Event, Moment
from thyma.shared.errors import ThymaError


def locate_session(host: str, event: Event, folder: Path, environment: Mapping[str, str]) -> Target:
    """`folder` is the one that the hook reports. Raises as `locate` does for it."""
    if here := _project_at(str(folder), environment):
        return here
    # A session that is resumed outside its project has left it.
    is_start = event.moment is Moment.SESSION_START
    earlier = "" if is_start else folder_of_session(host, event.session)
    others = (earlier, *event.other_folders, environment.get("CLAUDE_PROJECT_DIR", ""))
    found = (_project_at(each, environment) for each in others)
    return next(filter(None, found), None) or locate(folder.resolve(), environment)


def _project_at(folder: str, environment: Mapping[str, str]) -> Target | None:
    with suppress(ThymaError, OSError, ValueError):
        if folder.startswith("/"):
            target = locate(Path(folder).resolve(), environment)
            return target if target.named_project else None
    return None
