"""Sending what waits in the spool: in order, once, and with the token that wrote it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

from thyma.client.connection import Connection, Target
from thyma.client.http import Refused
from thyma.client.tool_session import enclosing_session
from thyma.client.tool_token import load_grant, token_digest, use_tool_token
from thyma.offline import old_outbox, spool
from thyma.offline.spool import Entry
from thyma.shared.errors import ThymaError, Unreachable

TIMEOUT_SECONDS = 20
# For deliveries that hold up a command, and for that command once one has timed out.
_TIMEOUT_BEFORE_COMMAND_SECONDS = 2.5
_TIMEOUT_IN_OUTAGE_SECONDS = 0.5
_BATCH = 50
_PASSING_TROUBLES = ("throttled", "server_error", "disk_full")
# Stored already, or its words were purged or made private since.
_NOT_TO_KEEP = ("already_written", "withdrawn")
_MALFORMED = ("invalid", "too_large")


@dataclass
class Delivery:
    # By the entry's ID: None once it is done with, or the entry with its refusal.
    settled: dict[str, Entry | None] = field(default_factory=dict)
    # By the report's ID: the change that it made.
    changes: dict[str, str] = field(default_factory=dict)
    is_server_away: bool = False

    def refuse(self, entry: Entry, code: str, message: str) -> None:
        if (refusal := {"code": code, "message": message}) != entry.refusal:
            self.settled[entry.id] = replace(entry, refusal=refusal)

    @property
    def refused(self) -> list[Entry]:
        return [entry for entry in self.settled.values() if entry]


def deliver_first(api: Connection) -> list[Entry]:
    """Before a command's own request. Returns the newly refused."""
    delivery = deliver(replace(api.target, timeout=_TIMEOUT_BEFORE_COMMAND_SECONDS))
    # A command with a timeout of its own has something to fall back on, so it need not wait twice.
    if delivery.is_server_away and api.timeout:
        api.timeout = _TIMEOUT_IN_OUTAGE_SECONDS
    return delivery.refused


def deliver(target: Target, *, retry: bool = False) -> Delivery:
    """Send, oldest first, what waits for the target's server.

    With `retry`, the caller takes over what was refused, or was queued under another THYMA_TOKEN,
    and sends it with their own token.
    """
    old_outbox.move_to_spool(target)
    target = replace(target, timeout=target.timeout or TIMEOUT_SECONDS)
    delivery = Delivery()
    try:
        _send_all(target, list(_due(target, retry)), delivery)
    except ThymaError as error:  # The rest wait for the next occasion.
        delivery.is_server_away = isinstance(error, Unreachable)
    with suppress(OSError):  # In a sandbox. Sending them again does no harm.
        spool.update(delivery.settled)
    return delivery


def _due(target: Target, retry: bool) -> Iterator[Entry]:
    for entry in spool.entries():
        is_ours = entry.account == target.account
        if retry and (entry.refusal if is_ours else entry.server == target.server.url):
            by_tool = enclosing_session(target) is not None
            token = token_digest(_in_project(target, entry), by_tool=by_tool)
            yield replace(entry, account=target.account, token=token, by_tool=by_tool, refusal=None)
        # One that needs Pro goes through by itself once the project has it.
        elif is_ours and (entry.refusal is None or entry.refusal["code"] == "pro_required"):
            yield entry


def _in_project(target: Target, entry: Entry) -> Target:
    return replace(target, named_project=(entry.project, "the spool") if entry.project else None)


def _requests(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Each memory by itself, and one writer's consecutive reports together."""

    def sender(entry: Entry) -> object:
        if entry.kind == spool.MEMORY:
            return entry.id
        return entry.project, entry.refusal, entry.token, entry.by_tool, entry.agent, entry.session

    for _, group in groupby(entries, sender):
        alike = list(group)
        yield from (alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH))


def _send_all(target: Target, entries: list[Entry], delivery: Delivery) -> None:
    still_free: set[str | None] = set()
    for batch in _requests(entries):
        first = batch[0]
        if first.refusal and first.project in still_free:
            continue
        _settle(_in_project(target, first), batch, delivery)
        if first.refusal and first.id not in delivery.settled:
            still_free.add(first.project)


def _settle(target: Target, batch: list[Entry], delivery: Delivery) -> None:
    try:
        api = _connect_as_writer(target, batch[0])
        if batch[0].kind == spool.MEMORY:
            _send_memory(api, batch[0], delivery)
        else:
            _send_reports(api, batch, delivery)
    except Refused as error:
        if error.code in _PASSING_TROUBLES:
            raise
        for entry in batch:
            # One bad report must not take the others with it.
            if error.code in _MALFORMED and len(batch) > 1:
                _settle(target, [entry], delivery)
            elif error.code in _NOT_TO_KEEP or not entry.is_acknowledged:
                delivery.settled[entry.id] = None
            else:
                delivery.refuse(entry, error.code, error.message)


def _connect_as_writer(target: Target, entry: Entry) -> Connection:
    # Release 1 did not record the writer, so its entries get the narrowest token that there is.
    by_tool = entry.by_tool if entry.token else load_grant(target) is not None
    # A tool that has never reached the server has only its person's token to name.
    held = (None, token_digest(target, by_tool=by_tool), token_digest(target, by_tool=False))
    if entry.token not in held:
        message = "The token that wrote it has been replaced on this machine."
        raise Refused(message, code="token_replaced")
    api = target.connect(autostart=False)
    if by_tool:
        use_tool_token(api)
    for header in ("Thyma-Agent", "Thyma-Session"):
        api.headers.pop(header, None)
    api.set_identity(entry.agent, entry.session)
    return api


def _send_memory(api: Connection, entry: Entry, delivery: Delivery) -> None:
    origin = {"write_id": entry.id, "written_at": entry.queued_at}
    api.post(api.project_path("memories"), entry.body | origin)
    delivery.settled[entry.id] = None


def _send_reports(api: Connection, batch: list[Entry], delivery: Delivery) -> None:
    from thyma.offline.guard_feed import sync_experience  # Too slow to import for every command.

    reports = [entry.report for entry in batch]
    # Their IDs make it safe to repeat, so it needs no Idempotency-Key.
    reply = api.read(api.project_path("experience", "reports"), {"reports": reports})
    delivery.changes |= reply["changes"]
    # They apply here from the spool, so the copy must have them before they leave it.
    with suppress(Refused):
        sync_experience(api.target.connect(autostart=False))
    for entry in batch:
        code = reply["skipped"].get(entry.id)
        if entry.kind == "correction" and code and code not in _NOT_TO_KEEP:
            delivery.refuse(entry, code, reply["messages"][entry.id])
        else:
            delivery.settled[entry.id] = None
