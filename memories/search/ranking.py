"""Scoring hits and deciding which are relevant. No database access."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from memories.search.query import Query

KEYWORD_WEIGHT = 0.25
# A given similarity is less likely to be chance for a longer query.
LENGTH_WEIGHT = 0.03

# The best hit must reach the floor. If it does, others may be slightly below it.
FLOOR = 0.35
FOLLOWERS_BELOW_FLOOR = 0.06
# Beside a strong hit, a weak one is only noise.
FOLLOWERS_BELOW_BEST = 0.35
# The extra margin for hooks, which inject memories without being asked.
SURE_ABOVE_FLOOR = 0.06
# The best similarity that occurs by chance grows with the logarithm of the store's size.
FLOOR_PER_LOG_SIZE = 0.027
CALIBRATED_SIZE = 150
# A memory with this share of the query's term weight is relevant whatever its semantic score.
NEARLY_ALL_WORDS = 0.8
# A hit that shares no term with the query is dropped below this score.
MIN_SEMANTIC_ONLY = 0.2
# The same minimum, for a query in which the model knows no word.
STRONG = 0.45


@dataclass(frozen=True)
class Hit:
    memory_id: int
    score: float
    # Whether it scores high enough for `context`.
    relevant: bool
    keyword: float
    # The semantic score, or None if no model could compare the texts.
    meaning: float | None
    # The query words that the memory contains.
    matched: tuple[str, ...]
    # Whether it scores high enough for a hook to inject it unasked.
    sure: bool = False


@dataclass
class Evidence:
    """One memory's scores. Each sequence has a value for each part of the query."""

    keyword: Sequence[float]
    meaning: Sequence[float] | None = None
    terms: set[str] = field(default_factory=set)


def keyword_evidence(query: Query, passages: list[dict[str, float]]) -> Evidence:
    """BM25 of the best passage, as a share of what a memory with every term would score."""
    keyword, terms = [0.0] * len(query.parts), set[str]()
    for passage in passages:
        terms.update(passage)
        for at, part in enumerate(query.parts):
            total = sum(part.shares.get(term, 0) * weight for term, weight in passage.items())
            keyword[at] = max(keyword[at], total)
    return Evidence(keyword, terms=terms)


def score(query: Query, evidence: Evidence) -> tuple[float, int]:
    """The score of the best-matching part of the query, and that part's index."""
    scores = []
    for at, part in enumerate(query.parts):
        keyword = evidence.keyword[at]
        meaning = (
            _estimate_semantic_score(keyword) if evidence.meaning is None else evidence.meaning[at]
        )
        length = LENGTH_WEIGHT * math.log(len(part.shares) or 1)
        scores.append((meaning + KEYWORD_WEIGHT * keyword + length, at))
    return max(scores)


def _estimate_semantic_score(keyword: float) -> float:
    """The average semantic score of memories with this keyword score."""
    return 0.7 * math.sqrt(keyword)


def rank(query: Query, found: dict[int, Evidence]) -> list[Hit]:
    """Best first. Ties go to the newer memory."""
    scored = sorted(((*score(query, e), pk) for pk, e in found.items()), reverse=True)
    floor = _floor(query.frequencies.passages)
    sure_floor = floor + SURE_ABOVE_FLOOR
    if scored and scored[0][0] >= floor:
        floor = max(floor - FOLLOWERS_BELOW_FLOOR, scored[0][0] - FOLLOWERS_BELOW_BEST)
    hits, words = [], [(word.text, set(word.terms)) for word in query.words]
    for value, at, pk in scored:
        evidence = found[pk]
        if evidence.terms or value >= MIN_SEMANTIC_ONLY:
            matched_weight = sum(query.parts[0].shares[term] for term in evidence.terms)
            hits.append(
                Hit(
                    memory_id=pk,
                    score=value,
                    relevant=value >= floor or matched_weight >= NEARLY_ALL_WORDS,
                    sure=value >= max(floor, sure_floor),
                    keyword=evidence.keyword[at],
                    meaning=None if evidence.meaning is None else evidence.meaning[at],
                    matched=tuple([text for text, terms in words if terms & evidence.terms]),
                )
            )
    return hits


def _floor(passages: int) -> float:
    return FLOOR + FLOOR_PER_LOG_SIZE * math.log(max(1, passages / CALIBRATED_SIZE))
