"""Replaying a procedure: every check first, then the steps, then the record of the run."""

import signal
import socket
import sys
from dataclasses import asdict

import click

from thyma.cli.base import (
    command,
    current_target,
    echo_err,
    emit,
    project_option,
    server,
    suggest,
    wants_json,
)
from thyma.cli.local_copy import refresh_guard_cache
from thyma.client.connection import Target
from thyma.client.tool_session import enclosing_session
from thyma.offline import spool
from thyma.procedures import approvals
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.modes import Mode
from thyma.shared.json_type import Json
from thyma.shared.procedures import Step, digest_of, steps_from
from thyma.shared.text.display import counted


def describe_steps(steps: list[Step]) -> list[str]:
    """The steps in full, for approval.

    Continuation lines are marked, so none can imitate a step.
    """
    lines = []
    for number, step in enumerate(steps, 1):
        texts = [
            f"{number:>3}. {step.command}",
            *(f"     {label}: {value}" for label, value in step.details()),
        ]
        lines += [text.replace("\n", "\n     | ") for text in texts]
    return lines


def describe_confidence(row: Json) -> str:
    if not row["runs"]:
        return f"Health: {row['health']}, with no runs counted."
    runs = f"{row['successes']} of {counted(row['runs'], 'run')}"
    return f"Health: {row['health']}, confidence {row['confidence']:.2f} ({runs})."


def _find(target: Target, name: str) -> Json:
    from thyma.guard.cache import guard_cache_for

    try:
        api = server()
        refresh_guard_cache(target)
        return dict(api.get(api.project_path("procedures", name)))
    except Unreachable as outage:
        for row in guard_cache_for(target).state.get("procedures", []):
            if name.strip().lower() in (row["name"].lower(), row["id"]):
                echo_err(f"From this machine's copy, which may be out of date. {outage.message}")
                return dict(row)
        raise


def _obstacles(row: Json, steps: list[Step]) -> dict[str, str]:
    """The reasons, by error code, that the procedure may not run, apart from the guard."""
    name, found = row["name"], {}
    if row["disabled"]:
        found["disabled"] = (
            f"{name} is disabled. After fixing it, run `{suggest('procedure', 'enable', name)}`."
        )
    if not approvals.is_approved(row["id"], steps):
        found["not_approved"] = (
            f"The steps of {name} were written or changed on another machine. A person must read "
            f"them and run `{suggest('procedure', 'approve', name)}` here."
        )
    if any(step.has_secret for step in steps):
        found["redacted"] = (
            f"A secret was taken out of {name}. Record it again, with a variable in its place."
        )
    return found


def _check(target: Target, steps: list[Step], *, will_run: bool) -> tuple[list[str], list[str]]:
    """The guard's denials and warnings, for every command of every step."""
    from thyma.guard import allowances
    from thyma.guard.environment import guard_environment_at
    from thyma.guard.verdict import MAX_FINDINGS_SHOWN, judge_command

    denials, warnings, allowed = [], [], []
    for number, step in enumerate(steps, 1):
        folder = target.worktree / step.folder
        environment = guard_environment_at(folder, target.environment, target)
        for _, text in step.parts():
            findings = judge_command(text, environment)[:MAX_FINDINGS_SHOWN]
            warnings += [
                f"Step {number}: {each.text}" for each in findings if each.mode is Mode.WARN
            ]
            if not findings or not findings[0].mode.stops:
                continue
            if (denial := allowances.denial_of(text, folder)) and denial.is_allowed:
                allowed.append((text, folder))
            else:
                code = allowances.record_denial(text, folder)
                advice = f"A person can let it through once with `thyma allow {code}`."
                denials.append(f"The guard denies step {number}: {findings[0].text} {advice}")
    for text, folder in allowed if will_run and not denials else []:
        allowances.use_allowance(text, folder)
    return denials, warnings


@project_option
@command
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="Show and check the steps, and run nothing.")
def replay(name: str, dry_run: bool) -> None:
    """Run a procedure on this machine.

    Every step is checked against the guard first, and none runs if one is denied. It stops at the
    first failure, and records the run. With --json, the steps' output goes to standard error.

    \b
    Examples:
      thyma procedure replay release --dry-run
      thyma procedure replay release
    """
    target = current_target()
    row = _find(target, name)
    steps = steps_from(row["steps"])
    obstacles = _obstacles(row, steps)
    denials, warnings = _check(target, steps, will_run=not (dry_run or obstacles))
    if denials:
        obstacles["denied"] = "\n".join(denials)
    if dry_run:
        reply = {"name": row["name"], "steps": row["steps"], "would_run": not obstacles}
        lines = [
            f"{row['name']} {'would not' if obstacles else 'would'} run, in {target.worktree}:",
            *describe_steps(steps),
        ]
        emit(
            reply | {"obstacles": obstacles, "warnings": warnings},
            "\n".join([*lines, *obstacles.values(), *warnings]),
        )
        raise SystemExit(int(bool(denials)))
    if obstacles:
        raise ThymaError(
            "\n".join([*obstacles.values(), "No step was run."]), code=next(iter(obstacles))
        )
    for warning in warnings:
        echo_err(warning)
    _run(target, row, steps)


def _run(target: Target, row: Json, steps: list[Step]) -> None:
    from thyma.guard.cache import guard_cache_for
    from thyma.procedures.running import run_steps

    # A step has its own process group, so it would outlive a replay that died without cleanup.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    output = (sys.stderr if wants_json() else sys.stdout).buffer
    outcome = run_steps(steps, target.worktree, output, echo_err)
    cache, session = guard_cache_for(target), enclosing_session(target)
    run = asdict(outcome) | {
        "agent": target.setting("THYMA_AGENT") or (session.agent if session else ""),
        "procedure": row["id"],
        "digest": digest_of(steps),
        "machine": socket.gethostname(),
    }
    spool.add(entry := spool.new_entry(target, "run", run, by_tool=session is not None))
    refresh_guard_cache(target)
    latest = next(
        (each for each in cache.state.get("procedures", []) if each["id"] == row["id"]), row
    )
    is_queued = any(each.id == entry.id for each in spool.entries())
    if outcome.succeeded:
        lines = [f"{row['name']} succeeded in {outcome.seconds:.1f} s."]
    else:
        lines = [f"{row['name']} failed at step {outcome.failed_step}: {outcome.reason}."]
    lines.append(
        "The run is recorded when the server is back." if is_queued else describe_confidence(latest)
    )
    if latest["disabled"]:
        lines.append("It has disabled itself, and its author has been told.")
    emit(latest | asdict(outcome) | {"queued": is_queued}, "\n".join(lines))
    if not outcome.succeeded:
        raise SystemExit(1)
