"""The `experience` command, which exports corrections, procedures, failures and guard data."""

import json

import click

from thyma.cli.base import command, project_option, server, stream_lines, wants_json
from thyma.cli.local_copy import refresh_guard_cache
from thyma.shared.text.display import printable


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
    refresh_guard_cache(api.target)
    lines = stream_lines(api.stream(api.project_path("experience", "export")))
    if form == "markdown" and not wants_json():
        lines = map(printable, as_markdown(map(json.loads, lines)))
    for line in lines:
        click.echo(line)
