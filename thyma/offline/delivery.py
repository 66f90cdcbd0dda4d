"""Delivering the spool: each entry in order, exactly once, and with the token that wrote it."""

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
# The timeout of a delivery that delays a command, and that command's own if the delivery failed.
_TIMEOUT_BEFORE_COMMAND_SECONDS = 2.5
_TIMEOUT_IN_OUTAGE_SECONDS = 0.5
_BATCH_SIZE = 50
_TRANSIENT_ERRORS = ("throttled", "disk_full")
# Already stored, or its text has since been purged or made private.
_DISCARD_CODES = ("already_written", "withdrawn")
# One entry can cause these. An outage is never a `server_error`, so waiting would not help.
_ERRORS_OF_ONE_ENTRY = ("invalid", "too_large", "server_error")


@dataclass
class Delivery:
    # By entry ID: None if the entry can be removed, or else the entry with its refusal.
    settled: dict[str, Entry | None] = field(default_factory=dict)
    # By report ID: the ID of the change that it made.
    changes: dict[str, str] = field(default_factory=dict)
    is_unreachable: bool = False

    def refuse(self, entry: Entry, code: str, message: str) -> None:
        if (refusal := {"code": code, "message": message}) != entry.refusal:
            self.settled[entry.id] = replace(entry, refusal=refusal)

    @property
    def refused(self) -> list[Entry]:
        return [entry for entry in self.settled.values() if entry]


def deliver_first(api: Connection) -> list[Entry]:
    """Deliver the spool before a command's own request. Return the newly refused entries."""
    delivery = deliver(replace(api.target, timeout=_TIMEOUT_BEFORE_COMMAND_SECONDS))
    # A command that sets its own timeout has an offline fallback, so it need not wait again.
    if delivery.is_unreachable and api.timeout:
        api.timeout = _TIMEOUT_IN_OUTAGE_SECONDS
    return delivery.refused


def deliver(target: Target, *, retry: bool = False) -> Delivery:
    """Send the entries for the target's server, oldest first.

    With `retry`, also send entries that were refused or were queued under another THYMA_TOKEN,
    using the caller's token.
    """
    old_outbox.move_to_spool(target)
    target = replace(target, timeout=target.timeout or TIMEOUT_SECONDS)
    delivery = Delivery()
    try:
        _send_all(target, list(_due(target, retry)), delivery)
    except ThymaError as error:  # The remaining entries wait for the next delivery.
        delivery.is_unreachable = isinstance(error, Unreachable)
    # A sandbox may forbid the write. Sending the entries again is harmless.
    with suppress(OSError):
        spool.update(delivery.settled)
    return delivery


def _due(target: Target, retry: bool) -> Iterator[Entry]:
    for entry in spool.entries():
        is_same_account = entry.account == target.account
        if retry and (entry.refusal if is_same_account else entry.server == target.server.url):
            by_tool = enclosing_session(target) is not None
            token = token_digest(_in_project(target, entry), by_tool=by_tool)
            yield replace(entry, account=target.account, token=token, by_tool=by_tool, refusal=None)
        # An entry that needed Pro is retried automatically, in case the project has upgraded.
        elif is_same_account and (entry.refusal is None or entry.refusal["code"] == "pro_required"):
            yield entry


def _in_project(target: Target, entry: Entry) -> Target:
    return replace(target, named_project=(entry.project, "the spool") if entry.project else None)


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    """One batch for each memory, and one for a writer's consecutive reports."""

    def sender(entry: Entry) -> object:
        if entry.kind == spool.MEMORY:
            return entry.id
        return entry.project, entry.refusal, entry.token, entry.by_tool, entry.agent, entry.session

    for _, group in groupby(entries, sender):
        grouped = list(group)
        yield from (
            grouped[start : start + _BATCH_SIZE] for start in range(0, len(grouped), _BATCH_SIZE)
        )


def _send_all(target: Target, entries: list[Entry], delivery: Delivery) -> None:
    still_free: set[str | None] = set()
    for batch in _batches(entries):
        first = batch[0]
        if first.refusal and first.project in still_free:
            continue
        _send_batch(_in_project(target, first), batch, delivery)
        if first.refusal and first.id not in delivery.settled:
            still_free.add(first.project)


def _send_batch(target: Target, batch: list[Entry], delivery: Delivery) -> None:
    try:
        api = _connect_as_writer(target, batch[0])
        if batch[0].kind == spool.MEMORY:
            _send_memory(api, batch[0], delivery)
        else:
            _send_reports(api, batch, delivery)
    except Refused as error:
        if error.code in _TRANSIENT_ERRORS:
            raise
        for entry in batch:
            # Retry one by one, so that one report does not fail the others.
            if error.code in _ERRORS_OF_ONE_ENTRY and len(batch) > 1:
                _send_batch(target, [entry], delivery)
            elif error.code in _DISCARD_CODES or not entry.is_acknowledged:
                delivery.settled[entry.id] = None
            else:
                delivery.refuse(entry, error.code, error.message)


def _connect_as_writer(target: Target, entry: Entry) -> Connection:
    # Release 1 did not record the writer, so its entries use the least privileged token.
    by_tool = entry.by_tool if entry.token else load_grant(target) is not None
    # A tool that had never reached the server could only record its user's token.
    valid_digests = (
        None,
        token_digest(target, by_tool=by_tool),
        token_digest(target, by_tool=False),
    )
    if entry.token not in valid_digests:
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
    reply = api.post_idempotent(api.project_path("experience", "reports"), {"reports": reports})
    delivery.changes |= reply["changes"]
    # The guard reads pending reports from the spool, so sync the copy before they are removed.
    with suppress(Refused):
        sync_experience(api.target.connect(autostart=False))
    for entry in batch:
        code = reply["skipped"].get(entry.id)
        if entry.kind == "correction" and code and code not in _DISCARD_CODES:
            delivery.refuse(entry, code, reply["messages"][entry.id])
        else:
            delivery.settled[entry.id] = None
