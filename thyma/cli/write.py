"""Commands that write and correct memories."""

import shlex
from typing import Any

import click

from thyma.cli.base import (
    Callback,
    command,
    current_target,
    echo_err,
    emit,
    on_terminal,
    project_option,
    read_text,
    server,
    server_for_target,
    suggest,
)
from thyma.cli.describe import KINDS, summary, undo_hint, warn_of_secrets
from thyma.cli.local_copy import refresh_local_copy
from thyma.cli.options import check_duration, cue_option, user_id_option, whose_option
from thyma.cli.rule_copies import update_rule_copies
from thyma.offline.writing import write_or_queue
from thyma.repository.recording import as_edited_in, as_written_in, unmatched_paths
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text.durations import time_after

_OUTCOMES = {
    "created": "Saved {kind} {id}.",
    "reinforced": "Already known: reinforced {kind} {id} (written {times_written} times).",
    "restored": "Brought {kind} {id} back from the trash.",
}
_RELATIONS = {"duplicate": "Likely duplicate of", "conflict": "May conflict with"}

_tag_option = click.option(
    "--tag", "--tags", "tags", multiple=True, metavar="TAG", help="Repeat it, or use commas."
)
_path_option = click.option(
    "--path",
    "paths",
    multiple=True,
    metavar="GLOB",
    help="Show it at these files, relative to the repository's root. Repeat it for more.",
)
_expires_option = click.option(
    "--expires", metavar="AGE", callback=check_duration, help="Trash it after 30d, 12h or the like."
)


