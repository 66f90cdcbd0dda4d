"""Commands for the local stack."""

import signal
import sys
from contextlib import suppress
from typing import Any

import click

from thyma import __version__
from thyma.cli.base import command, echo_err, emit
from thyma.cli.dashboard import sign_in_link
from thyma.client import config
from thyma.client.caller import connect
from thyma.client.http import Api
from thyma.daemon import control as daemon
from thyma.shared.errors import ThymaError, Unreachable
from thyma.stack import backups, banner, launch, lifecycle, overview, paths, state
from thyma.stack.source import source_digest


@command
@click.option("--detach", "-d", is_flag=True, help="Keep running in the background.")
@click.option("--host", help="Address to listen on; remembered. Initially 127.0.0.1.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Port to listen on; remembered. Initially 8470 if it is free. 0 picks a free one.",
)
def up(detach: bool, host: str | None, port: int | None) -> None:
    """Start Postgres, Redis, Celery and the web server on this machine.

    The first start downloads what it needs, creates an owner, a project and a token, and sets
    up this machine's CLI. With DATABASE_URL or REDIS_URL set, it uses that server instead, and
    keeps using it until it is run with the variable empty. It also replaces this machine's
    token if that was revoked.

    \b
    Examples:
      thyma up
      thyma up --detach --port 9000
      DATABASE_URL=postgres://thyma@db.internal/thyma thyma up
    """
    wanted = launch.requested(host=host, port=port)
    supervisor = lifecycle.start(wanted, attached=not detach)
    if supervisor is None and wanted.differs_from(launch.load_saved()):
        echo_err("Your new settings were not applied. Run `thyma down`, then this command again.")
    is_foreground = supervisor is not None and not detach
    _announce(was_running=supervisor is None, is_foreground=is_foreground)
    if supervisor is None:
        _warn_of_other_code()
    elif is_foreground:
        _wait_in_foreground(supervisor)


def _warn_of_other_code() -> None:
    local, current = config.local_server(), state.read()
    if not (local and current) or current.source == source_digest():
        return
    running, installed = "was started before Thyma's code changed", "the new code"
    with suppress(ThymaError):
        if (version := Api(local.url, local.token).get("/status")["version"]) != __version__:
            running, installed = f"is Thyma {version}", __version__
    echo_err(
        f"\nThe running server {running}. To run {installed} instead, run `thyma down`, then this "
        "command again."
    )


def _announce(*, was_running: bool, is_foreground: bool) -> None:
    current = state.read()
    if current is None:
        raise ThymaError(f"Thyma stopped right after it started. See {paths.logs_dir()}")
    stack = overview.describe()
    stop = "Press Ctrl-C to stop." if is_foreground else f"To stop: {banner.command_line('down')}"
    link = _sign_in_link()
    if link is None and (local := config.local_server()):
        lifecycle.renew_token(local)
        link = _sign_in_link()
    steps = banner.next_steps(on_free=_is_on_free())
    dashboard = f"Open the dashboard (this link works once): {link}\n" if link else ""
    emit(
        {"url": current.url, "running": True, "was_running": was_running, "sign_in_url": link}
        | stack,
        f"Thyma is {'already ' if was_running else ''}running at {current.url}\n"
        f"Its data is in {stack['data']}\n{dashboard}\n{steps}\n\n{stop}",
    )
    sys.stdout.flush()


def _sign_in_link() -> str | None:
    """A sign-in link for the local stack, whatever server this folder or THYMA_URL names."""
    local = config.local_server()
    # The link is optional here. `thyma dashboard` reports why it cannot be made.
    with suppress(ThymaError):
        if local:
            return sign_in_link(Api(local.url, local.token), None)["url"]
    return None


def _is_on_free() -> bool:
    local = config.local_server()
    with suppress(ThymaError):
        if local and local.project:
            project = Api(local.url, local.token).get(f"/projects/{local.project}")
            return bool(project["plan"] == "free")
    return False


def _wait_in_foreground(supervisor: lifecycle.Supervisor) -> None:
    # Unlike Ctrl-C, SIGTERM may be a system shutdown, so it leaves automatic restart enabled.
    signal.signal(signal.SIGTERM, lambda *_: supervisor.terminate())
    try:
        status = supervisor.wait()
    except KeyboardInterrupt:
        echo_err("Stopping...")
        lifecycle.stop()
        return
    if status != 0:
        raise ThymaError("The supervisor died, and the stack stopped with it. Run `thyma up`.")


@command
def down() -> None:
    """Stop the local stack. The data stays, and nothing restarts it until `thyma up`.

    \b
    Examples:
      thyma down
    """
    daemon.stop()
    was_running = lifecycle.stop()
    text = "Thyma has stopped." if was_running else "Thyma was not running."
    emit({"running": False, "was_running": was_running}, text)


@command
def status() -> None:
    """Show the server, the project, the state of search and the local processes.

    It never starts the stack, and exits with 3 if the server cannot be reached.

    \b
    Examples:
      thyma status
      thyma status --json
    """
    report: dict[str, Any] = dict.fromkeys(["url", "project", "project_id", "search", "data"])
    report |= {"running": False, "processes": [], "warnings": []}
    try:
        _fill_in(report)
    finally:  # A partial report helps to diagnose the failure.
        emit(report, _as_text(report))


def _fill_in(report: dict[str, Any]) -> None:
    try:
        connection = connect(autostart=False)
    except Unreachable:
        _fill_in_local(report)
        raise
    report["url"] = connection.url
    if connection.server.is_local:
        _fill_in_local(report)
    report |= connection.get("/status") | {"running": True}
    if connection.server.is_local and (failure := backups.warning()):
        report["warnings"].append(failure)
    project = connection.get(connection.project_path())
    report |= {"project": project["name"], "project_id": project["id"], "plan": project["plan"]}
    report["plan_warning"] = project["plan_warning"]


def _fill_in_local(report: dict[str, Any]) -> None:
    if local := config.local_server():
        report |= {"url": local.url, **overview.describe()}
    if cause := overview.why_unreachable():
        raise Unreachable(cause)


def _as_text(report: dict[str, Any]) -> str:
    health = f"running, version {report['version']}" if report["running"] else "not available"
    rows = {
        "Server": f"{report['url']} ({health})" if report["url"] else "none",
        "Project": report["project"] and f"{report['project']} ({report['plan'].title()})",
        "Plan": report.get("plan_warning"),
        "Search": report["search"] and _search_text(report["search"]),
        "Data": report["data"],
        "Logs": report.get("logs"),
        "Processes": ", ".join(_process_text(process) for process in report["processes"]),
    }
    lines = [*rows.items(), *(("Warning", warning) for warning in report["warnings"])]
    return "\n".join(f"{label:<10} {value}" for label, value in lines if value)


def _search_text(search: dict[str, Any]) -> str:
    return f"{search['mode']}: {search['detail']}" if search["detail"] else str(search["mode"])


def _process_text(process: dict[str, Any]) -> str:
    condition = f"pid {process['pid']}" if process["running"] else "down"
    restarts = f", restarts: {process['restarts']}" if process["restarts"] else ""
    return f"{process['name']} ({condition}{restarts})"
