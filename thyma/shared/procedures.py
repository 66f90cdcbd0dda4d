"""A procedure's steps, and how its runs are judged. The server and the CLI both read this."""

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
    # From the repository's root.
    folder: str = "."
    # Commands that must succeed before it, and after it.
    precondition: str = ""
    postcondition: str = ""
    timeout: int = DEFAULT_TIMEOUT_SECONDS

    def parts(self) -> list[tuple[str, str]]:
        """What would run, in order, each with its name."""
        names = ("precondition", "command", "postcondition")
        return [(name, command) for name in names if (command := getattr(self, name))]

    def cleaned(self, redact: Callable[[str], str]) -> "Step":
        """As it is stored."""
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
        """All that is not as usual, apart from the command."""
        usual = Step(self.command)
        return [(k, str(value)) for k, value in vars(self).items() if value != getattr(usual, k)]


def steps_from(rows: Iterable[dict[str, Any]]) -> list[Step]:
    names = {each.name for each in fields(Step)}
    return [Step(**{name: row[name] for name in names & row.keys()}) for row in rows]


def digest_of(steps: Sequence[Step]) -> str:
    """What an approval is given for. This is a stored format."""
    return hashlib.sha256(json.dumps(list(map(asdict, steps)), sort_keys=True).encode()).hexdigest()


def health_of(successes: int, runs: int, *, is_disabled: bool) -> str:
    if is_disabled:
        return "disabled"
    if runs < JUDGED_AFTER_RUNS:
        return "unproven"
    confidence = successes / runs
    return (
        "healthy"
        if confidence >= HEALTHY_FROM
        else "degraded"
        if confidence >= DISABLED_BELOW
        else "critical"
    )
