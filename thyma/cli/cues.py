"""The command that fills in missing cues."""

import json
from typing import BinaryIO

import click

from thyma.cli.base import command, echo_err, emit, project_option, server, suggest, wants_json
from thyma.cli.describe import undo_hint, warn_of_secrets
from thyma.cli.plan_files import read_plan
from thyma.shared.text.display import count_memories, listed, terminal_safe_json


@project_option
@command
@click.argument("agent")
@click.option("--apply", "batch", type=click.File("rb"), metavar="FILE", help="Save these cues.")
def cues(agent: str, batch: BinaryIO | None) -> None:
    """Give cues to an agent's memories that have none.

    A cue is an example task that will need the memory. This prints the next 25 memories as JSON.
    Fill in their `cues` and apply the file, which is one change. Repeat until none is left.

    \b
    Examples:
      thyma cues billing-agent > cues.json
      thyma cues billing-agent --apply cues.json
    """
    body = read_plan(batch) if batch else None
    api = server()
    path = api.project_path("agents", agent, "cues")
    if body is None:
        found = api.post_idempotent(f"{path}/batch", {})
        if wants_json() or not found["missing"]:
            emit(found, f"Every memory of {agent} has cues.")
            return
        click.echo(terminal_safe_json(json.dumps(found, ensure_ascii=False, indent=2)))
        echo_err(f"Fill in `cues`, then run: {suggest('cues', agent, '--apply', 'FILE')}")
        return
    added = api.post(f"{path}/apply", body)
    warn_of_secrets(added)
    done = f"Added cues to {count_memories(len(added['ids']))}."
    lines = [done if added["ids"] else "No cue was added.", *undo_hint(added)]
    if added["skipped"]:
        lines.append(f"Skipped what was deleted or replaced meanwhile: {listed(added['skipped'])}.")
    if added["missing"]:
        lines.append(
            f"{added['missing']:,} still without. The next batch: {suggest('cues', agent)}"
        )
    emit(added, "\n".join(lines))
