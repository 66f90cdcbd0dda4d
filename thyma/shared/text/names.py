"""Valid names. They appear in URLs and suggested commands, so shell metacharacters are banned."""

import unicodedata
from collections.abc import Iterable
from itertools import count

NAME_LENGTH = 64
_PUNCTUATION = "-_.@:+"


def name_problem(name: str, *, spaces: bool = False) -> str | None:
    """The naming rule as an error message, or None if `name` is valid."""
    allowed = f"{_PUNCTUATION} " if spaces else _PUNCTUATION
    if (
        0 < len(name) <= NAME_LENGTH
        and name[0].isalnum()
        and all(letter in allowed or unicodedata.category(letter)[0] in "LMN" for letter in name)
    ):
        return None
    return (
        f"Use up to {NAME_LENGTH} letters, digits{', spaces' if spaces else ''} and "
        f"{' '.join(_PUNCTUATION)}, starting with a letter or digit."
    )


def unused_name(stem: str, taken: Iterable[str]) -> str:
    """The first of "shop", "shop-2", "shop-3" that is free, whatever the letter case."""
    lowered = {name.lower() for name in taken}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.lower() not in lowered)
