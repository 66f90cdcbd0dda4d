"""A worktree's verdicts, kept until its refs change.

Reading a long history takes seconds. The daemon does that once, for every hook, command and tool.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from thyma.client.records import read_record, short_digest, write_record
from thyma.repository.branches import BranchState
from thyma.repository.refs import Refs
from thyma.repository.staleness import Verdict
from thyma.shared.checkout import Checkout
from thyma.shared.home import home_dir
from thyma.shared.json_type import Json


def load_verdicts(refs: Refs, absent: Iterable[Checkout]) -> list[Verdict | None]:
    saved = _read(refs)
    found = (saved.get(_key(each)) for each in absent)
    return [
        each and Verdict(each["missing"], each["moved"], BranchState(each["branch"]))
        for each in found
    ]


def save_verdicts(refs: Refs, judged: Iterable[tuple[Checkout, Verdict]]) -> None:
    lasting = {_key(absent): vars(each) for absent, each in judged if not each.is_uncommitted}
    if lasting:
        with suppress(OSError):  # A sandbox may allow no writes.
            write_record(_file(refs), {"refs": refs.digest, "verdicts": _read(refs) | lasting})


def _key(absent: Checkout) -> str:
    """Reporting a verdict adds former paths, which must not discard it."""
    return short_digest(replace(absent, former_paths=[]))


def _read(refs: Refs) -> Json:
    record = read_record(_file(refs))
    return record["verdicts"] if record.get("refs") == refs.digest else {}


def _file(refs: Refs) -> Path:
    return home_dir() / "verdicts" / f"{short_digest(refs.root)}.json"
