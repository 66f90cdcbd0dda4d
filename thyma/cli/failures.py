"""The command that lists and retires failed commands."""

import click

from thyma.cli.base import command, emit, project_option, server
from thyma.cli.local_copy import refresh_guard_cache
from thyma.guard.failures.machine import machine_id
from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten, since


@project_option
@command
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option("--all", "with_retired", is_flag=True, help="Include retired failures.")
@click.option("--retire", "retired", metavar="ID", help="Stop warning of it until it fails again.")
def failures(limit: int, with_retired: bool, retired: str | None) -> None:
    """List the failed commands that agents are warned of, the most important first.

    \b
    Examples:
      thyma failures
      thyma failures --retire thyma-mem-7k2m9qx4td
    """
    api = server()
    refresh_guard_cache(api.target)
    if retired:
        row = api.post(api.project_path("failures", retired, "retire"))
        refresh_guard_cache(api.target)
        return emit(row, f"No more warnings for `{shorten(row['command'], 80)}`.")
    reply = api.get(
        api.project_path("failures"), limit=limit, retired=with_retired, machine=machine_id()
    )
    blocks = list(map(_describe_failure, reply["failures"]))
    if more := reply["total"] - len(blocks):
        blocks.append(f"{more:,} more. Raise --limit to see them.")
    return emit(reply, "\n\n".join(blocks) or "No command is known to fail.")


def _describe_failure(row: Json) -> str:
    when = since(row["last_failed_at"])
    facts = f"{row['id']}, exit code {row['exit_code']}, {row['count']:,}x, last {when}"
    marks = [("only on this machine", row["machine"]), ("retired", row["retired"])]
    lines = [", ".join([facts, *(mark for mark, applies in marks if applies)])]
    lines += row["output"].splitlines()
    lines += [f"Then this worked: {shorten(row['fix'], 200)}"] if row["fix"] else []
    return "\n  ".join([f"$ {shorten(row['command'], 200)}", *lines])
