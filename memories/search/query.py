"""Parsing a query as a whole and by sentence, since the task may be in just one sentence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from memories.search import chunking
from memories.search.keywords import Frequencies
from thyma.shared.text import terms
from thyma.shared.text.terms import Word

# A longer query is cut down to its most distinctive sentences.
FOCUS_CHARACTERS = 400
_MAX_SENTENCE_LENGTH = 200
_MIN_TERMS = 3
# Beyond this many terms, each counts for less, or a long text would match anything by chance.
_FULL_WEIGHT_TERMS = 20


@dataclass(frozen=True)
class QueryPart:
    """The whole query, or one of its sentences."""

    # The sentence's index, or None for the whole query.
    sentence: int | None
    # Each term's weight, by IDF. That of the rarest possible term is at most 1.
    weights: dict[str, float]
    total: float

    def bm25(self, passages: list[dict[str, float]]) -> float:
        """The score of the best passage, given each one's saturated term frequencies."""
        scores = (
            sum(self.weights.get(term, 0) * frequency for term, frequency in passage.items())
            for passage in passages
        )
        return max(scores, default=0)

    def share(self, present: Iterable[str]) -> float:
        return sum(self.weights.get(term, 0) for term in present) / (self.total or 1)


@dataclass(frozen=True)
class Query:
    sentences: list[str]
    words: list[Word]
    frequencies: Frequencies
    parts: list[QueryPart]


def parse_query(text: str, frequencies: Frequencies) -> Query:
    sentences = chunking.sentences(text)
    whole = _part(None, text, frequencies)
    parts = [_part(number, sentence, frequencies) for number, sentence in enumerate(sentences)]
    parts = [part for part in parts if _MIN_TERMS <= len(part.weights) < len(whole.weights)]
    words = list(dict.fromkeys(terms.words(text)))
    return Query(sentences, words, frequencies.only(whole.weights), [whole, *parts])


def _part(sentence: int | None, text: str, frequencies: Frequencies) -> QueryPart:
    wanted = set(terms.terms(text))
    scale = frequencies.highest_idf * math.sqrt(max(1, len(wanted) / _FULL_WEIGHT_TERMS))
    weights = {term: frequencies.idf(term) / scale for term in wanted}
    return QueryPart(sentence, weights, sum(weights.values()))


def short_sentences(text: str) -> list[str]:
    parts = (
        part
        for whole in chunking.sentences(text)
        for part in chunking.cut(whole, _MAX_SENTENCE_LENGTH)
    )
    return list(dict.fromkeys(parts))


def focus(sentences: list[str], frequencies: Frequencies) -> str:
    """The first sentence, and those with the rarest terms that occur in the index."""

    def distinctiveness(sentence: str) -> float:
        shared = {term for term in terms.terms(sentence) if frequencies.of_term[term]}
        return sum(sorted(map(frequencies.idf, shared))[-_MIN_TERMS:])

    chosen, room = set(), FOCUS_CHARACTERS
    for sentence in sentences[:1] + sorted(sentences[1:], key=distinctiveness, reverse=True):
        if len(sentence) <= room:
            chosen.add(sentence)
            room -= len(sentence)
    return "\n".join(sentence for sentence in sentences if sentence in chosen)
