"""How much something deserves to be said first, from 0 to 1. It is computed when needed."""

import math

HALF_LIFE_DAYS = 14
# A failure that has not come again for this long no longer warns.
WARNING_DAYS = 90
NEUTRAL_SEVERITY = 0.3
_ENOUGH_REPEATS = 10


def severity_of(exit_code: int) -> float:
    """Killed or crashed, then could not start, then a specific error, then a plain one."""
    if not 0 <= exit_code < 128:
        return 1.0
    return 0.7 if exit_code >= 124 else 0.5 if exit_code > 1 else NEUTRAL_SEVERITY


def importance(
    *, severity: float, repeats: int, age_seconds: float, has_fix: bool = False
) -> float:
    repetition = min(1.0, math.log(max(1, repeats), _ENOUGH_REPEATS))
    recency: float = 0.5 ** (max(0.0, age_seconds) / 86400 / HALF_LIFE_DAYS)
    return 0.25 * severity + 0.3 * repetition + 0.35 * recency + 0.1 * has_fix
