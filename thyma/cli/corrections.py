"""The command that lists, adds and removes corrections."""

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
)
from thyma.cli.describe import scope_label
from thyma.cli.local_copy import refresh_guard_cache
from thyma.cli.options import cue_option
from thyma.client.tool_session import enclosing_session
from thyma.offline import spool
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.guard.corrections import Correction
from thyma.shared.json_type import Json
from thyma.shared.text.display import shorten


@project_option
@command
@click.option("--add", "added", metavar="TEXT", help='Save one, such as "use bun instead of npm".')
@click.option("--remove", "removed", metavar="TERM", help="Remove one, by its term or its ID.")
@click.option("--personal", is_flag=True, help="With --add: for you alone, in all your projects.")
@cue_option
def corrections(
    added: str | None, removed: str | None, personal: bool, cues: tuple[str, ...]
) -> None:
    """List what users have told agents to use, or never to use.

    Every agent is warned before a command that violates one. A later correction replaces
    an earlier one that it contradicts. One that an agent adds is shown as that agent's report.

    \b
    Examples:
      thyma corrections
      thyma corrections --add "never run make db-reset"
      thyma corrections --add "never use axios outside src/api/client.ts" --cue "call an API"
      thyma corrections --remove npm
    """
    if added is not None and removed is not None:
        raise click.UsageError("Give --add or --remove, not both.")
    if added is not None:
        return _add(read_text(added), personal, cues)
    if personal or cues:
        raise click.UsageError(f"{'--personal' if personal else '--cue'} goes with --add.")
    if removed is not None:
        return _remove(removed.strip())
    rows = _fetch_corrections()
    cells = [
        [
            row["id"] or "(queued)",
            row["type"],
            row["wrong"] or "",
            row["right"] or "(never)",
            f"{row['reported_by']}'s report" if row["reported_by"] else "the user",
            "; ".join(filter(None, [scope_label(row), row["scope"]])),
        ]
        for row in rows
    ]
    empty = "No corrections yet."
    if not (rows or is_on_free()):
        empty += ' Tell an agent "use bun instead of npm", or pass that to --add.'
    heading = ["ID", "TYPE", "WRONG", "RIGHT", "FROM", "SCOPE"]
    emit({"corrections": rows}, table([heading, *cells]) if rows else empty)
    return None


def _fetch_corrections() -> list[Json]:
    from thyma.guard.cache import guard_cache_for

    target = current_target()
    try:
        api = server()
        refresh_guard_cache(target)
        return list(api.get(api.project_path("corrections"))["corrections"])
    except Unreachable as outage:
        cache = guard_cache_for(target)
        if not (cache.state or cache.corrections):
            raise
        echo_err(f"From this machine's copy, which may be out of date. {outage.message}")
        return [{"id": id_ or None, **asdict(each)} for each, id_ in cache.corrections.items()]


def _add(text: str, personal: bool, cues: tuple[str, ...]) -> None:
    from thyma.guard.corrections.prompts import is_for_all_projects, parse_corrections

    if not (found := parse_corrections(text)):
        raise ThymaError(
            'That is not a correction. Write "use X instead of Y", "always use X" or '
            '"never use Y", with backticks around a term of several words. Save any other '
            "rule with `thyma practice`.",
            code="invalid",
        )
    api = server()
    refresh_guard_cache(api.target)
    # An agent's shell may hold the user's own token, so the token does not show who is calling.
    origin = {"reported": True} if enclosing_session(api.target) else {}
    personal = personal or is_for_all_projects(text)
    bodies = [each.to_json() | {"personal": personal, "cues": cues} for each in found]
    whom = " for all your projects" if personal else ""
    rows = [body | api.post(api.project_path("corrections"), body | origin) for body in bodies]
    refresh_guard_cache(api.target)
    lines = []
    for each, row in zip(found, rows, strict=True):
        undo = suggest("undo", row["change"])
        lines.append(f"Saved {row['id']}{whom}: {each.summary}. Undo: {undo}")
        lines += [f"It replaces the earlier correction {earlier}." for earlier in row["replaced"]]
    emit({"corrections": rows}, "\n".join(lines))


def _remove(term: str) -> None:
    queued_corrections = (
        each for each in spool.entries_for(current_target()) if each.kind == "correction"
    )
    queued = {each.id for each in queued_corrections if Correction.from_json(each.body).names(term)}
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
    refresh_guard_cache(api.target)
    text = f"Removed: {Correction.from_json(named[-1]).summary}. Undo: {suggest('undo', change)}"
    return emit({"ids": [named[-1]["id"]], "change": change}, text)
