"""Commands for the trash and for undoing changes."""

from typing import Any

import click

from thyma.cli.base import command, emit, project_option, server, suggest, table
from thyma.cli.describe import memory_table, undo_hint
from thyma.cli.local_copy import refresh_local_copy
from thyma.cli.options import dry_run_option, selection_option, user_id_option, whose_option
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import count_memories, since

_STATUS_HEADINGS = {
    "live": "Now in use:",
    "trashed": "Now in the trash:",
    "replaced": "Now replaced:",
}


@project_option
@command
@click.argument("agent")
@click.option("--limit", type=int, metavar="N", help="At most N memories. [default: 50]")
@click.option("--offset", type=int, metavar="N", help="Skip the newest N.")
@selection_option
def trash(agent: str, **query: Any) -> None:
    """List an agent's deleted memories, newest first.

    \b
    Examples:
      thyma trash billing-agent
    """
    api = server()
    reply = api.get(api.project_path("agents", agent, "trash"), **query)
    listed = memory_table(reply["memories"], total=reply["count"])
    emit(reply, listed if reply["count"] else "The trash is empty.")


@project_option
@command
@click.argument("memory_id", metavar="ID")
@whose_option
def restore(memory_id: str, user_id: str | None) -> None:
    """Bring a memory back from the trash.

    \b
    Examples:
      thyma restore thyma-mem-7k2m9qx4td
    """
    api = server()
    path = api.project_path("memories", memory_id, "restore")
    reply = api.request("POST", path, query={"user_id": user_id})
    refresh_local_copy(reply)
    emit(reply, "\n".join(["Restored:", memory_table(reply["memories"]), *undo_hint(reply)]))


@project_option
@command
@click.option("--limit", type=int, metavar="N", help="At most N changes. [default: 20]")
@selection_option
def changes(**query: Any) -> None:
    """List recent changes, with the IDs that `undo` takes.

    \b
    Examples:
      thyma changes --limit 5
    """
    api = server()
    reply = api.get(api.project_path("changes"), **query)
    rows = [
        (
            *(each["id"], since(each["at"]), _who(each)),
            each["action"] + (" (undone)" if each["undone_by"] else ""),
            (each["memory_count"] == 1 and each.get("sample"))
            or count_memories(each["memory_count"]),
        )
        for each in reply["changes"]
    ]
    emit(reply, table(rows) if rows else "No changes yet.")


def _who(change: Json) -> str:
    """A change without a token was made by a person in the dashboard, or by a job."""
    return (change["token"] and change["agent"]) or change["user"] or "Thyma"


@project_option
@command
@click.argument("change", required=False)
@click.option("--session", metavar="ID", help="Undo every change of this work session.")
@click.option("--token", metavar="ID", help="Undo every change made with this token.")
@click.option("--agent", help="Undo your latest change as this agent, from any session.")
@user_id_option("Only changes to this end user's memories.")
@dry_run_option
def undo(
    change: str | None,
    session: str | None,
    token: str | None,
    agent: str | None,
    user_id: str | None,
    dry_run: bool,
) -> None:
    """Undo your latest change, or a named one.

    Inside a coding tool, your latest change is that of the tool's own session.
    Memories that have changed since are skipped and listed. An undo can itself be undone.

    \b
    Examples:
      thyma undo
      thyma undo thyma-chg-3xq8w2vdn5
      thyma undo --session thyma-ses-h6f4c9rjb2 --dry-run
    """
    if sum(each is not None for each in (change, session, token, agent)) > 1:
        raise click.UsageError("Give only one of CHANGE, --session, --token and --agent.")
    if change and change.startswith(ids.SESSION):
        change, session = None, change
    elif change and change.startswith(ids.TOKEN):
        change, token = None, change
    api = server()
    body = {"change": change, "session": session, "token": token, "dry_run": dry_run}
    reply = api.post(api.project_path("undo"), body | {"agent": agent, "user_id": user_id})
    refresh_local_copy(reply)
    emit(reply, _describe_undo(reply))
    if not reply["undone"]:
        raise click.exceptions.Exit(1)


def _describe_undo(reply: Json) -> str:
    undone = reply["undone"]
    what = undone[0] if len(undone) == 1 else f"{len(undone):,} changes"
    verb = "Would undo" if reply["dry_run"] else "Undid"
    if not undone:
        lines = ["Nothing was undone."]
    elif not reply["count"]:
        lines = [f"Nothing is left to undo of {what}: its memories are gone."]
    else:
        lines = [f"{verb} {what}: {count_memories(reply['count'])}."]
    if reply["dry_run"] or reply["count"] > len(reply["memories"]):
        lines += [memory_table(reply["memories"], total=reply["count"])] if reply["count"] else []
    else:
        for status, heading in _STATUS_HEADINGS.items():
            if listed := [each for each in reply["memories"] if each["status"] == status]:
                lines += [heading, memory_table(listed)]
    lines += (f"Skipped {memory}: {reason}." for memory, reason in reply["skipped"].items())
    if reply["change"]:
        lines.append(f"Redo: {suggest('undo', reply['change'])}")
    return "\n".join(lines)
