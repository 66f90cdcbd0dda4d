"""The procedure steps that were written or approved on this machine. The server cannot add any."""

from pathlib import Path

from thyma.client.records import read_record, short_digest, write_record
from thyma.shared.home import home_dir
from thyma.shared.procedures import Step, digest_of


def _file(procedure_id: str, steps: list[Step]) -> Path:
    return (
        home_dir() / "guard" / "approved" / f"{short_digest(procedure_id, digest_of(steps))}.json"
    )


def approve(procedure_id: str, steps: list[Step]) -> None:
    write_record(_file(procedure_id, steps), {"procedure": procedure_id})


def is_approved(procedure_id: str, steps: list[Step]) -> bool:
    return bool(read_record(_file(procedure_id, steps)))
