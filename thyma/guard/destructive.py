"""Matching calls against the built-in rules in rules/*.toml.

A pattern is a program and words. A word that starts with `-` is a flag, wanted anywhere. The
others match the operands from the first on, and `...` skips any number of them. `a|b` offers a
choice, and `*` stands for any text. An operand after an option may be skipped too, since it may be
that option's value, as in `alembic -c db.ini downgrade`.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import translate
from functools import cache

from thyma.guard.checks import CHECKS, Subject
from thyma.guard.paths import Workspace
from thyma.guard.proof.prover import Prover
from thyma.guard.shell.calls import Arguments, Call, read_arguments
from thyma.shared.guard.rules import Rule, catalogue

_ANY_PROGRAM = "*"
_DRY_RUN_FLAGS = frozenset({"--help", "-help", "--version", "--dry-run", "--dryrun", "--what-if"})
_NOT_DRY_RUN_FLAGS = frozenset({"--dry-run=none", "--dry-run=false"})


def arguments_of(call: Call) -> Arguments:
    """The call's arguments, plus its `*_ENV=` assignments as operands, as `rake` accepts them."""
    words = call.arguments + [each for each in call.assignments if "_ENV=" in each]
    return read_arguments(words, catalogue().value_options.get(call.program, ()))


@cache
def _choices(word: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, word.split("|"))))


def _operands_match(wanted: list[str], operands: list[str], skippable: Collection[int]) -> bool:
    positions = {0}
    for word in wanted:
        if word == "...":
            positions = set(range(min(positions), len(operands) + 1))
            continue
        for at in sorted(skippable):
            if at in positions:
                positions.add(at + 1)
        is_match = _choices(word).match
        positions = {at + 1 for at in positions if at < len(operands) and is_match(operands[at])}
        if not positions:
            return False
    return True


def _matches(pattern: str, arguments: Arguments, skippable: Collection[int] = ()) -> bool:
    words = pattern.split()
    wanted = [word for word in words if word[0] != "-"]
    return _operands_match(wanted, arguments.operands, skippable) and all(
        any(map(_choices(word).match, arguments.flags)) for word in words if word[0] == "-"
    )


def _is_dry_run(arguments: Arguments) -> bool:
    return bool(arguments.flags & _DRY_RUN_FLAGS) and not arguments.flags & _NOT_DRY_RUN_FLAGS


def matching_rules(
    calls: Iterable[Call], workspace: Workspace, prover: Prover | None = None
) -> Iterator[tuple[Rule, Call]]:
    """Without a prover, nothing is read from the disk."""
    by_program = catalogue().by_program
    for call in calls:
        # mkfs.ext4 is mkfs.
        own = by_program.get(call.program) or by_program.get(call.program.partition(".")[0] + ".*")
        candidates = by_program[_ANY_PROGRAM] if call.overwrites or call.program == "tee" else []
        if not (own or candidates):
            continue
        arguments = arguments_of(call)
        if own and not call.is_wrapper and not _is_dry_run(arguments):
            candidates = own + candidates
        subject = Subject(call, arguments, workspace, prover)
        found: dict[str, Rule] = {}
        for rule, pattern in candidates:
            if (
                rule.id not in found
                and _matches(pattern, arguments, arguments.possible_values)
                and not any(_matches(exception, arguments) for exception in rule.unless)
                and (not rule.check or CHECKS[rule.check](subject))
                and not (rule.provable and prover and prover.is_safe(call))
            ):
                found[rule.id] = rule
        yield from ((rule, call) for rule in found.values())
