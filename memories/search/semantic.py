"""Semantic similarity between stored chunks and each part of a query."""

from itertools import accumulate

import numpy as np

from memories.search.embedder import Embedder, Encoded, Vectors, unit
from memories.search.query import Query
from memories.search.vectors import unpack_signs

# The score's weights: whole-text similarity, how well the memory covers the query's tokens, and how
# well the query covers the memory's.
WHOLE_TEXT, COVERS_QUERY, COVERS_MEMORY = 0.4, 0.4, 0.2
_EPSILON = 1e-6


class SemanticScorer:
    def __init__(self, query: Query, model: Embedder, encoded: Encoded) -> None:
        self.model = model
        self.vector = encoded.vector
        idfs = _token_idfs(query, model, encoded)
        part_masks = _token_masks(query, model, len(idfs))
        weights = part_masks * (idfs + _EPSILON)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), _EPSILON)
        # Half the plain mean that the model was trained on, and half an IDF-weighted mean.
        self._part_vectors = unit(
            unit(part_masks @ encoded.tokens) + unit(weights @ encoded.tokens)
        )
        is_content = idfs > 0 if idfs.any() else part_masks[0] > 0
        self._tokens = unit(encoded.tokens[is_content])
        self._weights = weights[:, is_content]

    def coarse_scores(self, chunks: Vectors) -> Vectors:
        """The whole-text similarity of each chunk to each part of the query."""
        return self.model.similarity(chunks @ self._part_vectors.T)

    def refined_scores(self, coarse: Vectors, packed_tokens: list[bytes]) -> Vectors:
        """Refine the coarse scores by matching each token with its closest counterpart (MaxSim)."""
        tokens, counts = unpack_signs(packed_tokens, self.vector.size)
        starts = np.cumsum(counts) - counts
        pairs = tokens @ self._tokens.T
        covers_query = self.model.similarity(np.maximum.reduceat(pairs, starts) @ self._weights.T)
        covered = (np.add.reduceat(pairs.max(axis=1), starts) / counts).astype(np.float32)
        covers_memory = self.model.similarity(covered[:, np.newaxis])
        refined: Vectors = WHOLE_TEXT * coarse + COVERS_QUERY * covers_query
        refined += COVERS_MEMORY * covers_memory
        return refined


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
