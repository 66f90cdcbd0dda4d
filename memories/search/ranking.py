"""Scoring candidates and deciding which are relevant. No database access."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from memories.search.embedder import Vectors
from memories.search.query import Query


@dataclass(frozen=True, kw_only=True)
class Weights:
    """The values that `python -m benchmarks.tuning` compares. See docs/benchmarks.md."""

    keyword: float = 0.09
    # Cues resemble any task more than a plain text does. This levels the two kinds of memory.
    cue_handicap: float = 0.08
    # The reward for resembling the best matches more than the other candidates.
    agreement: float = 0.9
    # A given similarity is less likely to be chance for a longer query.
    length: float = 0.05
    # The score that the best match needs, in a store of `CALIBRATED_SIZE`.
    floor: float = 0.49
    # If the best match reaches the floor, others may follow it from this far below.
    margin: float = 0.4


WEIGHTS = Weights()
# A candidate that scores this much below another counts 1/e as much among the best matches.
_TEMPERATURE = 0.08
# A term orders the candidates only if few of them have it: fewer than this share.
_DISTINCTIVE_SHARE = 0.2
_DISTINCTIVE_WEIGHT = 0.2
# The best score that occurs by chance grows with the logarithm of the store's size.
FLOOR_PER_LOG_SIZE = 0.04
CALIBRATED_SIZE = 150
LOWEST_FLOOR = 0.32
# A hook injects a memory that is this far above the floor, however unlike the best match it is.
SURE_ABOVE_FLOOR = 0.15
# A memory with this share of the query's term weight is relevant whatever its score.
NEARLY_ALL_WORDS = 0.8
# A hit that shares no term with the query is dropped below this score.
MIN_SEMANTIC_ONLY = 0.2
# The same minimum, for a query of rare words that the model knows only in parts.
MIN_FOR_RARE_WORDS = 0.35
# The same minimum, for a query in which the model knows no word.
STRONG = 0.5


@dataclass(frozen=True)
class Hit:
    memory_id: int
    # What orders the hits. It depends on the other candidates.
    score: float
    # The score before it is compared with the other candidates.
    own_score: float
    # Whether it scores high enough for `context`.
    relevant: bool
    keyword: float
    # The semantic score, or None if no model could compare the texts.
    meaning: float | None
    # The query words that the memory contains.
    matched: tuple[str, ...]
    # Whether it scores high enough for a hook to inject it unasked.
    sure: bool = False
    # Whether it contains nearly all of the query's words.
    has_the_words: bool = False


class Evidence:
    """What is known of the candidates: a row for each, and a column for each part of the query."""

    def __init__(
        self,
        query: Query,
        memory_ids: Sequence[int],
        matches: Mapping[int, list[dict[str, float]]],
    ) -> None:
        self.query = query
        self.memory_ids = memory_ids
        passages = [matches.get(pk, []) for pk in memory_ids]
        self.terms = [set[str]().union(*each) for each in passages]
        self.keyword = np.array(
            [[part.bm25(each) for part in query.parts] for each in passages], np.float32
        ).reshape(len(memory_ids), len(query.parts))
        # The keyword score of each term by itself, with a column for each.
        self.by_term = np.zeros((len(memory_ids), len(query.parts[0].weights)), np.float32)
        column_of = {term: column for column, term in enumerate(query.parts[0].weights)}
        for row, each in enumerate(passages):
            for term, frequency in chain.from_iterable(passage.items() for passage in each):
                at = row, column_of[term]
                self.by_term[at] = max(self.by_term[at], query.parts[0].weights[term] * frequency)
        # A model fills in the rest, for the memories that it has embedded.
        self.meaning = np.full_like(self.keyword, np.nan)
        self.has_cues = np.zeros(len(memory_ids), bool)
        # The similarity of each candidate to each other.
        self.likeness = np.eye(len(memory_ids), dtype=np.float32)


def rank(evidence: Evidence, weights: Weights = WEIGHTS) -> list[Hit]:
    """Best first. Ties go to the newer memory."""
    if not evidence.memory_ids:
        return []
    query, by_part = evidence.query, _scores_by_part(evidence, weights)
    own_scores = by_part.max(axis=1)
    scores = own_scores + _DISTINCTIVE_WEIGHT * _distinctiveness(evidence.by_term)
    scores += weights.agreement * _agreement(scores, evidence.likeness)
    # The top score stays as it was, so that candidates cannot lift each other over the floor.
    scores += own_scores.max() - scores.max()
    is_relevant, is_sure = _judge(own_scores, scores, query.frequencies.passages, weights)
    whole, words = query.parts[0], [(word.text, set(word.terms)) for word in query.words]
    hits = []
    for row, part in enumerate(by_part.argmax(axis=1).tolist()):
        terms, meaning = evidence.terms[row], float(evidence.meaning[row, part])
        if terms or own_scores[row] >= MIN_SEMANTIC_ONLY:
            has_the_words = whole.share(terms) >= NEARLY_ALL_WORDS
            hits.append(
                Hit(
                    memory_id=evidence.memory_ids[row],
                    score=float(scores[row]),
                    own_score=float(own_scores[row]),
                    relevant=bool(is_relevant[row]) or has_the_words,
                    sure=bool(is_sure[row]),
                    has_the_words=has_the_words,
                    keyword=float(evidence.keyword[row, part]),
                    meaning=None if math.isnan(meaning) else meaning,
                    matched=tuple([text for text, forms in words if forms & terms]),
                )
            )
    return sorted(hits, key=lambda hit: (round(hit.score, 5), hit.memory_id), reverse=True)


def _scores_by_part(evidence: Evidence, weights: Weights) -> Vectors:
    parts = evidence.query.parts
    # If the model read the query but not a memory, their common words are likely from its cues.
    is_unread = np.isnan(evidence.meaning[:, 0])
    is_unread &= not is_unread.all()
    # Without a vector, take the average semantic score of memories with that share of the terms.
    shares = evidence.keyword / [part.total or 1 for part in parts]
    for row in np.flatnonzero(is_unread):
        # Cues repeat their words, which must not pass for having more of the query's.
        shares[row] = np.minimum(shares[row], [part.share(evidence.terms[row]) for part in parts])
    meaning = np.where(np.isnan(evidence.meaning), 0.8 * np.sqrt(shares), evidence.meaning)
    scores: Vectors = meaning + weights.keyword * evidence.keyword
    scores += weights.length * np.log([len(part.weights) or 1 for part in parts])
    scores -= weights.cue_handicap * (evidence.has_cues | is_unread)[:, np.newaxis]
    return scores


def _distinctiveness(by_term: Vectors) -> Vectors:
    """Above 0 for terms that few candidates contain, and below 0 for those that many do."""
    distinctiveness: Vectors = by_term @ (_DISTINCTIVE_SHARE - (by_term > 0).mean(axis=0))
    return distinctiveness


def _agreement(scores: Vectors, likeness: Vectors) -> Vectors:
    """Pseudo-relevance feedback: memories that one task needs tend to resemble each other."""
    best = np.exp((scores - scores.max()) / _TEMPERATURE)
    agreement: Vectors = likeness @ (best / best.sum() - 1 / len(scores))
    return agreement


def _judge(
    own_scores: Vectors, scores: Vectors, passages: int, weights: Weights
) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """Which candidates `context` serves, and which a hook injects."""
    rise = FLOOR_PER_LOG_SIZE * math.log(max(passages, 1) / CALIBRATED_SIZE)
    floor = max(weights.floor + rise, LOWEST_FLOOR)
    # A small store makes a chance match rarer, but a weak match no more useful.
    full_floor = max(floor, weights.floor)
    follows = (scores >= full_floor - weights.margin) & (own_scores.max() >= floor)
    # What would be served alone is not dropped because a better match exists.
    is_relevant = follows | (own_scores >= floor)
    is_sure = (scores >= full_floor) | (own_scores >= full_floor + SURE_ABOVE_FLOOR)
    return is_relevant, is_sure
