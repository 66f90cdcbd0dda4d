"""Recording, reading and approving procedures."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypeVar

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    is_on_free,
    on_terminal,
    project_option,
    read_text,
    server,
    suggest,
    table,
)
from thyma.cli.local_copy import refresh_guard_cache
from thyma.cli.replay import describe_confidence, describe_steps, replay
from thyma.client.connection import Connection
from thyma.procedures import approvals
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.procedures import DEFAULT_TIMEOUT_SECONDS, Step, digest_of, steps_from
from thyma.shared.text.display import counted, shorten, since
from thyma.shared.text.durations import parse_duration

Callback = TypeVar("Callback", bound=Callable[..., Any])


@click.group
def procedure() -> None:
    """Record and replay workflows of several commands.

    `context` suggests one that fits the task. Each run is counted, and a procedure disables
    itself once fewer than 30% of five or more runs have succeeded.
    """


def _seconds(ctx: click.Context, param: click.Parameter, typed: str) -> int:
    try:
        return int(parse_duration(f"{typed}s" if typed.isdigit() else typed).total_seconds())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _step_options(callback: Callback) -> Callback:
    options = (
        click.option(
            "--folder",
            default=".",
            metavar="PATH",
            help="Where to run, from the repository's root.",
        ),
        click.option("--pre", default="", metavar="CMD", help="Must succeed beforehand."),
        click.option("--post", default="", metavar="CMD", help="Must succeed afterwards."),
        click.option(
            "--timeout",
            default=str(DEFAULT_TIMEOUT_SECONDS),
            metavar="TIME",
            callback=_seconds,
            help="For each command, such as 90 or 5m. Default: 10m.",
        ),
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


@project_option
@command
@click.argument("name")
@click.option(
    "--step", "commands", multiple=True, metavar="CMD", help="A command. Repeat it for more."
)
@click.option(
    "--from-session",
    is_flag=True,
    help="Take the successful commands of this worktree's latest session.",
)
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help="With --from-session: only the last N."
)
@click.option("--description", metavar="TEXT", help="When to use it. `context` matches on this.")
@click.option("--agent", help="Its author. Default: the current agent.")
@_step_options
def record(
    name: str,
    commands: tuple[str, ...],
    from_session: bool,
    last: int | None,
    description: str | None,
    agent: str | None,
    folder: str,
    pre: str,
    post: str,
    timeout: int,
) -> None:
    """Save a procedure, or give an existing one new steps.

    --pre belongs to the first step and --post to the last. Use add-step to give each its own.

    \b
    Examples:
      thyma procedure record release --step 'make test' --step 'make dist' --pre 'git diff --quiet'
      thyma procedure record set-up --from-session --last 3 --description 'Set up a checkout'
    """
    if bool(commands) == from_session or (last and not from_session):
        raise click.UsageError("Give --step CMD once or more, or --from-session.")
    api = server()
    if from_session:
        from thyma.procedures.sessions import steps_of_session

        steps = steps_of_session(api.target)[-(last or 0) :]
    else:
        steps = [Step(read_text(each), folder) for each in commands]
    steps = [replace(step, timeout=timeout) for step in steps]
    steps[0] = replace(steps[0], precondition=pre)
    steps[-1] = replace(steps[-1], postcondition=post)
    _save(api, {"name": name, "description": description, "agent": agent}, steps, is_approved=True)


@project_option
@command("add-step")
@click.argument("name")
@click.argument("typed", metavar="CMD")
@_step_options
def add_step(name: str, typed: str, folder: str, pre: str, post: str, timeout: int) -> None:
    """Add a step to the end of a procedure.

    \b
    Examples:
      thyma procedure add-step release 'bun run build' --folder web --timeout 5m
    """
    api = server()
    known = api.get(api.project_path("procedures", name))
    steps = steps_from(known["steps"])
    # Adding to someone else's steps does not approve them.
    is_approved = approvals.is_approved(known["id"], steps)
    steps.append(Step(read_text(typed), folder, pre, post, timeout))
    _save(api, {"name": known["name"], "based_on": known["digest"]}, steps, is_approved=is_approved)


def _save(api: Connection, fields: Json, steps: list[Step], *, is_approved: bool) -> None:
    from thyma.shared.text.redaction import redact

    cleaned = [step.cleaned(lambda text: redact(text).text) for step in steps]
    saved = api.post(api.project_path("procedures"), fields | {"steps": list(map(asdict, cleaned))})
    if is_approved:
        approvals.approve(saved["id"], cleaned)
    refresh_guard_cache(api.target)
    if any(step.has_secret for step in cleaned):
        echo_err(
            "A secret was taken out of a step, which cannot run like that. Use a variable: $TOKEN."
        )
    verb = "Recorded" if saved["is_new"] else "Changed" if saved["change"] else "No change to"
    lines = [f"{verb} {saved['name']} ({saved['id']}).", *describe_steps(cleaned)]
    lines.append(f"Run it: {suggest('procedure', 'replay', saved['name'])}")
    if saved["disabled"]:
        lines.append(f"It is still disabled: {suggest('procedure', 'enable', saved['name'])}")
    if saved["change"]:
        lines.append(f"Undo: {suggest('undo', saved['change'])}")
    emit(saved | {"approved": is_approved}, "\n".join(lines))


def _with_approval(row: Json) -> Json:
    return row | {"approved": approvals.is_approved(row["id"], steps_from(row["steps"]))}


def _describe(row: Json) -> str:
    lines = [f"{row['name']} ({row['id']}, by {row['agent']})", row["description"]]
    lines += describe_steps(steps_from(row["steps"]))
    lines.append(describe_confidence(row))
    return "\n".join(filter(None, lines))


@project_option
@command
@click.argument("name")
@click.option(
    "--runs", type=click.IntRange(1, 1000), default=10, show_default=True, help="How many to list."
)
def show(name: str, runs: int) -> None:
    """Show a procedure's steps, health and latest runs.

    \b
    Examples:
      thyma procedure show release
    """
    api = server()
    refresh_guard_cache(api.target)
    row = _with_approval(api.get(api.project_path("procedures", name), runs=runs))
    lines = [_describe(row)]
    if not row["approved"]:
        lines.append(
            f"Not approved on this machine: {suggest('procedure', 'approve', row['name'])}"
        )
    for run in row["history"]:
        result = (
            "succeeded"
            if run["succeeded"]
            else f"failed at step {run['failed_step']}: {run['reason']}"
        )
        when = since(run["finished_at"])
        lines.append(f"- {when} on {run['machine']}, {run['seconds']:.1f} s, {result}")
        lines += [f"    {line}" for line in run["output"].splitlines()]
    emit(row, "\n".join(lines))


def _all() -> list[Json]:
    api = server()
    refresh_guard_cache(api.target)
    return list(map(_with_approval, api.get(api.project_path("procedures"))["procedures"]))


def _emit_table(rows: list[Json], cells: list[list[object]]) -> None:
    empty = "No procedures yet."
    if not (rows or is_on_free()):
        empty += " `thyma procedure record NAME --step CMD` saves one."
    emit({"procedures": rows}, table(cells) if rows else empty)


@project_option
@command("list")
def list_procedures() -> None:
    """List the project's procedures.

    \b
    Examples:
      thyma procedure list
    """
    rows = _all()
    cells = [
        [
            row["name"],
            len(row["steps"]),
            row["health"],
            "yes" if row["approved"] else "no",
            shorten(row["description"], 60),
        ]
        for row in rows
    ]
    _emit_table(rows, [["NAME", "STEPS", "HEALTH", "APPROVED HERE", "FOR"], *cells])


@project_option
@command
@click.argument("name", required=False)
def health(name: str | None) -> None:
    """Show how often procedures succeed, the worst first.

    \b
    Examples:
      thyma procedure health
    """
    rows = sorted(
        _all(),
        key=lambda row: (
            not row["disabled"],
            2 if row["confidence"] is None else row["confidence"],
        ),
    )
    if name:
        api = server()
        rows = [_with_approval(api.get(api.project_path("procedures", name)))]
    cells = [
        [
            row["name"],
            row["health"],
            "" if row["confidence"] is None else f"{row['confidence']:.2f}",
            row["runs"],
        ]
        for row in rows
    ]
    _emit_table(rows, [["NAME", "HEALTH", "CONFIDENCE", "RUNS"], *cells])


@project_option
@command
@click.argument("name")
def approve(name: str) -> None:
    """Let this machine run steps that were written on another.

    It shows the steps, and on a terminal asks first. Any later change needs a new approval. Only
    a person can approve, not a coding tool or a narrowed token.

    \b
    Examples:
      thyma procedure approve release
    """
    api = server()
    row = api.get(api.project_path("procedures", name))
    steps = steps_from(row["steps"])
    if on_terminal():
        echo_err(_describe(row))
        if not click.confirm("Let this machine run these steps?", err=True):
            raise ThymaError("Not approved.", code="cancelled")
    api.post(api.project_path("procedures", row["id"], "approve"), {"digest": digest_of(steps)})
    approvals.approve(row["id"], steps)
    refresh_guard_cache(api.target)
    heading = f"Approved {counted(len(steps), 'step')} of {row['name']} on this machine."
    emit(
        _with_approval(row), "\n".join([heading, *([] if on_terminal() else describe_steps(steps))])
    )


def _set_enabled(name: str, *, enabled: bool, result: str) -> None:
    api = server()
    # Deliver queued runs first, since they belong to the old count.
    refresh_guard_cache(api.target)
    row = api.request("PATCH", api.project_path("procedures", name), {"enabled": enabled})
    refresh_guard_cache(api.target)
    emit(_with_approval(row), f"{row['name']} is {result}.")


@project_option
@command
@click.argument("name")
def enable(name: str) -> None:
    """Let a procedure run again, with a fresh count of runs.

    \b
    Examples:
      thyma procedure enable release
    """
    _set_enabled(name, enabled=True, result="enabled, with a fresh count of runs")


@project_option
@command
@click.argument("name")
def disable(name: str) -> None:
    """Stop a procedure from running, and from being suggested.

    \b
    Examples:
      thyma procedure disable release
    """
    _set_enabled(name, enabled=False, result="disabled")


@project_option
@command("delete")
@click.argument("name")
def delete_procedure(name: str) -> None:
    """Move a procedure to the trash.

    \b
    Examples:
      thyma procedure delete release
    """
    api = server()
    row = api.get(api.project_path("procedures", name))
    reply = api.request("DELETE", api.project_path("memories", row["id"]))
    refresh_guard_cache(api.target)
    emit(reply, f"Moved {row['name']} to the trash. Undo: {suggest('undo', reply['change'])}")


for subcommand in (
    record,
    add_step,
    show,
    list_procedures,
    approve,
    replay,
    health,
    enable,
    disable,
    delete_procedure,
):
    procedure.add_command(subcommand)
