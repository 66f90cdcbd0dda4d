"""Loading the guard's built-in rules, which the server lists and the client applies."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import thyma
from thyma.shared.guard.modes import WHOLE_GUARD, LearnedSource, Mode

_RULES_FOLDER = Path(thyma.__file__).parent / "guard" / "rules"


@dataclass(frozen=True)
class Rule:
    id: str
    match: tuple[str, ...]
    reason: str
    # Advice, with each command in backticks. The guard allows every one of them.
    instead: str
    example: str
    unless: tuple[str, ...] = ()
    check: str = ""
    # Whether git and the disk may prove that a matching call loses nothing.
    provable: bool = False
    mode: Mode = Mode.ASK

    @property
    def group(self) -> str:
        return self.id.partition(".")[0] if "." in self.id else "learned"


_LEARNED = {
    LearnedSource.CORRECTIONS: "a user's corrections",
    LearnedSource.FAILURES: "similar past failures",
    LearnedSource.MEMORIES: "rules and notes that quote the command",
    LearnedSource.VOCABULARY: "synonyms of a preferred term",
}


@dataclass(frozen=True)
class Catalogue:
    rules: dict[str, Rule]
    by_program: dict[str, list[tuple[Rule, str]]]
    value_options: dict[str, frozenset[str]]


@cache
def catalogue() -> Catalogue:
    found = Catalogue({}, {}, {})
    for path in sorted(_RULES_FOLDER.glob("*.toml")):
        group = tomllib.loads(path.read_text(encoding="utf-8"))
        for programs, options in group.pop("value-options", {}).items():
            found.value_options.update(
                dict.fromkeys(programs.split("|"), frozenset(options.split()))
            )
        for name, values in group.items():
            values |= {key: tuple(values.get(key, ())) for key in ("match", "unless")}
            rule = Rule(f"{path.stem}.{name}", **values | {"mode": Mode(values.get("mode", "ask"))})
            found.rules[rule.id] = rule
            for pattern in rule.match:
                programs, _, rest = pattern.partition(" ")
                for program in programs.split("|"):
                    found.by_program.setdefault(program, []).append((rule, rest))
    return found


def rules() -> dict[str, Rule]:
    return catalogue().rules


def settable_rules() -> list[Rule]:
    """Everything that has a mode: each kind of learned warning, then the built-in rules."""
    learned = (Rule(kind, (), what, "", "", mode=Mode.WARN) for kind, what in _LEARNED.items())
    return [*learned, *rules().values()]


def settable_names() -> set[str]:
    groups = {name.partition(".")[0] for name in rules()}
    return {WHOLE_GUARD, *LearnedSource, *groups, *rules()}
