"""Listing corrections and failures, and exporting all that a project has learned."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

import click

from thyma.cli.base import (
    command,
    current_target,
    echo_err,
    emit,
    is_on_free,
    project_option,
    read_text,
    server,
    suggest,
    table,
    wants_json,
)
from thyma.cli.guard import sync_guard_cache
from thyma.client.tool_session import enclosing_session
from thyma.guard.failures.machine import machine_id
from thyma.offline import spool
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.corrections import Correction
from thyma.shared.json_type import Json
from thyma.shared.text.display import printable, shorten, since


@project_option
@command
@click.option("--add", "added", metavar="TEXT", help='Save one, such as "use bun instead of npm".')
@click.option("--remove", "removed", metavar="TERM", help="Take one back, by its term or its ID.")
def corrections(added: str | None, removed: str | None) -> None:
    """List what users have told agents to use, or never to use.

    Every agent is warned before a command that goes against one. A later correction replaces
    an earlier one that it contradicts. One that an agent adds is shown as that agent's report.

    \b
    Examples:
      thyma corrections
      thyma corrections --add "never run make db-reset"
      thyma corrections --add "never use axios outside src/api/client.ts"
      thyma corrections --remove npm
    """
    if added is not None and removed is not None:
        raise click.UsageError("Give --add or --remove, not both.")
    if added is not None:
        return _add(read_text(added))
    if removed is not None:
        return _remove(removed.strip())
    rows = _listed()
    cells = [
        [
            row["id"] or "(queued)",
            row["type"],
            row["wrong"] or "",
            row["right"] or "(never)",
            f"{row['reported_by']}'s report" if row["reported_by"] else "the user",
            row["scope"],
        ]
        for row in rows
    ]
    empty = "No corrections yet."
    if not (rows or is_on_free()):
        empty += ' Tell an agent "use bun instead of npm", or pass that to --add.'
    heading = ["ID", "TYPE", "WRONG", "RIGHT", "FROM", "SCOPE"]
    emit({"corrections": rows}, table([heading, *cells]) if rows else empty)
    return None


def _listed() -> list[Json]:
    from thyma.guard.cache import guard_cache_for

    target = current_target()
    try:
        api = server()
        sync_guard_cache(target)
        return list(api.get(api.project_path("corrections"))["corrections"])
    except Unreachable as outage:
        knowledge = guard_cache_for(target)
        if not (knowledge.state or knowledge.corrections):
            raise
        echo_err(f"From this machine's copy, which may be behind. {outage.message}")
        return [{"id": id_ or None, **asdict(each)} for each, id_ in knowledge.corrections.items()]


def _add(text: str) -> None:
    from thyma.guard.corrections.prompts import parse_corrections

    if not (found := parse_corrections(text)):
        raise ThymaError(
            'That is not a correction. Write "use X instead of Y", "always use X" or '
            '"never use Y", with backticks around a term of several words. Save any other '
            "rule with `thyma practice`.",
            code="invalid",
        )
    api = server()
    sync_guard_cache(api.target)
    # An agent's shell may hold a person's own token, so the token alone does not tell.
    origin = {"reported": True} if enclosing_session(api.target) else {}
    bodies = [
        {"type": each.type, "wrong": each.wrong, "right": each.right, "scope": each.scope}
        for each in found
    ]
    rows = [body | api.post(api.project_path("corrections"), body | origin) for body in bodies]
    sync_guard_cache(api.target)
    lines = [
        f"Saved {row['id']}: {each.summary}. Undo: {suggest('undo', row['change'])}"
        for each, row in zip(found, rows, strict=True)
    ]
    emit({"corrections": rows}, "\n".join(lines))


def _remove(term: str) -> None:
    waiting = (each for each in spool.entries_for(current_target()) if each.kind == "correction")
    queued = {each.id for each in waiting if Correction.from_json(each.body).names(term)}
    spool.drop(queued)
    try:
        api = server()
        rows = api.get(api.project_path("corrections"))["corrections"]
    except Unreachable:
        if not queued:
            raise
        rows = []
    named = [
        row for row in rows if term.lower() in (row["id"], (row["wrong"] or row["right"]).lower())
    ]
    if queued and not named:
        return emit({"ids": [], "change": None}, "Removed it before it was sent.")
    if not named:
        raise ThymaError(
            f"No correction is about {shorten(term, 60)!r}. `thyma corrections` lists them.",
            code="not_found",
        )
    change = api.request("DELETE", api.project_path("memories", named[-1]["id"]))["change"]
    sync_guard_cache(api.target)
    text = f"Removed: {Correction.from_json(named[-1]).summary}. Undo: {suggest('undo', change)}"
    return emit({"ids": [named[-1]["id"]], "change": change}, text)


@project_option
@command
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option("--all", "with_retired", is_flag=True, help="Also those that warn no more.")
@click.option("--retire", "retired", metavar="ID", help="Stop one's warning, until it fails again.")
def failures(limit: int, with_retired: bool, retired: str | None) -> None:
    """List the failed commands that agents are warned of, the most important first.

    \b
    Examples:
      thyma failures
      thyma failures --retire thyma-mem-7k2m9qx4td
    """
    api = server()
    sync_guard_cache(api.target)
    if retired:
        row = api.post(api.project_path("failures", retired, "retire"))
        sync_guard_cache(api.target)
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


@project_option
@command
@click.option(
    "--format", "form", type=click.Choice(["jsonl", "markdown"]), default="jsonl", show_default=True
)
def experience(form: str) -> None:
    """Export corrections, procedures, failures, and the guard's settings and counts.

    \b
    Examples:
      thyma experience > experience.jsonl
      thyma experience --format markdown > EXPERIENCE.md
    """
    from thyma.guard.markdown_export import as_markdown

    api = server()
    sync_guard_cache(api.target)
    lines = _lines(api.stream(api.project_path("experience", "export")))
    if form == "markdown" and not wants_json():
        lines = map(printable, as_markdown(map(json.loads, lines)))
    for line in lines:
        click.echo(line)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from map(bytes.decode, whole)
