"""Options that several commands take."""

from collections.abc import Callable
from typing import Any

import click

from thyma.cli.base import Callback
from thyma.cli.describe import KINDS
from thyma.shared.text.durations import parse_duration
from thyma.shared.text.user_ids import user_id_problem


class MemoryTypeChoice(click.Choice[str]):
    """Also takes the everyday names that the CLI prints: fact, rules, episodes."""

    def __init__(self) -> None:
        super().__init__(list(KINDS))

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        typed = str(value).lower()
        by_kind = {kind: name for name, kind in KINDS.items()}
        return super().convert(by_kind.get(typed.removesuffix("s"), typed), param, ctx)


dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")


def _check_encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise click.BadParameter("Name one such as cp1252, cp1251 or shift_jis.") from None
    return name


encoding_option = click.option(
    "--encoding", callback=_check_encoding, help="The file's encoding, instead of detecting it."
)


def check_duration(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None:
        try:
            parse_duration(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return value


def _check_user_id(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None and (problem := user_id_problem(value)):
        raise click.BadParameter(problem)
    return value


def user_id_option(help: str, *, required: bool = False) -> Callable[[Callback], Callback]:
    return click.option(
        "--user-id", metavar="ID", required=required, callback=_check_user_id, help=help
    )


whose_option = user_id_option("The end user whose it is. A person's own token need not say.")
selection_option = user_id_option("This end user's memories, instead of the project's own.")


cue_option = click.option(
    "--cue",
    "cues",
    multiple=True,
    metavar="TEXT",
    help="An example task that will need it. Give two or three.",
)
