"""Correcting typos: a word that is not in the index is replaced by a close spelling that is."""

import re
from collections.abc import Callable, Iterable
from string import ascii_lowercase

from memories.search import keywords
from memories.search.scope import Scope
from thyma.shared.text import terms

_CORRECTABLE = re.compile(r"\b[A-Za-z]{4,24}\b")
_MAX_WORDS = 6
# Two edits give thousands of spellings, so they are tried only for very short queries.
_MAX_WORDS_FOR_TWO_EDITS = 2
_LENGTHS_FOR_TWO_EDITS = range(7, 16)
_VOWELS = "aeiou"


def correct_typos(scope: Scope, text: str, is_real: Callable[[str], bool]) -> str:
    typed = [
        w for w in dict.fromkeys(_CORRECTABLE.findall(text.lower())) if w not in terms.STOP_WORDS
    ]
    suspects = [word for word in typed if not is_real(word)]
    indexed = _in_index(scope, suspects)
    fixes = {}
    for word in [word for word in suspects if word not in indexed][:_MAX_WORDS]:
        found = _in_index(scope, _one_edit(word, ascii_lowercase))
        if not found and len(typed) <= _MAX_WORDS_FOR_TWO_EDITS:
            found = _in_index(scope, _two_edits(word))
        if found:
            # Several spellings can share a stem. Prefer the same first letter, then a real word.
            fixes[word] = max((it[0] == word[0], is_real(it), len(it), it) for it in found)[-1]
    return _CORRECTABLE.sub(lambda match: fixes.get(match[0].lower(), match[0]), text)


def _in_index(scope: Scope, spellings: Iterable[str]) -> set[str]:
    stems = {spelling: terms.stem(spelling) for spelling in spellings}
    indexed = keywords.indexed_terms(scope, set(stems.values()))
    return {spelling for spelling, stem in stems.items() if stem in indexed}


def _two_edits(word: str) -> set[str]:
    if len(word) not in _LENGTHS_FOR_TWO_EDITS:
        return set()
    return {second for first in _one_edit(word, _VOWELS) for second in _one_edit(first, _VOWELS)}


def _one_edit(word: str, letters: str) -> set[str]:
    """Spellings one edit away: a letter dropped, doubled, swapped, inserted or substituted."""
    found = {word + letter for letter in letters}
    for at, here in enumerate(word):
        head, rest = word[:at], word[at + 1 :]
        found |= {head + rest, head + here * 2 + rest, head + rest[:1] + here + rest[1:]}
        found |= {head + letter + kept + rest for letter in letters for kept in ("", here)}
    return found
