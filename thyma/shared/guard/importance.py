"""The importance of a warning, from 0 to 1. It is computed on demand and never stored."""

import math

HALF_LIFE_DAYS = 14
# A failure that has not recurred for this long no longer causes a warning.
WARNING_DAYS = 90
NEUTRAL_SEVERITY = 0.3
_ENOUGH_REPEATS = 10


def severity_of(exit_code: int) -> float:
    """From highest to lowest: killed or crashed, could not start, a specific code, code 1."""
    if not 0 <= exit_code < 128:
        return 1.0
    return 0.7 if exit_code >= 124 else 0.5 if exit_code > 1 else NEUTRAL_SEVERITY


def importance(
    *, severity: float, repeats: int, age_seconds: float, has_fix: bool = False
) -> float:
    repetition = min(1.0, math.log(max(1, repeats), _ENOUGH_REPEATS))
    recency: float = 0.5 ** (max(0.0, age_seconds) / 86400 / HALF_LIFE_DAYS)
    return 0.25 * severity + 0.3 * repetition + 0.35 * recency + (0.1 if has_fix else 0)
