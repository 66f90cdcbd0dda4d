"""The command for writes that were queued while the server was unreachable."""

from contextlib import suppress

import click

from thyma.cli.base import command, current_target, echo_err, emit, table
from thyma.offline import old_outbox, spool
from thyma.offline.delivery import deliver
from thyma.shared.errors import ThymaError
from thyma.shared.json_type import Json
from thyma.shared.text import ids
from thyma.shared.text.display import counted, shorten, since


@command("spool")
@click.option("--retry", is_flag=True, help="Send refused writes again, with the current token.")
@click.option("--drop", "dropped", multiple=True, metavar="ID", help="Discard this write.")
def show_spool(retry: bool, dropped: tuple[str, ...]) -> None:
    """Deliver and list the writes that were queued while the server was down.

    The daemon or the next command delivers them automatically. One that the server
    refuses stays here until it is retried or dropped.

    \b
    Examples:
      thyma spool
      thyma spool --retry
      thyma spool --drop thyma-spl-4hq8w2mcz7
    """
    with suppress(ThymaError):
        old_outbox.move_to_spool(current_target())
    before = {entry.id for entry in spool.acknowledged_entries()}
    unwanted = {
        each if each in before else ids.normalise_id(spool.ID_PREFIX, each) for each in dropped
    }
    if missing := unwanted - before:
        raise ThymaError(f"The spool has no {shorten(min(missing), 40)}.", code="not_found")
    spool.drop(unwanted)
    if spool.entries():
        try:
            deliver(current_target(), retry=retry)
        except ThymaError as error:
            echo_err(error.message)
    entries = spool.acknowledged_entries()
    delivered = len(before - unwanted - {entry.id for entry in entries})
    if unreadable := spool.unreadable_lines():
        echo_err(
            f"{counted(unreadable, 'line')} of {spool.spool_file()} cannot be read, and will stay."
        )
    lines = [f"Delivered {counted(delivered, 'write')}."] if delivered else []
    lines.append(_listing(entries) or "No write is waiting.")
    emit({"delivered": delivered, "writes": list(map(_as_json, entries))}, "\n".join(lines))


def _as_json(entry: spool.Entry) -> Json:
    shown = ("id", "queued_at", "server", "project", "kind", "refusal")
    return {name: getattr(entry, name) for name in shown} | {"memory": entry.body}


def _listing(entries: list[spool.Entry]) -> str:
    rows = [
        (each.id, each.body.get("agent"), since(each.queued_at), shorten(each.text, 100))
        for each in entries
    ]
    lines = []
    for entry, row in zip(entries, table(rows).split("\n"), strict=False):
        state = f"Refused: {entry.refusal['message']}" if entry.refusal else None
        lines += [row, f"    {state or f'Waiting for {entry.server}.'}"]
    if any(entry.refusal for entry in entries):
        lines.append("Send them again with `thyma spool --retry`, or use `thyma spool --drop ID`.")
    return "\n".join(lines)
