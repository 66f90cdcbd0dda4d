"""A project's mode for each guard rule: deny, ask, warn or off."""

from collections.abc import Mapping
from enum import StrEnum

WHOLE_GUARD = "all"


class Mode(StrEnum):
    DENY = "deny"
    # A question to the user where the coding tool can put one, and otherwise a denial.
    ASK = "ask"
    WARN = "warn"
    OFF = "off"

    @property
    def stops(self) -> bool:
        return self in (Mode.DENY, Mode.ASK)


class LearnedSource(StrEnum):
    """The sources of warnings that a project learns. Each has a mode, as a rule does."""

    CORRECTIONS = "corrections"
    FAILURES = "failures"
    MEMORIES = "memories"
    VOCABULARY = "vocabulary"


def mode_of(rule: str, default: Mode, chosen: Mapping[str, str]) -> Mode:
    """The rule's own setting, else its group's, else the whole guard's.

    A wider `deny` or `ask` applies only to the rules that ask by default.
    """
    if rule in chosen:
        return Mode(chosen[rule])
    wider = Mode(chosen.get(rule.partition(".")[0]) or chosen.get(WHOLE_GUARD) or default)
    return default if wider.stops and default is not Mode.ASK else wider


def describe_modes(chosen: Mapping[str, str]) -> str:
    whole = {
        Mode.DENY: "The guard denies destructive commands without asking",
        Mode.ASK: "The guard denies destructive commands, or asks you where the tool can,",
        Mode.WARN: "The guard only warns of destructive commands",
        Mode.OFF: "The guard is off",
    }[Mode(chosen.get(WHOLE_GUARD, Mode.ASK))]
    others = ", ".join(f"{name}: {mode}" for name, mode in chosen.items() if name != WHOLE_GUARD)
    return f"{whole} in this project ({others})." if others else f"{whole} in this project."
