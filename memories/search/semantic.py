"""Semantic similarity between stored chunks and each part of a query."""

from itertools import accumulate

import numpy as np

from memories.search.embedder import Embedder, Encoded, Vectors, unit
from memories.search.query import Query
from memories.search.ranking import Evidence
from memories.search.vectors import NearChunks

_EPSILON = 1e-6
# A text that matches, when its cues do not, is weaker evidence.
_TEXT_ALONE_PENALTY = 0.08


def add_semantic_scores(
    evidence: Evidence, model: Embedder, encoded: Encoded, chunks: NearChunks
) -> None:
    """Score each memory by its best chunk."""
    cosines = chunks.vectors @ _part_vectors(evidence.query, model, encoded).T
    # Cues that are about other tasks must not hide a text that matches.
    cosines[:, 0] = np.fmax(cosines[:, 0], chunks.text_cosines - _TEXT_ALONE_PENALTY)
    # In ascending order, so that each memory ends up with its best chunk.
    best = {chunks.memory_ids[at]: at for at in cosines.max(axis=1).argsort().tolist()}
    rows = [row for row, pk in enumerate(evidence.memory_ids) if pk in best]
    chosen = [best[evidence.memory_ids[row]] for row in rows]
    vectors = chunks.vectors[chosen]
    evidence.meaning[rows] = model.similarity(cosines[chosen])
    evidence.has_cues[rows] = ~np.isnan(chunks.text_cosines[chosen])
    evidence.likeness[np.ix_(rows, rows)] = model.similarity(vectors @ vectors.T)


def _part_vectors(query: Query, model: Embedder, encoded: Encoded) -> Vectors:
    """Half the plain mean that the model was trained on, and half an IDF-weighted mean."""
    masks = _token_masks(query, model, len(encoded.ids))
    weights = masks * (_token_idfs(query, model, encoded) + _EPSILON)
    return unit(unit(masks @ encoded.tokens) + unit(weights @ encoded.tokens))


def _token_idfs(query: Query, model: Embedder, encoded: Encoded) -> Vectors:
    idf_of = {
        token: max(map(query.frequencies.idf, word.terms))
        for word in query.words
        for token in model.content_token_ids(word.text)
    }
    return np.array([idf_of.get(token, 0) for token in encoded.ids], np.float32)


def _token_masks(query: Query, model: Embedder, count: int) -> Vectors:
    """A token mask for each part of the query, so that one model pass serves every sentence."""
    lengths = (len(model.token_ids(sentence)) for sentence in query.sentences)
    starts = list(accumulate(lengths, initial=1))
    masks = np.zeros((len(query.parts), count), np.float32)
    for mask, part in zip(masks, query.parts, strict=True):
        at = part.sentence
        mask[slice(None) if at is None else slice(starts[at], starts[at + 1])] = 1
    return masks
