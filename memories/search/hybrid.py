"""One search: gather candidates by keyword and by embedding, then rerank the best."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from memories.search import embedder, keywords, literal, ranking, vectors
from memories.search.embedder import Embedder, Encoded
from memories.search.query import FOCUS_CHARACTERS, Query, focus, parse_query, short_sentences
from memories.search.ranking import Evidence, Hit
from memories.search.scope import Scope
from memories.search.semantic import SemanticScorer
from memories.search.typos import correct_typos
from thyma.shared.text import terms

logger = logging.getLogger(__name__)

_KEYWORD_CANDIDATES = 30
_VECTOR_CANDIDATES = 70
_RERANKED = 25


def search(scope: Scope, query: str, *, limit: int, typos: bool = False) -> list[Hit]:
    """The memories in the scope that match the query, best first."""
    if typos and literal.is_unindexed_acronym(query.strip()):
        return literal.acronym_hits(scope.among, query.strip(), limit)
    text = _shorten_query(scope, query)
    models = vectors.models_in_use(scope)
    if typos:
        text = correct_typos(
            scope, text, lambda word: any(model.knows_word(word) for model in models)
        )
    encodings = {
        model: embedder.run_in_thread(partial(model.encode, text))
        for model in models
        if model.can_read(text)
    }
    parsed = parse_query(text, keywords.frequencies(scope, set(terms.terms(text))))
    candidates = set(
        keywords.candidates(scope, parsed.frequencies, max(limit, _KEYWORD_CANDIDATES))
    )
    scorers = list(_scorers(parsed, encodings))
    for scorer in scorers:
        count = max(limit, _VECTOR_CANDIDATES)
        candidates.update(vectors.candidates(scope, scorer.model.label, scorer.vector, count))
    if not candidates:
        return []
    matches = keywords.matches(scope, parsed.frequencies, candidates)
    found = {pk: ranking.keyword_evidence(parsed, matches.get(pk, [])) for pk in candidates}
    for scorer in scorers:
        _add_semantic_scores(scope, parsed, scorer, found, max(limit, _RERANKED))
    hits = ranking.rank(parsed, found)[:limit]
    # A model rates gibberish as similar to any text with unusual names, so it needs stronger
    # evidence.
    readable = any(model.knows_word(word.text) for model in models for word in parsed.words)
    return hits if readable else [hit for hit in hits if hit.matched or hit.score >= ranking.STRONG]


def _shorten_query(scope: Scope, text: str) -> str:
    if len(text) <= FOCUS_CHARACTERS:
        return text
    sentences = short_sentences(text)
    wanted = {term for sentence in sentences for term in terms.terms(sentence)}
    return focus(sentences, keywords.frequencies(scope, wanted))


def _scorers(query: Query, encodings: dict[Embedder, Future[Encoded]]) -> Iterator[SemanticScorer]:
    for model, encoding in encodings.items():
        if error := encoding.exception():
            logger.error("The model failed; searching by keyword only.", exc_info=error)
        else:
            yield SemanticScorer(query, model, encoding.result())


def _add_semantic_scores(
    scope: Scope, query: Query, scorer: SemanticScorer, found: dict[int, Evidence], keep: int
) -> None:
    """Add semantic scores to the best `keep` candidates, and drop the other embedded ones."""
    label = scorer.model.label
    chunks, stored = vectors.nearest_chunks(scope, label, scorer.vector, found)
    coarse = scorer.coarse_scores(stored)
    # In ascending order, so that each memory ends up with the row of its best chunk.
    row_of = {chunks[row].memory_id: row for row in coarse.max(axis=1).argsort().tolist()}
    for pk, similarity in zip(row_of, coarse[list(row_of.values())].tolist(), strict=True):
        found[pk].meaning = similarity
    promising = sorted(row_of, key=lambda pk: (ranking.score(query, found[pk]), pk))[-keep:]
    tokens = vectors.stored_tokens([chunks[row_of[pk]] for pk in promising], label)
    for pk in row_of.keys() - tokens.keys():
        del found[pk]
    if tokens:
        refined = scorer.refined_scores(
            coarse[[row_of[pk] for pk in tokens]], list(tokens.values())
        )
        for pk, similarity in zip(tokens, refined.tolist(), strict=True):
            found[pk].meaning = similarity
