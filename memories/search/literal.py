"""Literal matching without the index: for `forget`, and for acronyms that are stop words."""

import re
from functools import partial

from django.db.models import Q, QuerySet

from memories.models import Memory
from memories.search.ranking import STRONG, Hit
from thyma.shared.text.terms import STOP_WORDS, WORD_CHARACTER, fold

_IS_WORD = re.compile(WORD_CHARACTER)
# What would make a match part of another word: "1.2" in "1.2.3", "can" in "can't", "C" in "C++".
_NOT_AFTER = rf"(?<!{WORD_CHARACTER})(?<!\w')(?!(?<=\d[.,])\d)"
_NOT_BEFORE = rf"(?!{WORD_CHARACTER}|(?<=\d)[.,]\d|'(?!s\b)\w|\+\+|#(?!\w))"


def containing_all(among: QuerySet[Memory], query: str) -> QuerySet[Memory]:
    """The memories that contain every word of the query. An empty query matches nothing."""
    patterns = {word: _whole_word(word) for word in _keywords(query)}
    if not patterns:
        return among.none()
    found = []
    for pk, *parts in among.values_list("pk", "title", "when", "body").iterator():
        text = fold("\n".join(parts))
        if all(word in text and pattern.search(text) for word, pattern in patterns.items()):
            found.append(pk)
    return among.filter(pk__in=found)


def is_unindexed_acronym(query: str) -> bool:
    """Such as IT or WHO, which the index drops as stop words."""
    return bool(re.fullmatch("[A-Z]{2,}", query)) and query.lower() in STOP_WORDS


def acronym_hits(among: QuerySet[Memory], acronym: str, limit: int) -> list[Hit]:
    """The newest memories that contain the acronym in capitals."""
    whole = rf"\m{acronym}\M"
    containing = among.filter(Q(title__regex=whole) | Q(when__regex=whole) | Q(body__regex=whole))
    hit = partial(Hit, relevant=True, keyword=1.0, meaning=None, has_the_words=True)
    newest = containing.order_by("-id").values_list("pk", flat=True)[:limit]
    return [hit(pk, STRONG, STRONG, matched=(acronym,)) for pk in newest]


def _keywords(query: str) -> list[str]:
    # A trailing comma is a separator. Every other symbol is part of the word.
    return [re.sub(r"(?<=\w),$", "", word) for word in fold(query).split()]


def _whole_word(word: str) -> re.Pattern[str]:
    before = _NOT_AFTER if _IS_WORD.match(word[0]) else _not_repeated("(?<!", word[0])
    after = _NOT_BEFORE if _IS_WORD.match(word[-1]) else _not_repeated("(?!", word[-1])
    return re.compile(before + re.escape(word) + after)


def _not_repeated(lookaround: str, edge: str) -> str:
    """Keeps "==" from matching "===" and "-f" from matching "--f"."""
    return "" if edge.isalpha() else f"{lookaround}{re.escape(edge)})"
