"""Merging concurrent changes to a memory's lists, such as its tags and cues."""

from collections import Counter
from collections.abc import Sequence


def apply_difference(current: Sequence[str], old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Change `current` as `old` was changed into `new`, keeping what others changed meanwhile."""
    if list(current) == list(old):
        return list(new)
    result = list(current)
    for removed in (Counter(old) - Counter(new)).elements():
        if removed in result:
            result.remove(removed)
    return result + [added for added in new if added not in old and added not in result]
