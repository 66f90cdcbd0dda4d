"""This machine's ID, for failures that apply to one machine only."""

import secrets

from thyma.client.records import read_record, short_digest, write_record
from thyma.locks import locked
from thyma.shared.home import home_dir


def machine_id() -> str:
    """Random, because host names are neither unique nor stable."""
    path = home_dir() / "machine.json"
    if not (record := read_record(path)):
        with locked(path):
            if not (record := read_record(path)):
                write_record(path, record := {"id": secrets.token_hex(12)})
    return str(record["id"])


def local_key(machine: str, key: str) -> str:
    """A step's key on one machine, so that a success elsewhere does not retire the failure."""
    return short_digest(machine, key)