def _memory_options(callback: Callback) -> Callback:
    options = (
        cue_option,
        _path_option,
        _tag_option,
        click.option(
            "--private", is_flag=True, help="Keep it from other agents and members, owners aside."
        ),
        click.option("--personal", is_flag=True, help="For you alone, in all your projects."),
        click.option("--pin", "pinned", is_flag=True, help="Put it in every briefing."),
        click.option("--replaces", metavar="ID", help="The memory that this one corrects."),
        user_id_option("Serve it only to requests for this end user."),
        _expires_option,
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


def _split(tags: tuple[str, ...]) -> list[str]:
    return [tag for group in tags for tag in group.split(",")]


def _warn_of_unmatched(paths: tuple[str, ...]) -> None:
    """It is no error, since the file may be yet to come."""
    unmatched = unmatched_paths(current_target().worktree, paths) if paths else {}
    for path, meant in unmatched.items():
        advice = f"Did you mean {meant!r}?" if meant else "Paths start at the repository's root."
        echo_err(f"Warning: the path {path!r} matches no file in this checkout. {advice}")


def _write(
    agent: str, memory_type: str, tags: tuple[str, ...], expires: str | None, **fields: Any
) -> None:
    body = {"agent": agent, "type": memory_type, "tags": _split(tags), **fields}
    body |= {name: list(fields[name]) for name in ("cues", "paths")}
    body["expires_at"] = expires and time_after(expires)
    if memory_type == "note":
        api = server()
        memory = api.post(api.project_path("memories"), as_written_in(api.target.worktree, body))
    else:
        memory = write_or_queue(current_target(), body, server_for_target)
    warn_of_secrets(memory)
    _warn_of_unmatched(fields["paths"])
    if memory["outcome"] == "queued":
        emit(memory, memory["message"])
        return
    kind = f"personal {KINDS[memory_type]}" if memory["personal"] else KINDS[memory_type]
    lines = [_OUTCOMES[memory["outcome"]].format(kind=kind, **memory)]
    if expires and memory["expires_at"] is None:
        lines.append("It had no expiry, and a repeat never shortens a memory's life.")
    if fields["replaces"]:
        refresh_local_copy(memory)
        update_rule_copies()
        lines += [f"It replaces {fields['replaces']}.", *undo_hint(memory)]
    for other in memory["similar"]:
        relation = _RELATIONS[other["relation"]]
        lines.append(f"{relation} {other['id']} (by {other['agent']}): {summary(other)}")
        if other["command"]:
            lines.append(f"  To replace it: {suggest(*shlex.split(other['command'])[1:])}")
    if memory["hint"]:
        # A repeat adds its cues, and unlike `edit`, an agent may run it without asking.
        lines.append("When will it be needed? Save it again with example tasks: --cue TASK")
    emit(memory, "\n".join(lines))


@project_option
@command
@click.argument("agent")
@click.argument("text")
@_memory_options
def learn(agent: str, text: str, **options: Any) -> None:
    """Save a fact, for every agent of the project.

    \b
    Examples:
      thyma learn billing-agent "Acme Corp payment terms are Net-30" --cue "invoice Acme"
      thyma learn billing-agent "Acme Corp payment terms are Net-45" --replaces ID
    """
    _write(agent, "semantic", text=read_text(text), **options)


@project_option
@command
@click.argument("agent")
@click.argument("text")
@_memory_options
def observe(agent: str, text: str, **options: Any) -> None:
    """Save what happened, for this agent alone.

    \b
    Examples:
      thyma observe billing-agent "Stripe returned 429 on 847 invoices; 400 at a time worked"
    """
    _write(agent, "episodic", text=read_text(text), **options)


@project_option
@command
@click.argument("agent")
@click.option("--when", required=True, help="The situation that the rule is for.")
@click.option("--then", required=True, help="What to do in it.")
@_memory_options
def practice(agent: str, when: str, then: str, **options: Any) -> None:
    """Save a when/then rule, for every agent of the project.

    \b
    Examples:
      thyma practice billing-agent --when "stripe 429 error" --then "halve the batch, retry"
    """
    if when == then == "-":
        raise click.UsageError("Only one of --when and --then can read standard input.")
    _write(agent, "procedural", when=read_text(when), then=read_text(then), **options)


@project_option
@command
@click.argument("agent")
@click.argument("text")
@click.option("--title", required=True, help="What the note is about.")
@click.option("--when", help="When it applies.")
@_memory_options
def note(agent: str, text: str, **options: Any) -> None:
    """Save a titled Markdown text of up to 256 KiB, for every agent of the project.

    \b
    Examples:
      thyma note ops-agent --title "Release checklist" - < RELEASE.md
    """
    _write(agent, "note", text=read_text(text, keep_final_newline=True), **options)


@project_option
@command
@click.argument("memory_id", metavar="ID")
@click.argument("text", required=False)
@click.option("--title", help="A note's new title.")
@click.option("--when", help="A rule's or note's new situation.")
@click.option("--then", help="A rule's new action.")
@cue_option
@_path_option
@_tag_option
@click.option("--pin/--unpin", "pinned", default=None, help="Put it in every briefing, or not.")
@click.option(
    "--private/--shared", default=None, help="Keep it from other agents and members, or share it."
)
@_expires_option
@click.option("--never-expires", is_flag=True, help="Remove its expiry.")
@whose_option
@click.option("--if-version", type=int, metavar="N", help="Refuse unless it is at this version.")
def edit(
    memory_id: str,
    text: str | None,
    tags: tuple[str, ...],
    if_version: int | None,
    expires: str | None,
    never_expires: bool,
    user_id: str | None,
    **fields: Any,
) -> None:
    """Correct a memory in place, keeping its ID and its history.

    With nothing but the ID, it opens $EDITOR. The edit is refused if the memory changed
    meanwhile; --if-version takes the version that `thyma open` showed.
    --cue, --path and --tag each replace the whole list; an empty value clears it.

    \b
    Examples:
      thyma edit ID "Acme Corp payment terms are Net-45" --if-version 1
      thyma edit ID --then "halve the batch, wait 5s, retry"
      thyma edit ID --pin
    """
    if expires and never_expires:
        raise click.UsageError("Give only one of --expires and --never-expires.")
    api = server()
    path, whose = api.project_path("memories", memory_id), {"user_id": user_id}
    current = api.get(path, **whose)
    body_field = "then" if current["type"] == "procedural" else "text"
    changes = {name: value for name, value in fields.items() if value not in (None, ())}
    changes |= {name: read_text(changes[name]) for name in ("when", "then") if name in changes}
    if tags:
        changes["tags"] = _split(tags)
    if expires or never_expires:
        changes |= {"expires_at": expires and time_after(expires), "never_expires": never_expires}
    if text is not None:
        changes["text"] = read_text(text, keep_final_newline=current["type"] == "note")
    typed = None
    if not changes:
        # Send an empty edit first, so that a Free project is refused before the editor opens.
        api.request("PATCH", path, {"version": current["version"]}, query=whose)
        typed = changes[body_field] = _from_editor(current, body_field)
    changes = as_edited_in(api.target.worktree, current, changes)
    version = current["version"] if if_version is None else if_version
    try:
        memory = api.request("PATCH", path, changes | {"version": version}, query=whose)
    except ThymaError:
        if typed:
            echo_err(f"Your text was not saved. Here it is:\n\n{typed}\n")
        raise
    warn_of_secrets(memory)
    _warn_of_unmatched(fields["paths"])
    refresh_local_copy(memory)
    update_rule_copies()
    done = f"Saved {memory['id']} as version {memory['version']}."
    emit(memory, "\n".join([done if memory["change"] else "Nothing changed.", *undo_hint(memory)]))


def _from_editor(memory: Json, field: str) -> str:
    if not on_terminal():
        example = suggest("edit", memory["id"], *(["--then"] if field == "then" else []), "TEXT")
        raise click.UsageError(f"Give the new text or an option, as in: {example}")
    original: str = memory[field]
    edited = click.edit(original, extension=".md")
    if edited is None:
        return original
    # Editors add a final newline of their own.
    return edited if original.endswith("\n") else edited.rstrip("\n")
