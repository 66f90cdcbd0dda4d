"""Commands that share memories between projects."""

import click

from thyma.cli.base import command, emit, project_option, server, suggest
from thyma.cli.describe import undo_hint
from thyma.cli.local_copy import refresh_guard_cache, refresh_local_copy
from thyma.client.connection import Connection
from thyma.shared.json_type import Json


def _show_includes(api: Connection, reply: Json) -> None:
    refresh_guard_cache(api.target)
    lines = [
        f"{label} {each['name']} ({each['id']})."
        for key, label in (("includes", "Includes"), ("included_by", "Is included by"))
        for each in reply[key]
    ]
    emit(reply, "\n".join(lines) or "This project includes no other, and no other includes it.")


@project_option
@command
@click.argument("other", required=False)
def include(other: str | None) -> None:
    """Serve another project's shared memories here, read-only.

    You must own both projects. Without OTHER, it lists the includes.

    \b
    Examples:
      thyma project include conventions
    """
    api = server()
    if other is None:
        _show_includes(api, api.get(api.project_path("includes")))
    else:
        _show_includes(api, api.request("PUT", api.project_path("includes", other)))


@project_option
@command
@click.argument("other")
def exclude(other: str) -> None:
    """End the include between this project and another, from either side.

    \b
    Examples:
      thyma project exclude conventions
    """
    api = server()
    _show_includes(api, api.request("DELETE", api.project_path("includes", other)))


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.option("--to", required=True, metavar="PROJECT", help="Or @me, to make it personal.")
def move(memory_id: str, to: str) -> None:
    """Move a memory to another project. Its ID still opens it.

    \b
    Examples:
      thyma move ID --to conventions
      thyma move ID --to @me
    """
    api = server()
    moved = api.post(api.project_path("memories", memory_id, "move"), {"to": to})
    refresh_local_copy(moved)
    lines = [f"Moved it to {moved['project']} as {moved['id']}. The old ID still opens it."]
    if not moved["still_served"]:
        lines.append(f"To go on serving it here: {suggest('project', 'include', to)}")
    emit(moved, "\n".join(lines + undo_hint(moved)))
