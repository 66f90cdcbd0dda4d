"""The `import` and `export` commands."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import IO

import click

from thyma.cli.base import (
    command,
    echo_err,
    emit,
    project_option,
    server,
    stream_lines,
    suggest,
    wants_json,
)
from thyma.cli.describe import KINDS
from thyma.cli.options import (
    MemoryTypeChoice,
    dry_run_option,
    encoding_option,
    selection_option,
    user_id_option,
)
from thyma.shared.errors import ThymaError
from thyma.shared.home import atomic_write
from thyma.shared.json_type import Json
from thyma.shared.text.display import count_memories
from thyma.shared.transfer.columns import CHOOSABLE
from thyma.shared.transfer.dates import DATE_ORDERS
from thyma.shared.transfer.importing import FileProblem, Importer, Summary
from thyma.shared.transfer.markdown_export import write_folder
from thyma.shared.transfer.reading import FORMATS, FileReader
from thyma.shared.transfer.records import BadFile

_PROGRESS_EVERY = 10_000  # Records between progress lines, when stderr is not a terminal.


class _Progress:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._size = self._records = 0

    @contextmanager
    def tracking(self, file: IO[bytes]) -> Iterator[None]:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        try:
            yield
        finally:
            self.clear()

    def add(self, records: int) -> None:
        self._records += records
        text = f"{self._records:,} records"
        if self._file and self._size:
            text += f", {min(self._file.tell() / self._size, 1):.0%} of the file read"
        if sys.stderr.isatty():
            click.echo(f"\r{text}", err=True, nl=False)
        elif self._records % _PROGRESS_EVERY < records and not wants_json():
            echo_err(text)

    def clear(self) -> None:
        if sys.stderr.isatty():
            click.echo("\r\x1b[K", err=True, nl=False)


def _column_choices(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in values]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("Write NAME=FIELD, as in Owner=agent.")
    return {name: field.strip().lower() for name, _, field in pairs}


@project_option
@command("import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@click.option("--agent", help="The agent to import into, instead of those that the file names.")
@click.option("--format", type=click.Choice(FORMATS), help="The format, instead of detecting it.")
@encoding_option
@click.option("--dates", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2026.")
@click.option(
    "--column",
    "columns",
    metavar="NAME=FIELD",
    multiple=True,
    callback=_column_choices,
    help=f"Read a column as one of: {', '.join(CHOOSABLE)}. Repeatable.",
)
@click.option("--text-column", metavar="NAME", help="Short for --column NAME=text.")
@user_id_option("Import them as this end user's memories.")
@click.option("--no-user-ids", is_flag=True, help="Give the project what names an end user.")
@dry_run_option
def import_files(
    files: tuple[str, ...],
    agent: str | None,
    format: str | None,
    encoding: str | None,
    dates: str | None,
    columns: dict[str, str],
    text_column: str | None,
    user_id: str | None,
    no_user_ids: bool,
    dry_run: bool,
) -> None:
    """Import memories from files, as one change that `undo` can reverse.

    It reads Thyma's exports, Markdown and text lists, CSV, JSON, and the files of mem0, engram,
    claude-mem, beads and the reference MCP memory server. A second run adds nothing. A bad record
    is reported with its line, the rest is imported, and the exit code is 1. --dry-run lists the
    memories that would be added.

    \b
    Examples:
      thyma import facts.csv --agent billing-agent --dry-run
      thyma import lessons.csv --column Lesson=text --column Owner=agent
      thyma import notes/*.md --agent billing-agent
      thyma import project.jsonl
    """
    if text_column:
        columns[text_column] = "text"
    api, progress, has_many_files = server(), _Progress(), len(files) > 1

    def send(body: Json) -> Json:
        reply: Json = api.post(api.project_path("imports"), body | {"user_id": user_id})
        progress.add(len(body["records"]))
        return reply

    def report(problem: FileProblem) -> None:
        progress.clear()
        place = f"{problem.file}, line" if has_many_files else "Line"
        echo_err(f"{place} {problem.line}: {problem.message}")

    importer = Importer(
        send,
        agent=agent,
        dry_run=dry_run,
        keeps_user_ids=not no_user_ids,
        on_problem=report,
        names_files=has_many_files,
    )
    summary = importer.summary
    for name in files:
        with _reporting_partial_import(summary), click.open_file(name, "rb") as file:
            try:
                reader = FileReader(
                    file,
                    name,
                    format=format,
                    encoding=encoding,
                    dates=dates,
                    columns=columns,
                )
            except BadFile as error:
                if not has_many_files:
                    raise
                importer.skip_unreadable_file(name, error)
                continue
            with progress.tracking(file):
                importer.run(reader)
    lines = [*_preview(summary, has_many_files), summary.describe(), *summary.remarks]
    if summary.redacted:
        lines.append(f"Secrets were redacted: {', '.join(summary.redacted)}.")
    if summary.change:
        lines.append(f"To take it back: {suggest('undo', summary.change)}")
    emit(asdict(summary), "\n".join(lines))
    if summary.failed:
        sys.exit(1)


def _preview(summary: Summary, names_files: bool) -> Iterator[str]:
    for memory in summary.memories:
        place = f"{memory['file']}, line" if names_files else "Line"
        kind = KINDS[memory["type"]] + (", private" if memory["private"] else "")
        if user_id := memory.get("user_id"):
            kind += f", for {user_id}"
        text = "\n".join(filter(None, [memory["title"], memory["text"]]))
        yield f"{place} {memory['line']} ({kind}): {indent(text, '    ').lstrip()}"
        details = [memory["agent"], memory["created_at"][:10], ", ".join(memory["tags"])]
        yield f"  {' · '.join(filter(None, details))}"
    if summary.memories:
        more = summary.added - len(summary.memories)
        yield f"… and {more:,} more.\n" if more > 0 else ""
    read = [f"{name} as {field}" for name, field in summary.columns.items() if field]
    if summary.dry_run and read:
        yield f"Columns read: {', '.join(read)}."


@contextmanager
def _reporting_partial_import(summary: Summary) -> Iterator[None]:
    try:
        yield
    except (ThymaError, KeyboardInterrupt) as error:
        if not summary.change:
            raise
        stopped = error if isinstance(error, ThymaError) else ThymaError("Interrupted.")
        stopped.message += (
            f" {count_memories(summary.added + summary.restored)} came in before that. Run the "
            f"command again for the rest, or `{suggest('undo', summary.change)}`."
        )
        raise stopped from None


@project_option
@command
@click.argument("agent", required=False)
@click.option("--type", "memory_type", type=MemoryTypeChoice(), help="Only this type.")
@click.option("--all", "whole", is_flag=True, help="The whole project, with its history.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, once the export is complete.",
)
@click.option(
    "--markdown",
    type=click.Path(file_okay=False, path_type=Path),
    help="With --all: write Markdown into this new folder.",
)
@click.option("--tag", help="Only with this tag.")
@selection_option
def export(
    agent: str | None,
    memory_type: str | None,
    whole: bool,
    output: Path | None,
    markdown: Path | None,
    tag: str | None,
    user_id: str | None,
) -> None:
    """Print an agent's own memories as JSON Lines, oldest first, or the whole project.

    `thyma import` reads both back. With a person's own token, --all includes every end user.

    \b
    Examples:
      thyma export billing-agent --type semantic > facts.jsonl
      thyma export --all > project.jsonl
      thyma export --all --markdown project-notes
    """
    if whole == (agent is not None):
        raise click.UsageError("Name an AGENT, or pass --all for the whole project.")
    if (whole and (memory_type or tag)) or (markdown and (output or not whole)):
        raise click.UsageError(
            "--type and --tag go with an AGENT, and --markdown with --all alone."
        )
    api = server()
    path = (
        api.project_path("export") if agent is None else api.project_path("agents", agent, "export")
    )
    chunks = api.stream(path, type=memory_type, tag=tag, user_id=user_id)
    if markdown:
        if markdown.exists() and any(markdown.iterdir()):
            raise ThymaError(f"{markdown} is not empty. Name a new folder.", code="already_exists")
        markdown.mkdir(parents=True, exist_ok=True)
        count = write_folder(map(json.loads, stream_lines(chunks)), markdown)
        written = {"folder": str(markdown), "memory_count": count}
        emit(written, f"Wrote {count_memories(count)} to {markdown}")
    elif output:
        with atomic_write(output) as file:
            file.writelines(chunks)
        emit({"file": str(output)}, f"Wrote {output}")
    else:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
