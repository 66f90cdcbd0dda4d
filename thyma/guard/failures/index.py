"""Active failures, indexed so that look-up time does not grow with their number."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from thyma.guard.failures.classify import lacks_program
from thyma.guard.failures.machine import local_key
from thyma.guard.failures.similarity import is_similar
from thyma.guard.failures.steps import Step, operands_of
from thyma.shared.guard.importance import WARNING_DAYS, importance, severity_of

# Of the failures that begin with the same words, only the latest are compared.
_MAX_COMPARED = 25


class PastFailure(NamedTuple):
    key: str
    # Empty until the server has stored it.
    id: str
    words: Sequence[str]
    command: str
    exit_code: int
    output: str
    fix: str
    fix_key: str
    times: int
    failed_at: float
    sequence: int

    @classmethod
    def of(cls, row: dict[str, Any]) -> "PastFailure":
        """Build one from a row of the feed, or from a report in the spool."""
        defaults = {"id": "", "sequence": 0, "fix": "", "fix_key": "", "times": row.get("count", 1)}
        failed_at = datetime.fromisoformat(row.get("last_failed_at") or row["at"])
        values: dict[str, Any] = defaults | row | {"failed_at": failed_at.timestamp()}
        return cls(*(values[name] for name in cls._fields))

    @property
    def importance(self) -> float:
        return importance(
            severity=severity_of(self.exit_code),
            repeats=self.times,
            age_seconds=time.time() - self.failed_at,
            has_fix=bool(self.fix),
        )


def _prefixes(words: Sequence[str]) -> set[tuple[str, ...]]:
    operands = operands_of(words)
    return {tuple(operands[:2]), tuple(operands[:3])}


class PastFailures:
    def __init__(self, failures: Iterable[PastFailure] = ()) -> None:
        self.by_key = {failure.key: failure for failure in failures}
        self._by_prefix: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for failure in sorted(self.by_key.values(), key=lambda each: -each.failed_at):
            for prefix in _prefixes(failure.words):
                if len(keys := self._by_prefix[prefix]) < _MAX_COMPARED:
                    keys.append(failure.key)

    def keys_near(self, step: Step) -> Iterator[str]:
        for prefix in _prefixes(step.words):
            yield from self._by_prefix.get(prefix, ())


class Failures:
    """The synced failures, updated with this machine's pending reports."""

    def __init__(
        self, synced: PastFailures, reports: Iterable[dict[str, Any]], machine: str
    ) -> None:
        self._synced = synced
        self._machine = machine
        self._pending: dict[str, PastFailure | None] = {}
        for report in reports:
            if report["kind"] in ("failure", "fix", "success"):
                self._pending[report["key"]] = _apply_report(self.get(report["key"]), report)
        self._recent = PastFailures(filter(None, self._pending.values()))

    def get(self, key: str) -> PastFailure | None:
        return self._pending[key] if key in self._pending else self._synced.by_key.get(key)

    def keys_of(self, step: Step) -> set[str]:
        """The keys under which this exact step's failure may be stored."""
        shared = {key for key in (step.key, step.program_key) if key}
        return shared | {local_key(self._machine, key) for key in shared}

    def find_similar(self, step: Step) -> PastFailure | None:
        """The step's own failure, else the most important similar one that it does not fix."""
        own_keys = self.keys_of(step)
        keys = {*own_keys, *self._synced.keys_near(step), *self._recent.keys_near(step)}
        oldest = time.time() - WARNING_DAYS * 86400
        known = [each for each in map(self.get, keys) if each and each.failed_at > oldest]
        similar = [
            each
            for each in known
            if each.key in own_keys
            or (
                each.fix_key != step.key
                and is_similar(each.words, each.output, step.words)
                and not lacks_program(each.words, each.exit_code, each.output)
            )
        ]
        return max(similar, key=lambda each: (each.key in own_keys, each.importance), default=None)


def _apply_report(known: PastFailure | None, report: dict[str, Any]) -> PastFailure | None:
    if report["kind"] == "failure":
        fresh = PastFailure.of(report)
        if known is None:
            return fresh
        return fresh._replace(
            id=known.id, times=known.times + 1, fix=known.fix, fix_key=known.fix_key
        )
    if known and report["kind"] == "fix":
        return known._replace(fix=report["fix"], fix_key=report["fix_key"])
    return None
