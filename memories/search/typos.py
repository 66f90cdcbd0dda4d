"""Mending words that no memory holds, by asking the index for every spelling a slip away."""

import re
from collections.abc import Callable, Iterable
from string import ascii_lowercase

from memories.search import keywords
from thyma.shared.text import terms

_MENDABLE = re.compile(r"\b[A-Za-z]{4,24}\b")
_MAX_WORDS = 6
# Two slips give thousands of spellings, so they are tried only when little else is asked.
_MAX_WORDS_FOR_TWO_SLIPS = 2
_LENGTHS_FOR_TWO_SLIPS = range(7, 16)
_VOWELS = "aeiou"


def correct_typos(project_id: int, text: str, is_real: Callable[[str], bool]) -> str:
    typed = [w for w in dict.fromkeys(_MENDABLE.findall(text.lower())) if w not in terms.STOP_WORDS]
    suspects = [word for word in typed if not is_real(word)]
    held = _held(project_id, suspects)
    mended = {}
    for word in [word for word in suspects if word not in held][:_MAX_WORDS]:
        found = _held(project_id, _slips(word, ascii_lowercase))
        if not found and len(typed) <= _MAX_WORDS_FOR_TWO_SLIPS:
            found = _held(project_id, _two_slips(word))
        if found:
            # Several spellings can share a stem; the likeliest is a real word that starts alike.
            mended[word] = max((it[0] == word[0], is_real(it), len(it), it) for it in found)[-1]
    return _MENDABLE.sub(lambda match: mended.get(match[0].lower(), match[0]), text)


def _held(project_id: int, spellings: Iterable[str]) -> set[str]:
    stems = {spelling: terms.stem(spelling) for spelling in spellings}
    held = keywords.indexed_terms(project_id, set(stems.values()))
    return {spelling for spelling, stem in stems.items() if stem in held}


def _two_slips(word: str) -> set[str]:
    if len(word) not in _LENGTHS_FOR_TWO_SLIPS:
        return set()
    return {second for first in _slips(word, _VOWELS) for second in _slips(first, _VOWELS)}


def _slips(word: str, letters: str) -> set[str]:
    """A letter dropped, doubled or swapped with the next, or one of `letters` added or put in."""
    found = {word + letter for letter in letters}
    for at, here in enumerate(word):
        head, rest = word[:at], word[at + 1 :]
        found |= {head + rest, head + here * 2 + rest, head + rest[:1] + here + rest[1:]}
        found |= {head + letter + kept + rest for letter in letters for kept in ("", here)}
    return found
