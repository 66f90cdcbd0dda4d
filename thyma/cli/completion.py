"""The command for shell completion."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from thyma.cli.base import command, emit

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def completion(shell: str) -> None:
    """Print the script that makes a shell complete commands and options.

    \b
    Examples:
      eval "$(thyma completion bash)"
      thyma completion fish > ~/.config/fish/completions/thyma.fish
    """
    root = click.get_current_context().find_root().command
    script = _SHELLS[shell](root, {}, "thyma", "_THYMA_COMPLETE").source()
    emit({"script": script}, script)
