"""One search: gather candidates by keyword and by meaning, then look closely at the best."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from memories.search import embedder, keywords, literal, ranking, vectors
from memories.search import query as queries
from memories.search.embedder import Embedder, Encoded
from memories.search.query import Query
from memories.search.ranking import Evidence, Hit
from memories.search.scope import Scope
from memories.search.semantic import SemanticScorer
from memories.search.typos import correct_typos
from thyma.shared.text import terms

logger = logging.getLogger(__name__)

_BY_KEYWORD = 30
_BY_MEANING = 70
_LOOKED_AT_CLOSELY = 25


def search(scope: Scope, query: str, *, limit: int, typos: bool = False) -> list[Hit]:
    """The memories of the scope that bear on the query, best first."""
    if typos and literal.is_unindexed_acronym(query.strip()):
        return literal.acronym_hits(scope.among, query.strip(), limit)
    text = _focused(scope.project_id, query)
    models = vectors.models_in_use(scope.project_id)
    if typos:
        text = correct_typos(
            scope.project_id, text, lambda word: any(model.knows(word) for model in models)
        )
    encodings = {
        model: embedder.run_in_thread(partial(model.encode, text))
        for model in models
        if model.reads(text)
    }
    asked = queries.read(text, keywords.frequencies(scope.project_id, set(terms.terms(text))))
    candidates = set(keywords.candidates(scope, asked.known, max(limit, _BY_KEYWORD)))
    meanings = list(_meanings(asked, encodings))
    for meaning in meanings:
        count = max(limit, _BY_MEANING)
        candidates.update(vectors.candidates(scope, meaning.model.label, meaning.vector, count))
    if not candidates:
        return []
    matches = keywords.matches(scope.project_id, asked.known, candidates)
    found = {pk: ranking.keyword_evidence(asked, matches.get(pk, [])) for pk in candidates}
    for meaning in meanings:
        _weigh_meaning(scope, asked, meaning, found, max(limit, _LOOKED_AT_CLOSELY))
    hits = ranking.rank(asked, found)[:limit]
    # To a model, gibberish is like any text with odd names in it.
    readable = any(model.knows(word.text) for model in models for word in asked.words)
    return hits if readable else [hit for hit in hits if hit.matched or hit.score >= ranking.STRONG]


def _focused(project_id: int, text: str) -> str:
    if len(text) <= queries.FOCUS_CHARACTERS:
        return text
    sentences = queries.short_sentences(text)
    wanted = {term for sentence in sentences for term in terms.terms(sentence)}
    return queries.focus(sentences, keywords.frequencies(project_id, wanted))


def _meanings(query: Query, encodings: dict[Embedder, Future[Encoded]]) -> Iterator[SemanticScorer]:
    for model, encoding in encodings.items():
        if error := encoding.exception():
            logger.error("The model failed; searching by keyword only.", exc_info=error)
        else:
            yield SemanticScorer(query, model, encoding.result())


def _weigh_meaning(
    scope: Scope, query: Query, meaning: SemanticScorer, found: dict[int, Evidence], keep: int
) -> None:
    """Add the meaning of the most promising memories, and drop the others that have vectors."""
    label = meaning.model.label
    chunks, stored = vectors.nearest_chunks(scope.project_id, label, meaning.vector, found)
    rough = meaning.roughly(stored)
    # In rising order, so that each memory ends up with the row of its best chunk.
    row_of = {chunks[row].memory_id: row for row in rough.max(axis=1).argsort().tolist()}
    for pk, likeness in zip(row_of, rough[list(row_of.values())].tolist(), strict=True):
        found[pk].meaning = likeness
    promising = sorted(row_of, key=lambda pk: (ranking.score(query, found[pk]), pk))[-keep:]
    tokens = vectors.stored_tokens([chunks[row_of[pk]] for pk in promising], label)
    for pk in row_of.keys() - tokens.keys():
        del found[pk]
    if tokens:
        close = meaning.closely(rough[[row_of[pk] for pk in tokens]], list(tokens.values()))
        for pk, likeness in zip(tokens, close.tolist(), strict=True):
            found[pk].meaning = likeness
