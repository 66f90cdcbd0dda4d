"""The pointer and hint lines that `tidy` writes. Older forms must stay readable."""

import hashlib
import re
from dataclasses import dataclass

from thyma.files.textfile import ENCODING_NOTE, Encoding
from thyma.shared.text import ids

POINTER_LENGTH = 140
BLANK_ID = ids.MEMORY + "x" * ids.LENGTH
# Leaves room for a marker as wide as "1000." and for tools that count the emoji as two.
TRIGGER_LENGTH = POINTER_LENGTH - len(f"1000. 🔴 → {BLANK_ID}") - 2
HINT_START = "> When a line ending in a Thyma ID applies"
HINT = f"{HINT_START}, first read its rule: `thyma open ID`."
RULES_FOLDER = ".thyma/rules"
# For a file whose rules are also committed, for readers without Thyma.
HINT_WITH_COPIES = f"{HINT.removesuffix('.')}, or the repository's `{RULES_FOLDER}/ID.md`."

# Looser than a real ID, so that a mistyped one is reported as dangling instead of overlooked.
_ID = rf"{ids.MEMORY}(?!x+\b)[0-9a-z]{{6,20}}(?![0-9a-z])"
ANY_ID = re.compile(_ID, re.IGNORECASE)
MARKER = re.compile(r"([ \t]*+)([-*+]|\d{1,9}[.)])(?:[ \t]++|$)")
_POINTER_END = re.compile(rf"(?:→|->|=>) ?`?({_ID})`?\.?$", re.IGNORECASE)


@dataclass(frozen=True)
class Pointer:
    line: int
    id: str
    # False for an ID that is only mentioned in a line, which `untidy` must not replace.
    is_whole_line: bool
    # How many preceding lines belong to it, if a formatter wrapped it.
    wraps: int = 0

    @property
    def first_line(self) -> int:
        return self.line - self.wraps


def is_hint(text: str) -> bool:
    return ENCODING_NOTE.sub("", text) in (HINT, HINT_WITH_COPIES)


def pointers_in(line: str, number: int) -> list[Pointer]:
    found = [match.lower() for match in ANY_ID.findall(line)]
    whole = len(found) == 1 and bool(_POINTER_END.search(line.rstrip()))
    return [Pointer(number, each, whole) for each in found]


def trigger_in(line: str) -> str:
    marker = MARKER.match(line)
    words = _POINTER_END.sub("", line[marker.end() if marker else 0 :].rstrip())
    return words.removeprefix("🔴").strip()


def pointer_line(marker: str, trigger: str, memory_id: str, encoding: Encoding) -> str:
    if encoding.can_hold("🔴→"):
        return f"{marker} 🔴 {trigger} → {memory_id}"
    return f"{marker} {trigger} -> {memory_id}"


def fingerprint(tidied: str) -> str:
    """A hash that shows whether a file is still as `tidy` left it. It ignores the memory IDs."""
    blanked = ANY_ID.sub(BLANK_ID, tidied).replace(HINT_WITH_COPIES, HINT)
    blanked = ENCODING_NOTE.sub("", blanked)
    return hashlib.sha256(blanked.encode("utf-8", "surrogatepass")).hexdigest()
