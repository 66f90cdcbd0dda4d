"""A query, read as a whole and sentence by sentence, since one sentence may hold the task."""

from dataclasses import dataclass

from memories.search import chunking
from memories.search.keywords import Frequencies
from thyma.shared.text import terms
from thyma.shared.text.terms import Word

# A longer query is searched by its most telling sentences.
FOCUS_CHARACTERS = 400
_LONGEST_SENTENCE = 200
_FEWEST_TERMS = 3
_RARITY_POWER = 1.5


@dataclass(frozen=True)
class QueryPart:
    """The whole query, or one of its sentences."""

    # Its place among the query's sentences; None for the whole.
    sentence: int | None
    # Each term's share of it, by rarity.
    shares: dict[str, float]


@dataclass(frozen=True)
class Query:
    sentences: list[str]
    words: list[Word]
    known: Frequencies
    readings: list[QueryPart]


def read(text: str, known: Frequencies) -> Query:
    sentences = chunking.sentences(text)
    whole = _reading(None, text, known)
    parts = [_reading(number, sentence, known) for number, sentence in enumerate(sentences)]
    parts = [part for part in parts if _FEWEST_TERMS <= len(part.shares) < len(whole.shares)]
    words = list(dict.fromkeys(terms.words(text)))
    return Query(sentences, words, known.only(whole.shares), [whole, *parts])


def _reading(sentence: int | None, text: str, known: Frequencies) -> QueryPart:
    weights = {term: known.rarity(term) ** _RARITY_POWER for term in terms.terms(text)}
    total = sum(weights.values())
    return QueryPart(sentence, {term: weight / total for term, weight in weights.items()})


def short_sentences(text: str) -> list[str]:
    parts = (
        part
        for whole in chunking.sentences(text)
        for part in chunking.cut(whole, _LONGEST_SENTENCE)
    )
    return list(dict.fromkeys(parts))


def focus(sentences: list[str], known: Frequencies) -> str:
    """The first sentence, and those that share the rarest words with the store."""

    def promise(sentence: str) -> float:
        shared = {term for term in terms.terms(sentence) if known.of_term[term]}
        return sum(sorted(map(known.rarity, shared))[-_FEWEST_TERMS:])

    chosen, room = set(), FOCUS_CHARACTERS
    for sentence in sentences[:1] + sorted(sentences[1:], key=promise, reverse=True):
        if len(sentence) <= room:
            chosen.add(sentence)
            room -= len(sentence)
    return "\n".join(sentence for sentence in sentences if sentence in chosen)
