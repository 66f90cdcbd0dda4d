"""Helpers for all commands: `--json`, `--project`, connecting, reading text and printing."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TypeVar, overload

import click

from thyma.client.caller import connect, connect_as_caller
from thyma.client.connection import Connection, Target, locate
from thyma.offline.delivery import deliver_first
from thyma.shared.errors import ThymaError
from thyma.shared.text.decoding import decode_text
from thyma.shared.text.display import printable, terminal_safe_json
from thyma.shared.text.limits import REQUEST_BYTES, describe_size

Callback = TypeVar("Callback", bound=Callable[..., Any])

_JSON = "thyma.json"
_PROJECT = "thyma.project"


class Failure(click.ClickException):
    def __init__(self, error: ThymaError, *, as_json: bool) -> None:
        super().__init__(error.message)
        self.exit_code = error.exit_code  # type: ignore[misc]
        self._report = _json({"code": error.code, "message": error.message}) if as_json else None

    def show(self, file: IO[Any] | None = None) -> None:
        echo_err(self._report or f"Error: {self.message}")


def _usage_failure(error: click.UsageError, *, as_json: bool) -> click.ClickException:
    agent = str(error.ctx.params.get("agent")) if error.ctx else ""
    if error.format_message().startswith("Missing argument") and " " in agent:
        # The only argument was the text, which click took for the agent's name.
        advice = "Put a name before the text: one that `thyma agents` lists, or a new one."
        error = click.UsageError(f"Missing argument 'AGENT'. {advice}", error.ctx)
    if not as_json:
        return error
    usage_error = ThymaError(error.format_message(), code="usage")
    usage_error.exit_code = error.exit_code
    return Failure(usage_error, as_json=True)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = self._with_text_last(ctx, args)
        as_json = "--json" in takewhile(lambda word: word != "--", args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if "unexpected extra argument" in error.message:
                # Click's message would echo the arguments, which may be a secret.
                message = "Too many arguments. Put quotes around text that has spaces."
                raise _usage_failure(click.UsageError(message, ctx), as_json=as_json) from None
            raise _usage_failure(error, as_json=as_json) from None

    def _with_text_last(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read "--force is needed here" as text: no option's name has a space in it."""
        takes_value = {
            name
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        options: list[str] = []
        texts: list[str] = []
        remaining = iter(args)
        for word in remaining:
            if word == "--":
                texts += remaining
            elif word in takes_value:
                if (value := next(remaining, None)) is None:
                    return args
                options += [word, value]
            elif word.startswith("-") and word != "-" and not _has_space(word, takes_value):
                options.append(word)
            else:
                texts.append(word)
        return [*options, "--", *texts] if any(t.startswith("-") for t in texts) else args

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ThymaError as error:
            raise Failure(error, as_json=wants_json()) from None
        except click.UsageError as error:
            raise _usage_failure(error, as_json=wants_json()) from None
        except BrokenPipeError:
            raise  # The reader closed the pipe; click exits quietly.
        except OSError as error:
            cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
            raise Failure(ThymaError(cause or str(error)), as_json=wants_json()) from None


def _has_space(word: str, takes_value: set[str]) -> bool:
    return word.partition("=")[0] not in takes_value and any(letter.isspace() for letter in word)


def _shared_option(flag: str, key: str, **attributes: Any) -> click.Option:
    def store(ctx: click.Context, _: click.Parameter, value: object) -> None:
        ctx.meta[key] = value

    return click.Option([flag], expose_value=False, callback=store, **attributes)


@overload
def command(name: Callable[..., Any]) -> click.Command: ...
@overload
def command(name: str) -> Callable[[Callable[..., Any]], click.Command]: ...
def command(name: Callable[..., Any] | str) -> Any:
    """`click.command`, with `--json`."""

    def decorate(callback: Callable[..., Any]) -> click.Command:
        cmd = click.command(name if isinstance(name, str) else None, cls=Command)(callback)
        cmd.params.append(_shared_option("--json", _JSON, is_flag=True, help="Print JSON."))
        return cmd

    return decorate if isinstance(name, str) else decorate(name)


def project_option(cmd: click.Command) -> click.Command:
    """Add `--project` to a command that calls `server()`."""
    help_text = "The project's name or ID, instead of this folder's."
    cmd.params.insert(-1, _shared_option("--project", _PROJECT, metavar="NAME", help=help_text))
    return cmd


def current_target() -> Target:
    return locate(Path.cwd(), os.environ, project=click.get_current_context().meta.get(_PROJECT))


def server(*, near: Path | None = None, autostart: bool = True) -> Connection:
    project = click.get_current_context().meta.get(_PROJECT)
    return _after_delivering_spool(connect(project=project, near=near, autostart=autostart))


def server_for_target(target: Target) -> Connection:
    return _after_delivering_spool(connect_as_caller(target))


def _after_delivering_spool(api: Connection) -> Connection:
    for entry in deliver_first(api):
        echo_err(f"The server refused {entry.id}, queued while offline. `thyma spool` shows why.")
    return api


def is_on_free(near: Path | None = None) -> bool:
    """Whether the project is on Free. Only used for advice, so False if the server is down."""
    try:
        return server(near=near, autostart=False).is_on_free()
    except ThymaError:
        return False


def suggest(*words: str) -> str:
    """A command line to suggest, with this command's `--project` if it had one."""
    project = click.get_current_context().meta.get(_PROJECT)
    return shlex.join(["thyma", *words, *(["--project", project] if project else [])])


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty()) and sys.stderr.isatty()


def _json(data: object) -> str:
    return terminal_safe_json(json.dumps(data, ensure_ascii=False))


def emit_json(data: object) -> None:
    click.echo(_json(data))


def emit(data: object, text: str) -> None:
    if wants_json():
        emit_json(data)
    else:
        click.echo(printable(text))


def echo_err(text: str) -> None:
    click.echo(printable(text), err=True)


def read_text(typed: str, *, keep_final_newline: bool = False) -> str:
    """The text itself, or standard input in place of `-`."""
    if typed != "-":
        return typed
    raw = sys.stdin.buffer.read(REQUEST_BYTES + 1) if sys.stdin else b""
    if len(raw) > REQUEST_BYTES:
        limit = describe_size(REQUEST_BYTES)
        raise ThymaError(f"Standard input is over the limit of {limit}.", code="too_large")
    try:
        text = decode_text(raw)
    except ValueError as error:
        raise ThymaError(f"Cannot read standard input: {error}.", code="invalid") from None
    return text if keep_final_newline else text.rstrip("\n")


def stream_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Split a streamed JSON Lines response into its lines."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(bytes.decode, lines)


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    padded = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(line.rstrip() for line in padded)
