"""The CLI reference, as Markdown, from the commands' own help. `make docs` writes it."""

from collections.abc import Iterator

import click

from thyma.cli.main import HELP_ALL, cli


def walk(
    command: click.Command = cli, parent: click.Context | None = None
) -> Iterator[click.Context]:
    context = click.Context(
        command, parent, command.name, terminal_width=96, **command.context_settings
    )
    context.meta[HELP_ALL] = True
    yield context
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if child := command.get_command(context, name):
                yield from walk(child, context)


def reference() -> str:
    pages = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in walk())
    return "\n".join(
        ["# CLI reference\n\nGenerated from `thyma --help all` by `make docs`.\n", *pages]
    )


if __name__ == "__main__":
    print(reference(), end="")
