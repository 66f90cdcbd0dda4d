"""The project's upkeep: its settings, notices and jobs."""

from datetime import timedelta

import click

from thyma.cli.base import command, emit, project_option, server, table
from thyma.cli.describe import KINDS
from thyma.shared.json_type import Json
from thyma.shared.text.display import counted, since
from thyma.shared.text.durations import parse_duration


def _days(ctx: click.Context, param: click.Parameter, typed: str | None) -> int | None:
    if typed is None or typed.lower() == "off":
        return None if typed is None else 0
    try:
        days, rest = divmod(parse_duration(typed), timedelta(days=1))
    except ValueError:
        days, rest = 0, timedelta()
    if rest or not days:
        raise click.BadParameter("Give whole days, such as 90d, 12w or 1y, or else: off.")
    return days


@project_option
@command
@click.option("--most-facts", type=int, metavar="N", help="Advise compacting above N facts.")
@click.option("--most-rules", type=int, metavar="N", help="Advise compacting above N rules.")
@click.option("--most-episodes", type=int, metavar="N", help="Advise pruning above N episodes.")
@click.option(
    "--retention",
    "retention_days",
    metavar="AGE",
    callback=_days,
    help="How long to keep episodes, or off.",
)
def upkeep(**settings: int | None) -> None:
    """Show or set the project's thresholds and retention, with each job's last run.

    Thresholds apply to each agent separately. Only an owner can change them.

    \b
    Examples:
      thyma upkeep
      thyma upkeep --most-facts 200 --retention 180d
      thyma upkeep --retention off
    """
    api = server()
    path = api.project_path("upkeep")
    is_change = any(value is not None for value in settings.values())
    reply = api.request("PATCH", path, settings) if is_change else api.get(path)
    emit(reply, _describe(reply))


def _describe(reply: Json) -> str:
    most = [counted(reply[f"most_{kind}s"], kind) for kind in ("fact", "rule", "episode")]
    days = reply["retention_days"]
    kept = f"go to the trash after {counted(days, 'day')}" if days else "stay until removed"
    if days and reply["paused"]:
        kept += " (paused on Free)"
    elif due := reply.get("episodes_due"):
        kept += f"; {counted(due, 'episode')} will go at the next pruning"
    rows = [
        ("Thresholds", f"{', '.join(most)} for each agent"),
        ("Episodes", kept),
        *(
            ("Notice", f"{n['agent']} has {counted(n['count'], KINDS.get(n['kind'], 'conflict'))}")
            for n in reply["notices"]
        ),
        *(("Warning", warning) for warning in reply["warnings"]),
    ]
    jobs = [(job["label"], since(job["finished_at"]), job["error"] or "") for job in reply["jobs"]]
    return f"{table(rows)}\n\n{table([('Job', 'Last run', ''), *jobs])}"
