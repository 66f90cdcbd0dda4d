"""One search: gather candidates by keyword and by embedding, then score them."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future

from memories.search import embedder, keywords, literal, ranking, vectors
from memories.search.embedder import Embedder, Encoded
from memories.search.query import FOCUS_CHARACTERS, focus, parse_query, short_sentences
from memories.search.ranking import Evidence, Hit
from memories.search.scope import Scope
from memories.search.semantic import add_semantic_scores
from memories.search.typos import correct_typos
from thyma.shared.text import terms

logger = logging.getLogger(__name__)

_KEYWORD_CANDIDATES = 20
_VECTOR_CANDIDATES = 40


def search(scope: Scope, query: str, *, limit: int, typos: bool = False) -> list[Hit]:
    """The memories in the scope that match the query, best first."""
    if typos and literal.is_unindexed_acronym(query.strip()):
        return literal.acronym_hits(scope.among, query.strip(), limit)
    models = vectors.models_in_use(scope)
    evidence = gather(scope, query, models, limit=limit, typos=typos)
    hits = ranking.rank(evidence)[:limit]
    # A model rates gibberish as similar to any text with unusual names, so it needs stronger
    # evidence.
    words = [word.text for word in evidence.query.words]
    if any(model.knows_word(word) for model in models for word in words):
        return hits
    is_rare = any(model.knows_parts_of(word) for model in models for word in words)
    minimum = ranking.MIN_FOR_RARE_WORDS if is_rare else ranking.STRONG
    return [hit for hit in hits if hit.matched or hit.own_score >= minimum]


def gather(
    scope: Scope, query: str, models: list[Embedder], *, limit: int, typos: bool = False
) -> Evidence:
    """Find the candidates, and all that their scores are made from."""
    text = _shorten_query(scope, query)
    if typos:
        text = correct_typos(
            scope, text, lambda word: any(model.knows_word(word) for model in models)
        )
    encodings = {
        model: embedder.threads.submit(model.encode, text)
        for model in models
        if model.can_read(text)
    }
    parsed = parse_query(text, keywords.frequencies(scope, set(terms.terms(text))))
    candidates = set(
        keywords.candidates(scope, parsed.frequencies, max(limit, _KEYWORD_CANDIDATES))
    )
    encoded = dict(_finished(encodings))
    for model, each in encoded.items():
        count = max(limit, _VECTOR_CANDIDATES)
        candidates.update(vectors.candidates(scope, model.label, each.vector, count))
    if not candidates:
        return Evidence(parsed, [], {})
    matches = keywords.matches(scope, parsed.frequencies, candidates)
    evidence = Evidence(parsed, sorted(candidates), matches)
    for model, each in encoded.items():
        chunks = vectors.nearest_chunks(scope, model.label, each.vector, candidates)
        add_semantic_scores(evidence, model, each, chunks)
    return evidence


def _shorten_query(scope: Scope, text: str) -> str:
    if len(text) <= FOCUS_CHARACTERS:
        return text
    sentences = short_sentences(text)
    wanted = {term for sentence in sentences for term in terms.terms(sentence)}
    return focus(sentences, keywords.frequencies(scope, wanted))


def _finished(encodings: dict[Embedder, Future[Encoded]]) -> Iterator[tuple[Embedder, Encoded]]:
    for model, encoding in encodings.items():
        if error := encoding.exception():
            logger.error("The model failed; searching by keyword only.", exc_info=error)
        else:
            yield model, encoding.result()
