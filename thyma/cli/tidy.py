"""Commands for memory files."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from thyma.cli import tidy_output as output
from thyma.cli.base import (
    command,
    echo_err,
    emit,
    emit_json,
    is_on_free,
    project_option,
    read_text,
    server,
    suggest,
)
from thyma.cli.options import dry_run_option, encoding_option
from thyma.cli.tidy_output import Outcome
from thyma.client.agent_name import current_agent_name
from thyma.client.connection import Connection
from thyma.client.http import Refused
from thyma.files.discovery import distinct, find_memory_files
from thyma.files.limits import TOOLS
from thyma.files.measuring import Measurement, measure
from thyma.files.plan_file import BadPlan, Choice, read_plan, write_plan
from thyma.files.pointers import RULES_FOLDER
from thyma.files.remote import DanglingPointer, Remote
from thyma.files.rewriting import (
    has_every_copy,
    preview_tidy,
    tidy_file,
    untidy_file,
    update_topics,
    with_current_hint,
    with_ids,
)
from thyma.files.rule_copies import RuleCopies
from thyma.files.textfile import FileChanged, read_file
from thyma.files.topics import changed_topic
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.text.display import counted

files_argument = click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path, readable=False)
)

_NO_FILE = "No memory file here, such as AGENTS.md or CLAUDE.md. To use another, give its path."


@project_option
@command
@files_argument
@click.option("--agent", help="Whose file it is. [default: as `thyma whoami` shows]")
@click.option("--check", is_flag=True, help="Only measure. Exit 1 on a lost rule or pointer.")
@click.option("--plan", is_flag=True, help="Print an editable plan as JSON.")
@click.option("--apply", metavar="PLAN", help="Carry out an edited plan: a file, or `-`.")
@click.option("--tool", type=click.Choice(TOOLS), help="Whose limits apply. [default: by name]")
@encoding_option
@dry_run_option
def tidy(
    files: tuple[Path, ...],
    agent: str | None,
    check: bool,
    plan: bool,
    apply: str | None,
    tool: str | None,
    encoding: str | None,
    dry_run: bool,
) -> None:
    """Move a memory file's long rules into Thyma, and leave one-line pointers.

    Long entries that say when they apply always move. If the file is still over 80% of what its
    tool loads, sections move too, and last the rules that apply to every task. Without FILE, it
    takes this folder's memory files and Claude Code's memory index for it. `thyma untidy` puts
    everything back.

    Rules from your own files, such as CLAUDE.local.md, are personal. Rules from a team file are
    also written to .thyma/rules, for readers without Thyma: commit that folder with the file.

    \b
    Examples:
      thyma tidy --check
      thyma tidy AGENTS.md --agent billing-agent --dry-run
      thyma tidy AGENTS.md --agent billing-agent
      thyma tidy MEMORY.md --plan > plan.json
      thyma tidy MEMORY.md --agent billing-agent --apply plan.json
    """
    if check + plan + (apply is not None) > 1:
        raise click.UsageError("Give only one of --check, --plan and --apply.")
    paths = _paths(files)
    if (plan or apply is not None) and len(paths) != 1:
        found = "".join(f"\n  {output.display_path(path)}" for path in paths)
        raise click.UsageError(f"A plan is for one file. Name it.{found}")
    if plan:
        draft = preview_tidy(paths[0], tool, None, encoding=encoding)
        emit_json(write_plan(draft.plan, draft.before.sizes(), str(paths[0])))
        if is_on_free(paths[0]):
            echo_err(f"Warning: {output.free_plan_warning()}")
    elif check:
        _for_each(paths, lambda path: _check(path, agent, tool, encoding, dry_run))
    else:
        choices = None if apply is None else _choices(apply)
        errors: dict[Path, ThymaError] = {}
        try:
            _for_each(
                paths, lambda path: _tidy(path, agent, tool, choices, encoding, dry_run), errors
            )
        finally:
            # Only at the end, since another file of this run may have completed the request.
            if not dry_run:
                _fail_request(errors, agent)


@project_option
@command
@files_argument
@encoding_option
@dry_run_option
def untidy(files: tuple[Path, ...], encoding: str | None, dry_run: bool) -> None:
    """Put the text back in place of a memory file's pointers.

    A file that nobody edited comes back byte for byte. Otherwise each pointer becomes its
    memory's current text. The memories stay, since other clones may still point at them.
    Without a server, it uses the copies in .thyma/rules. It removes those that no file needs.

    \b
    Examples:
      thyma untidy AGENTS.md
    """

    def restore(path: Path) -> Outcome:
        try:
            done = untidy_file(
                path, Remote(_server_for(path, encoding)), dry_run=dry_run, encoding=encoding
            )
        except ThymaError as error:
            if isinstance(error, FileChanged) or not has_every_copy(path, encoding):
                raise
            done = untidy_file(path, None, dry_run=dry_run, encoding=encoding)
            done.warnings.append(
                f"{error.message} The text came from {RULES_FOLDER}, which lacks any edit made "
                "in Thyma since it was written."
            )
        return output.describe_untidy(done, dry_run=dry_run)

    _for_each(_paths(files), restore)


def _paths(files: tuple[Path, ...]) -> list[Path]:
    # Resolve the folder but not the name: a tool recognises a symlinked file by the link's name.
    named = [Path(os.path.realpath(file.parent)) / file.name for file in files]
    return distinct(named) if files else find_memory_files(Path.cwd())


def _choices(source: str) -> list[Choice]:
    is_inline = source == "-" or source.lstrip().startswith("{")
    return read_plan(read_text(source) if is_inline else read_file(Path(source)).text)


def _server_for(path: Path, encoding: str | None) -> Connection:
    read_file(path, encoding)  # Report a bad file before a missing server.
    return server(near=path)


def _for_each(
    paths: list[Path], act: Callable[[Path], Outcome], errors: dict[Path, ThymaError] | None = None
) -> None:
    """Run `act` on each file. A bad file does not stop the others, but a server error does."""
    outcomes: list[Outcome] = []
    try:
        for path in paths:
            try:
                outcomes.append(act(path))
            except ThymaError as error:
                if errors is not None:
                    errors[path] = error
                if len(paths) == 1 or isinstance(error, Refused | Unreachable):
                    raise
                outcomes.append(output.describe_error(path, error))
    finally:
        if outcomes or not paths:
            _show(outcomes)
    if not all(outcome.ok for outcome in outcomes):
        raise click.exceptions.Exit(1)


def _fail_request(errors: dict[Path, ThymaError], agent: str | None) -> None:
    """Mark the pending tidy request as failed. A wrong path, a bad plan or an outage is ignored."""
    for path, error in errors.items():
        with suppress(ThymaError, OSError):  # The tidy's own error is the one to show.
            if path.is_file() and not isinstance(error, BadPlan | Unreachable):
                api = server(near=path, autostart=False)
                name = agent or _current_agent(api)
                if name and (request_id := Remote(api, name).fail_request(error.message)):
                    echo_err(f"The request {request_id} is marked as failed, with this error.")
                return


def _show(outcomes: list[Outcome]) -> None:
    text = "\n\n".join("\n".join(outcome.lines) for outcome in outcomes if outcome.lines)
    files = [{**each.data, "ok": each.ok, "warnings": each.warnings} for each in outcomes]
    emit({"files": files}, text if outcomes else _NO_FILE)
    for warning in dict.fromkeys(each for outcome in outcomes for each in outcome.warnings):
        echo_err(f"Warning: {warning}")


def _check(
    path: Path, agent: str | None, tool: str | None, encoding: str | None, dry_run: bool
) -> Outcome:
    measurement = measure(read_file(path, encoding), tool)
    dangling: list[DanglingPointer] | None = None if measurement.pointers else []
    warnings = []
    try:
        api = server(near=path, autostart=False)
        agent = agent or _current_agent(api)
        remote = Remote(api, agent)
        dangling = remote.dangling(measurement.pointers)
        warnings += _stale_copies(measurement, remote)
        if not dry_run:
            remote.report(measurement)
    except ThymaError as error:
        if dangling is None:
            warnings.append(f"Pointers were not checked. {error.message}")
        elif agent:
            warnings.append(f"The server was not told the file's size. {error.message}")
    may_tidy = measurement.is_nearly_full and not is_on_free(path)
    return output.describe_check(
        measurement, dangling, warnings, tidy_as=(agent or "NAME") if may_tidy else None
    )


def _tidy(
    path: Path,
    agent: str | None,
    tool: str | None,
    choices: list[Choice] | None,
    encoding: str | None,
    dry_run: bool,
) -> Outcome:
    if dry_run:
        draft = preview_tidy(path, tool, choices, encoding=encoding)
        done = with_current_hint(with_ids(draft, draft.ids, tool), tool)
        return output.describe_tidy(done, dry_run=True, is_free=is_on_free(path))
    api = _server_for(path, encoding)
    if not (agent := agent or _current_agent(api)):
        raise click.UsageError("Say whose file it is, with --agent NAME or THYMA_AGENT.")
    done = tidy_file(path, Remote(api, agent), tool, choices, encoding)
    with suppress(ThymaError):  # The file is already written.
        update_topics(done.after, Remote(api, agent))
    with suppress(ThymaError):
        done.warnings.extend(_stale_copies(done.after, Remote(api), is_tidied=True))
    return output.describe_tidy(done, dry_run=False)


def _stale_copies(
    measurement: Measurement, remote: Remote, *, is_tidied: bool = False
) -> list[str]:
    """Warn of topic copies, private memories and rule copies that give others a different text."""
    document, name = measurement.document, output.display_path(measurement.file.path)
    targets = remote.targets(
        (each.id for each in measurement.pointers if each.is_whole_line), measurement.file.text
    )
    topics = {each: changed_topic(target.text, document) for each, target in targets.items()}
    may_edit = any(topics.values()) and not is_on_free(measurement.file.path)
    warnings = [
        f"{topic.name} differs from its copy in {memory_id}, which agents are served."
        + (
            f" To update the copy: {_update_command(memory_id, name, is_tidied)}"
            if may_edit
            else ""
        )
        for memory_id, topic in topics.items()
        if topic
    ]
    if document.repository is None:
        return warnings
    warnings += [
        f"{name} is the team's, but {memory_id} is private, so others cannot open it. "
        f"To share it: {suggest('edit', memory_id, '--shared')}"
        for memory_id, target in targets.items()
        if target.is_private
    ]
    if not is_tidied and (outdated := RuleCopies(document.repository).outdated(targets)):
        warnings.append(
            f"{RULES_FOLDER} lacks the present text of {counted(len(outdated), 'rule')} of {name}. "
            f"To update it: {suggest('tidy', name)}"
        )
    return warnings


def _update_command(memory_id: str, file_name: str, is_tidied: bool) -> str:
    """The command that updates a topic's copy. `tidy` skips a note that was edited in Thyma."""
    return suggest("edit", memory_id) if is_tidied else suggest("tidy", file_name)


def _current_agent(api: Connection) -> str | None:
    named = current_agent_name(api.target)
    return api.get("/whoami")["agent"] or (named.name if named else None)
