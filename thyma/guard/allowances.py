"""`thyma allow`: a user's permission to run one denied command once."""

import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from thyma.client.records import read_record, short_digest, write_record
from thyma.locks import locked
from thyma.shared.errors import ThymaError
from thyma.shared.home import home_dir
from thyma.shared.text.display import printable
from thyma.shared.text.redaction import redact

CODE_LENGTH = 8
DENIAL_SECONDS = 24 * 3600
ALLOWANCE_SECONDS = 3600
_SHOWN_LENGTH = 2000


@dataclass(frozen=True)
class Denial:
    # A digest of the exact command and its folder.
    digest: str
    command: str
    folder: str
    allowed_at: float = 0
    used_at: float = 0

    @property
    def is_allowed(self) -> bool:
        return not self.used_at and time.time() - self.allowed_at < ALLOWANCE_SECONDS


def _file(code: str) -> Path:
    return home_dir() / "guard" / "denials" / f"{code}.json"


def code_of(command: str, folder: Path) -> str:
    return short_digest(folder, command)[:CODE_LENGTH]


def _read(code: str) -> Denial | None:
    try:
        is_current = time.time() - _file(code).stat().st_mtime < DENIAL_SECONDS
        return Denial(**read_record(_file(code))) if is_current else None
    except (OSError, TypeError):
        return None


def denial_of(command: str, folder: Path) -> Denial | None:
    found = _read(code_of(command, folder))
    return found if found and found.digest == short_digest(folder, command) else None


def record_denial(command: str, folder: Path) -> str:
    """Store the denial, and return the code that `thyma allow` takes."""
    code = code_of(command, folder)
    if denial_of(command, folder) is None:
        start = redact(command[: 4 * _SHOWN_LENGTH]).text
        shown = printable(start[:_SHOWN_LENGTH]) + ("…" if len(start) > _SHOWN_LENGTH else "")
        # A sandbox may forbid the write. The command is still denied.
        with suppress(OSError):
            for old in _file(code).parent.glob("*.json"):
                if time.time() - old.stat().st_mtime > DENIAL_SECONDS:
                    old.unlink(missing_ok=True)
            write_record(
                _file(code), asdict(Denial(short_digest(folder, command), shown, str(folder)))
            )
    return code


def find_denial(raw_code: str) -> Denial:
    code = raw_code.strip().strip("`").lower()
    if re.fullmatch(rf"[0-9a-f]{{{CODE_LENGTH}}}", code) and (denial := _read(code)):
        return denial
    raise ThymaError(
        "No command was denied with that code on this machine in the last 24 hours. "
        "Copy the code from the denial, or let the agent try again.",
        code="unknown_code",
    )


def allow(denial: Denial) -> None:
    allowed = replace(denial, allowed_at=time.time(), used_at=0)
    write_record(_file(denial.digest[:CODE_LENGTH]), asdict(allowed))


def use_allowance(command: str, folder: Path) -> bool:
    if not ((denial := denial_of(command, folder)) and denial.is_allowed):
        return False
    with locked(_file("using")):
        if (denial := denial_of(command, folder)) and denial.is_allowed:
            write_record(
                _file(code_of(command, folder)), asdict(replace(denial, used_at=time.time()))
            )
            return True
    return False
