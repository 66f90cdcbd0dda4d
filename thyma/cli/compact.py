"""Commands that merge, replace and distil memories."""

import json
import sys
from collections import Counter
from typing import BinaryIO

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    emit_json,
    project_option,
    server,
    suggest,
    wants_json,
)
from thyma.cli.describe import summary, undo_hint, warn_of_secrets
from thyma.cli.local_copy import refresh_local_copy
from thyma.cli.options import dry_run_option, whose_option
from thyma.cli.plan_files import read_plan
from thyma.cli.rule_copies import update_rule_copies
from thyma.client.connection import Connection
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories, counted, terminal_safe_json

_PROBLEMS = {
    "conflict": ("conflict", "conflicts"),
    "duplicate": ("duplicate", "duplicates"),
    "outdated": ("likely outdated entry", "likely outdated entries"),
    "recurring": ("recurring episode", "recurring episodes"),
}
_MAX_STEPS_SHOWN = 30
_MAX_MEMORIES_SHOWN = 6
_MAX_OUTCOMES_SHOWN = 50


@project_option
@command
@click.argument("agent")
@click.option("--apply", "plan", type=click.File("rb"), metavar="PLAN", help="Carry out this plan.")
@click.option("--dismiss", is_flag=True, help="Dismiss the compaction notice.")
@dry_run_option
def compact(agent: str, plan: BinaryIO | None, dismiss: bool, dry_run: bool) -> None:
    """Merge an agent's duplicates, settle its conflicts and distil its episodes.

    It prints a plan, as JSON unless on a terminal, and changes no memory. Thyma only guesses, so
    read the plan, and give each step the action that is right:

    \b
      merge    `survivor` stays and replaces the others
      rewrite  `into`, which you write, replaces them all
      delete   they go to the trash
      keep     they stay, and are not suggested again

    --apply runs it as one change with one undo. Old IDs resolve to their successors, and memories
    that the plan does not list stay. If one that it lists has changed, the plan is refused.

    To compact by hand instead, run the three commands below. Keep the newer of two facts that
    conflict, and the more descriptive of two that agree. A fact learned again word for word gets
    its ID and history back; the rest stay in the trash for 30 days.

    \b
      thyma export AGENT --type semantic > facts.jsonl
      thyma wipe-type AGENT --type semantic
      thyma learn AGENT TEXT    # once for each fact worth keeping

    After either, or --dismiss, the notice returns only when the store has grown by a quarter.
    Both ways need Pro. On the Free plan, a wiped fact can be restored but not learned again.

    \b
    Examples:
      thyma compact billing-agent > plan.json
      thyma compact billing-agent --apply plan.json
      thyma compact billing-agent --dismiss
    """
    if plan and dismiss:
        raise click.UsageError("Give --apply or --dismiss, not both.")
    if dry_run and not plan:
        raise click.UsageError("--dry-run goes with --apply. Without it, no memory changes anyway.")
    body = read_plan(plan) if plan else None
    api = server()
    path = api.project_path("agents", agent, "compaction")
    if body is not None:
        done = api.request("POST", f"{path}/apply", body, query={"dry_run": dry_run})
        warn_of_secrets(done)
        emit(done, _describe_outcome(done, dry_run))
    elif dismiss:
        emit(api.post(f"{path}/dismiss"), "Dismissed until a store has grown by a quarter.")
    else:
        _print_plan(api, api.post_idempotent(f"{path}/plan", {}))


def _print_plan(api: Connection, plan: Json) -> None:
    if wants_json():
        emit_json(plan)
    elif sys.stdout.isatty():
        steps = "".join(_describe_step(step) for step in plan["steps"][:_MAX_STEPS_SHOWN])
        emit(plan, steps + _advice(api, plan, is_saved=False))
    else:
        click.echo(terminal_safe_json(json.dumps(plan, ensure_ascii=False, indent=2)))
        echo_err(_advice(api, plan, is_saved=True))


def _describe_step(step: Json) -> str:
    lines = [f"{step['problem'].title()}: {step['why']}"]
    for memory in step["memories"][-_MAX_MEMORIES_SHOWN:]:
        action = "keep " if step.get("survivor") in (None, memory["id"]) else "merge"
        lines.append(f"  {action}  {memory['id']}  {memory['written']}  {summary(memory)}")
    if (more := len(step["memories"]) - _MAX_MEMORIES_SHOWN) > 0:
        lines.append(f"  … and {more:,} more")
    return "\n".join(lines) + "\n\n"


def _advice(api: Connection, plan: Json, *, is_saved: bool) -> str:
    if not plan["steps"]:
        return f"Nothing to do: {plan['agent']} has no duplicates, conflicts or outdated entries."
    problems = Counter(step["problem"] for step in plan["steps"])
    lines = [f"Found {', '.join(counted(n, *_PROBLEMS[each]) for each, n in problems.items())}."]
    if plan["steps_left_out"]:
        lines.append(f"{counted(plan['steps_left_out'], 'more step')} will be in the next plan.")
    if api.is_on_free():
        lines.append("Applying a plan needs Thyma Pro (free for eligible public repositories).")
        return "\n".join(lines)
    if not is_saved:
        lines.append(f"Save the plan: {suggest('compact', plan['agent'])} > plan.json")
    apply = suggest("compact", plan["agent"], "--apply", "plan.json")
    return "\n".join([*lines, f"Check each step's action, then: {apply}"])


def _describe_outcome(done: Json, dry_run: bool) -> str:
    outcomes = [
        *(f"  {new}  is new" for new in done["created"]),
        *(f"  {old}  → {new}" for old, new in done["replaced"].items()),
        *(f"  {old}  → the trash" for old in done["deleted"]),
    ]
    if len(outcomes) > _MAX_OUTCOMES_SHOWN:
        outcomes[_MAX_OUTCOMES_SHOWN:] = [f"  … and {len(outcomes) - _MAX_OUTCOMES_SHOWN:,} more"]
    counts = {name: len(done[name]) for name in ("kept", "replaced", "deleted")}
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    verb = "Would account" if dry_run else "Accounted"
    headline = f"{verb} for {count_memories(sum(counts.values()))}: {tally}."
    return "\n".join([headline, *outcomes, *undo_hint(done)])


@project_option
@command
@click.argument("old_id", metavar="ID")
@click.option("--with", "new_id", required=True, metavar="ID", help="The memory that stays.")
@whose_option
def replace(old_id: str, new_id: str, user_id: str | None) -> None:
    """Replace a memory with another that is already stored.

    The old ID then resolves to the new memory, which takes over its pin and its tags.

    \b
    Examples:
      thyma replace thyma-mem-7k2m9qx4td --with thyma-mem-3xq8w2vdn5
    """
    api = server()
    path = api.project_path("memories", old_id, "replace")
    memory = api.request("POST", path, {"successor": new_id}, query={"user_id": user_id})
    refresh_local_copy(memory)
    update_rule_copies()
    emit(memory, "\n".join([f"{memory['id']} replaces {old_id}.", *undo_hint(memory)]))
