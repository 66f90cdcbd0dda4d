"""Commands for the people who run the server."""

import shlex
from datetime import datetime

import click

from thyma.cli.base import command, echo_err, emit, on_terminal, table
from thyma.cli.plans import describe_expiry, describe_plan
from thyma.client.caller import connect
from thyma.client.http import segment
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted, since

_PLANS = click.Choice(["free", "pro"], case_sensitive=False)


@command
@click.argument("project", required=False)
@click.argument(
    "action",
    required=False,
    type=click.Choice(["free", "pro", "approve", "decline"], case_sensitive=False),
)
@click.option(
    "--until",
    "last_day",
    metavar="DATE",
    type=click.DateTime(["%Y-%m-%d"]),
    help="With pro or approve: the last day, in UTC. 14 days of grace follow.",
)
@click.option(
    "--repository",
    metavar="URL",
    help="With approve: refuse unless the request is for this one, or for none if it is ''.",
)
@click.option("--reason", help="With decline: what to tell the owners.")
def plan(
    project: str | None,
    action: str | None,
    last_day: datetime | None,
    repository: str | None,
    reason: str | None,
) -> None:
    """List every project's plan, set one, or decide a request for Pro.

    `pro` replaces any earlier grant. `free` takes effect at once and deletes nothing.
    `approve` and `decline` answer the owners' open request. On a terminal, `approve`
    without --repository asks before it approves a repository.

    \b
    Examples:
      thyma admin plan
      thyma admin plan shop pro --until 2030-06-30
      thyma admin plan shop free
      thyma admin plan shop decline --reason "Use the platform project"
    """
    if last_day and action not in ("pro", "approve"):
        raise click.UsageError("--until goes with PROJECT pro or PROJECT approve.")
    if repository is not None and action != "approve":
        raise click.UsageError("--repository goes with PROJECT approve.")
    if reason is not None and action != "decline":
        raise click.UsageError("--reason goes with PROJECT decline.")
    api = connect()
    if project is None:
        reply = api.get("/admin/projects")
        emit(reply, _listing(reply["projects"]))
        return
    path = f"/admin/projects/{segment(project)}"
    if action == "approve" and repository is None and on_terminal():
        repository = _confirm_repository(api.get(path))
    body = {
        "until": last_day and last_day.date().isoformat(),
        "reason": reason,
        "repository": repository,
    }
    if action is None:
        usage = api.get(path)
    elif action in ("free", "pro"):
        usage = api.request("PUT", f"{path}/plan", body | {"plan": action})
    else:
        usage = api.post(f"{path}/request/{action}", body)
    lines = [describe_plan(usage["name"], usage), *_request_lines(usage)]
    if action is None:
        sizes = (counted(usage["members"], "member"), counted(usage["agents"], "agent"))
        lines.insert(1, f"It has {', '.join(sizes)} and {count_memories(usage['memories'])}.")
    elif action == "decline":
        lines.insert(0, "Declined the request.")
    emit(usage, "\n".join(lines))


def _confirm_repository(usage: Json) -> str:
    """The open request's repository, or "". An owner may have changed it since it was listed."""
    repository: str = (usage["request"] or {}).get("repository") or ""
    if repository:
        echo_err(f"The request is for {repository}, which the server could not check.")
        click.confirm("Approve it as public?", abort=True, err=True)
    return repository


def _listing(projects: list[Json]) -> str:
    if not projects:
        return "This server has no projects."
    heading = ("PROJECT", "ID", "OWNERS", "PLAN", "EXPIRY", "AGENTS", "MEMORIES", "LAST WRITE")
    rows = [
        (
            *(each["name"], each["id"], ", ".join(each["owners"]), each["plan"].title()),
            describe_expiry(each).removeprefix("until ") or "-",
            *(each["agents"], f"{each['memories']:,}", since(each["last_write_at"])),
        )
        for each in projects
    ]
    requests = [line for each in projects for line in _request_lines(each)]
    return "\n".join([table([heading, *rows]), *requests])


def _request_lines(usage: Json) -> list[str]:
    if not (request := usage["request"]):
        return []
    who = request["user"] or "An owner"
    lines = ["", f"{who} asked for Pro for {usage['name']}, {since(request['created_at'])}."]
    if request["message"]:
        lines.append(f"  Message: {request['message']}")
    approve = ["thyma", "admin", "plan", usage["id"], "approve"]
    approve += ["--repository", request["repository"] or ""]
    if request["repository"]:
        lines.append(f"  Repository, which the server could not check: {request['repository']}")
    return [*lines, f"  {shlex.join(approve)}   (or decline)"]


@command("new-projects")
@click.option("--admins", type=_PLANS, help="For an admin's own projects. Initially pro.")
@click.option("--others", type=_PLANS, help="For everyone else's. Initially free.")
def new_projects(admins: str | None, others: str | None) -> None:
    """Show or set the plan that new projects start on.

    \b
    Examples:
      thyma admin new-projects --others pro
    """
    reply = connect().request("PATCH", "/admin/new-projects", {"admins": admins, "others": others})
    emit(
        reply,
        f"An admin's new projects start on {reply['admins'].title()}, "
        f"and everyone else's on {reply['others'].title()}.",
    )


admin = click.Group("admin", commands=[plan, new_projects], help="Administer the server's plans.")
