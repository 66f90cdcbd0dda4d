"""Commands that remove memories."""

from typing import Any

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    on_terminal,
    project_option,
    read_text,
    server,
    suggest,
)
from thyma.cli.describe import memory_table, undo_hint
from thyma.cli.local_copy import refresh_local_copy
from thyma.cli.options import (
    MemoryTypeChoice,
    check_duration,
    dry_run_option,
    selection_option,
    user_id_option,
    whose_option,
)
from thyma.cli.rule_copies import erase_rule_copies
from thyma.client.http import Refused
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted

_MAX_COPIES_SHOWN = 5


def _report(reply: Json) -> None:
    refresh_local_copy(reply)
    count = count_memories(reply["count"])
    if not reply["count"]:
        lines = ["Nothing to remove."]
    else:
        verb = "Would move" if reply["dry_run"] else "Moved"
        lines = [
            f"{verb} {count} to the trash:",
            memory_table(reply["memories"], total=reply["count"]),
        ]
    lines += [f"Kept {kept:,} {reason}." for reason, kept in reply["kept"].items()]
    if copies := reply["copies_removed"]:
        verb = "would go" if reply["dry_run"] else "went"
        lines.append(f"{_count_copies(copies)} {verb} too: {_first_few(copies)}")
    elif copies := reply["copies"]:
        lines.append(f"Other agents keep {_count_copies(copies)}: {_first_few(copies)}")
    emit(reply, "\n".join(lines + undo_hint(reply)))


def _count_copies(copies: list[str]) -> str:
    return counted(len(copies), "bootstrapped copy", "bootstrapped copies")


def _first_few(memory_ids: list[str]) -> str:
    shown = ", ".join(memory_ids[:_MAX_COPIES_SHOWN])
    return f"{shown}, …" if len(memory_ids) > _MAX_COPIES_SHOWN else shown


def _warn_of_pointers(purged: Json) -> None:
    if files := purged.get("files"):
        echo_err(
            f"Purging it leaves a pointer dangling in {' and '.join(files)}. Remove that line."
        )


def _remove_memories(agent: str, action: str, **body: Any) -> None:
    api = server()
    _report(api.post(api.project_path("agents", agent, action), body))


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.option("--force", "--yes", "-y", is_flag=True, help="Even if a memory file points at it.")
@whose_option
@dry_run_option
def delete(memory_id: str, force: bool, user_id: str | None, dry_run: bool) -> None:
    """Move one memory to the trash, with its unedited bootstrapped copies.

    \b
    Examples:
      thyma delete thyma-mem-7k2m9qx4td
    """
    api = server()
    path = api.project_path("memories", memory_id)

    def send(force: bool) -> Any:
        return api.request(
            "DELETE", path, query={"dry_run": dry_run, "force": force, "user_id": user_id}
        )

    try:
        reply = send(force)
    except Refused as refusal:
        if refusal.code != "pointed_at" or not on_terminal():
            raise
        echo_err(refusal.message)
        reply = send(click.confirm("Delete it all the same?", abort=True, err=True))
    _report(reply)


@project_option
@command
@click.argument("agent")
@click.argument("query")
@selection_option
@dry_run_option
def forget(agent: str, query: str, **options: Any) -> None:
    """Trash an agent's memories that contain all of some keywords.

    It matches whole words, in any letter case, and never by similarity.

    \b
    Examples:
      thyma forget billing-agent "Acme Net-30" --dry-run
    """
    _remove_memories(agent, "forget", query=read_text(query), **options)


@project_option
@command
@click.argument("agent")
@click.option("--older-than", metavar="AGE", callback=check_duration, help="As in 90d, 12h or 2w.")
@click.option("--type", type=MemoryTypeChoice(), help="Default: episodic. Others need an age.")
@selection_option
@dry_run_option
def prune(agent: str, older_than: str | None, type: str | None, **options: Any) -> None:
    """Trash an agent's old episodes, or all of them.

    Age counts from when a memory was last written or repeated. Pinned memories stay.
    Without --older-than, the episodes of the agent's other open sessions stay too.

    \b
    Examples:
      thyma prune billing-agent --older-than 90d
      thyma prune billing-agent --type episodic
    """
    if older_than is None and type != "episodic":
        raise click.UsageError(
            "Give --older-than AGE, or --type episodic for the whole log. "
            "To clear another type, use `thyma wipe-type`."
        )
    _remove_memories(agent, "prune", older_than=older_than, type=type, **options)


@project_option
@command("wipe-type")
@click.argument("agent")
@click.option("--type", type=MemoryTypeChoice(), required=True, help="The type to clear.")
@selection_option
@dry_run_option
def wipe_type(agent: str, type: str, **options: Any) -> None:
    """Trash an agent's memories of one type.

    Pinned memories stay. One that is written again, word for word, gets its ID and history back.

    \b
    Examples:
      thyma wipe-type billing-agent --type semantic
    """
    _remove_memories(agent, "wipe-type", type=type, **options)


@project_option
@command
@click.argument("agent")
@selection_option
@dry_run_option
def wipe(agent: str, **options: Any) -> None:
    """Trash all of an agent's memories, pinned ones too.

    Those that a memory file points at stay.

    \b
    Examples:
      thyma wipe billing-agent --dry-run
    """
    _remove_memories(agent, "wipe", **options)


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@dry_run_option
def purge(memory_id: str, yes: bool, dry_run: bool) -> None:
    """Erase a memory for good. There is no undo.

    Its revisions, the memories that it replaced and its unedited copies go with it. So do
    queued writes of it, and this machine's record of recent commands.

    \b
    Examples:
      thyma purge thyma-mem-7k2m9qx4td
    """
    from thyma.offline.purge import purge as purge_everywhere

    api = server()
    path = api.project_path("memories", memory_id, "purge")
    if on_terminal() and not (yes or dry_run):
        preview = api.post(path, {"dry_run": True})
        _warn_of_pointers(preview)
        click.confirm(f"Erase {', '.join(preview['ids'])} for good?", abort=True, err=True)
    if dry_run:
        reply = api.post(path, {"dry_run": True})
    else:
        reply = purge_everywhere(api, path)
        erase_rule_copies(reply["ids"])
    _warn_of_pointers(reply)
    lines = [f"{'Would erase' if dry_run else 'Erased'} for good: {', '.join(reply['ids'])}"]
    lines += (
        f"Another memory or its history holds the text. To erase it: {suggest('purge', other)}"
        for other in reply["same_text"]
    )
    emit(reply, "\n".join(lines))


@project_option
@command
@user_id_option("The end user.", required=True)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@dry_run_option
def erase(user_id: str, yes: bool, dry_run: bool) -> None:
    """Erase all of an end user's memories for good. There is no undo.

    Their trash and history go too, and so do writes that are still queued on any machine. It takes
    a person's own token, or one from `thyma token create --may-erase`.

    \b
    Examples:
      thyma erase --user-id c-17 --dry-run
    """
    from thyma.offline.purge import erase_end_user

    api = server()
    if dry_run or (on_terminal() and not yes):
        preview = erase_end_user(api, user_id, dry_run=True)
        what = f"{count_memories(preview['count'])} of {user_id} for good"
        if dry_run:
            emit(preview, f"Would erase {what}.")
            return
        click.confirm(f"Erase {what}?", abort=True, err=True)
    reply = erase_end_user(api, user_id)
    erased = f"Erased {count_memories(reply['count'])} of {user_id} for good."
    emit(reply, erased if reply["count"] else f"{user_id} has no memories to erase.")
