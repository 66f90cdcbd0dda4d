"""Normalising the column names, booleans and empty values of imported files."""

import re
import unicodedata
from functools import lru_cache

from thyma.shared.text.display import shorten
from thyma.shared.transfer.records import BadRecord

_YES = {"true", "yes", "y", "1", "x", "on", "t", "1.0"}
_NO = {"false", "no", "n", "0", "off", "f", "0.0"}
# What spreadsheets and databases write in an empty cell.
_EMPTY = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"}


@lru_cache(maxsize=256)
def normalise_name(name: str) -> str:
    """The same for `created_at`, `createdAt` and `Created At`."""
    return re.sub(r"[\W_]", "", name).lower()


def keyword(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().lower().removesuffix(".")


def is_empty(value: object) -> bool:
    if isinstance(value, str | float):
        return str(value).strip().lower() in _EMPTY
    return value in (None, [], {})


def is_set(value: object) -> bool:
    """True for a yes, a date or an ID. Go writes the year 1 for a date that was never set."""
    word = keyword(value)
    return word not in _NO and word != "never" and not word.startswith("0001-01-01")


def read_flag(value: object, name: str) -> bool:
    word = keyword(value)
    if word not in _YES | _NO:
        raise BadRecord(f"{name} is '{shorten(word, 40)}'. Write yes or no.")
    return word in _YES
