"""Commands that serve coding tools: MCP, the hooks' daemon, and pausing."""

from datetime import UTC, datetime
from pathlib import Path

import click

from thyma.cli.base import command, emit
from thyma.cli.options import check_duration, user_id_option
from thyma.daemon import control
from thyma.hooks.pause import pause as pause_hooks
from thyma.hooks.pause import unpause
from thyma.shared.errors import ThymaError
from thyma.shared.text.display import since
from thyma.shared.text.durations import parse_duration


@command
@click.option(
    "--project", metavar="NAME", help="The project's name or ID, instead of the folder's."
)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The repository to serve. [default: this one]",
)
@user_id_option("Act for this end user in every call.")
def mcp(project: str | None, folder: Path, user_id: str | None) -> None:
    """Serve Thyma's MCP tools on standard input and output.

    A coding tool starts this itself; `thyma install` tells it to. The server has the same tools
    at /mcp, for a bearer token.

    \b
    Examples:
      thyma mcp
      thyma mcp --project shop
    """
    from thyma.mcp.stdio import serve

    serve(folder.resolve() if folder.is_dir() else Path.cwd(), project, user_id)


@command
@click.option("--for", "length", metavar="TIME", callback=check_duration, help="Such as 30m or 2h.")
@click.option("--off", is_flag=True, help="End the pause.")
def pause(length: str | None, off: bool) -> None:
    """Silence every hook, in every tool and project. Commands and MCP go on working.

    \b
    Examples:
      thyma pause
      thyma pause --for 2h
      thyma pause --off
    """
    if off and length:
        raise click.UsageError("Give --for or --off, not both.")
    if off:
        unpause()
        emit({"paused": False, "until": None}, "Hooks are running.")
        return
    duration = parse_duration(length) if length else None
    pause_hooks(None if duration is None else duration.total_seconds())
    until = None if duration is None else datetime.now(UTC) + duration
    text = f"Hooks are paused{f' for {length}' if length else ''}. To end it: thyma pause --off"
    emit({"paused": True, "until": until and until.isoformat(timespec="seconds")}, text)


@command("status")
def daemon_status() -> None:
    """Show whether the daemon runs. It never starts it.

    \b
    Examples:
      thyma daemon status
    """
    if status := control.status():
        text = f"Running as process {status['pid']}, started {since(status['started_at'])}."
        emit({"running": True, **status}, text)
    elif control.is_running():
        raise ThymaError("The daemon does not answer. Run `thyma daemon stop`.", code="frozen")
    else:
        emit({"running": False}, "Not running. The next hook or `thyma context` starts it.")


@command("stop")
def daemon_stop() -> None:
    """Stop the daemon, even a frozen one. It starts again when it is needed.

    \b
    Examples:
      thyma daemon stop
    """
    was_running = control.stop()
    text = "The daemon has stopped." if was_running else "The daemon was not running."
    emit({"running": False, "was_running": was_running}, text)


daemon = click.Group(
    "daemon",
    commands=[daemon_status, daemon_stop],
    help="Inspect or stop the process that answers hooks.",
)
