"""Migrating release 1's per-project files of queued reports to the spool."""

import json
from contextlib import suppress

from thyma.client.connection import Target
from thyma.client.records import read_record, short_digest
from thyma.locks import locked
from thyma.offline import spool
from thyma.shared.home import home_dir


def move_to_spool(target: Target) -> None:
    path = home_dir() / "guard" / "outbox" / f"{short_digest(target.account, target.project)}.jsonl"
    if not path.exists():
        return
    with suppress(OSError), locked(path, timeout=1):
        # Without a sender, nothing was ever sent.
        sender = read_record(path.with_suffix(".json")).get("sender") or path.stem
        entries = []
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):  # Half a line, left by a crash.
                entries.append(_entry(target, sender, **json.loads(line)))
        spool.add(*entries)
        path.unlink()


def _entry(
    target: Target, sender: str, /, version: int, sequence: int, at: str, kind: str, **body: object
) -> spool.Entry:
    return spool.Entry(
        # The server uses this form of ID to skip reports that it has already received.
        id=f"{sender}:{sequence}",
        queued_at=at,
        account=target.account,
        server=target.server.url,
        project=target.project,
        kind=kind,
        body=body,
    )
