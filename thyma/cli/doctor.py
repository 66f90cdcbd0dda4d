"""The command that checks this machine's set-up."""

from dataclasses import asdict
from pathlib import Path

import click

from thyma.cli.base import command, emit
from thyma.client.project_file import worktree_of
from thyma.install.doctor import Check, run_checks
from thyma.shared.errors import Unreachable
from thyma.shared.text.display import since

_MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}


@command
def doctor() -> None:
    """Check the server, token, plan, daemon and each coding tool, and name any fix.

    It shows when each hook last fired in this worktree, and changes nothing. It exits with 1 if it
    finds a problem, or with 3 if the server cannot be reached. Warnings alone exit with 0.

    \b
    Examples:
      thyma doctor
    """
    checks = list(run_checks(worktree_of(Path.cwd())))
    is_healthy = all(check.status != "problem" for check in checks)
    width = max(len(check.name) for check in checks)
    text = "\n".join(_describe(check, width) for check in checks)
    emit({"ok": is_healthy, "checks": list(map(asdict, checks))}, text)
    if any(check.code == Unreachable.code for check in checks):
        raise click.exceptions.Exit(Unreachable.exit_code)
    raise click.exceptions.Exit(0 if is_healthy else 1)


def _describe(check: Check, width: int) -> str:
    more = []
    if any(check.last_fired.values()):
        more += [f"{event:<15} {since(at)}" for event, at in check.last_fired.items()]
    if check.fix:
        more.append(f"Fix: {check.fix}")
    first = f"{_MARKS[check.status]} {check.name:<{width}}  {check.detail}"
    return f"\n{' ' * (width + 4)}".join([first, *more])
