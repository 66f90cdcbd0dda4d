"""Parsing a query as a whole and by sentence, since the task may be in just one sentence."""

from dataclasses import dataclass

from memories.search import chunking
from memories.search.keywords import Frequencies
from thyma.shared.text import terms
from thyma.shared.text.terms import Word

# A longer query is cut down to its most distinctive sentences.
FOCUS_CHARACTERS = 400
_MAX_SENTENCE_LENGTH = 200
_MIN_TERMS = 3
_IDF_POWER = 1.5


@dataclass(frozen=True)
class QueryPart:
    """The whole query, or one of its sentences."""

    # The sentence's index, or None for the whole query.
    sentence: int | None
    # Each term's weight, by IDF. The weights sum to 1.
    shares: dict[str, float]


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
    parts = [part for part in parts if _MIN_TERMS <= len(part.shares) < len(whole.shares)]
    words = list(dict.fromkeys(terms.words(text)))
    return Query(sentences, words, frequencies.only(whole.shares), [whole, *parts])


def _part(sentence: int | None, text: str, frequencies: Frequencies) -> QueryPart:
    weights = {term: frequencies.idf(term) ** _IDF_POWER for term in terms.terms(text)}
    total = sum(weights.values())
    return QueryPart(sentence, {term: weight / total for term, weight in weights.items()})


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
