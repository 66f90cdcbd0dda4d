"""A procedure's steps, and its health given its past runs."""

import hashlib
import json
import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

MAX_STEPS = 100
DEFAULT_TIMEOUT_SECONDS = 600
MAX_TIMEOUT_SECONDS = 86400
DISABLED_BELOW = 0.3
DISABLED_AFTER_RUNS = 5
HEALTHY_FROM = 0.7
JUDGED_AFTER_RUNS = 3


@dataclass(frozen=True)
class Step:
    command: str
    # Relative to the repository's root.
    folder: str = "."
    # Commands that must succeed before and after `command`.
    precondition: str = ""
    postcondition: str = ""
    timeout: int = DEFAULT_TIMEOUT_SECONDS

    def parts(self) -> list[tuple[str, str]]:
        """The (field name, command) pairs to run, in order."""
        names = ("precondition", "command", "postcondition")
        return [(name, command) for name in names if (command := getattr(self, name))]

    def cleaned(self, redact: Callable[[str], str]) -> "Step":
        """A stripped and redacted copy, as it is stored."""
        return Step(
            redact(self.command.strip()),
            posixpath.normpath(redact(self.folder.strip())),
            redact(self.precondition.strip()),
            redact(self.postcondition.strip()),
            self.timeout,
        )

    @property
    def has_secret(self) -> bool:
        return any("[REDACTED:" in command for _, command in self.parts())

    def details(self) -> list[tuple[str, str]]:
        """The (field name, value) pairs that differ from the defaults, apart from the command."""
        default = Step(self.command)
        return [
            (name, str(value))
            for name, value in vars(self).items()
            if value != getattr(default, name)
        ]


def steps_from(rows: Iterable[dict[str, Any]]) -> list[Step]:
    names = {each.name for each in fields(Step)}
    return [Step(**{name: row[name] for name in names & row.keys()}) for row in rows]


def digest_of(steps: Sequence[Step]) -> str:
    """The digest that approvals are stored under. Changing it would invalidate them all."""
    return hashlib.sha256(json.dumps(list(map(asdict, steps)), sort_keys=True).encode()).hexdigest()


def health_of(successes: int, runs: int, *, is_disabled: bool) -> str:
    if is_disabled:
        return "disabled"
    if runs < JUDGED_AFTER_RUNS:
        return "unproven"
    confidence = successes / runs
    if confidence >= HEALTHY_FROM:
        return "healthy"
    return "degraded" if confidence >= DISABLED_BELOW else "critical"
