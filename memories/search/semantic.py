"""How close a memory's meaning is to each reading of a query."""

from itertools import accumulate

import numpy as np

from memories.search.embedder import Embedder, Encoded, Vectors, unit
from memories.search.query import Query
from memories.search.vectors import unpack_signs

# The parts of the score: the two texts as wholes, how well the memory covers the query's
# tokens, and how well the query covers the memory's.
WHOLES, COVERS_QUERY, COVERS_MEMORY = 0.4, 0.4, 0.2
_TRACE = 1e-6


class SemanticScorer:
    def __init__(self, query: Query, model: Embedder, encoded: Encoded) -> None:
        self.model = model
        self.vector = encoded.vector
        rarities = _token_rarities(query, model, encoded)
        inside = _token_masks(query, model, len(rarities))
        weights = inside * (rarities + _TRACE)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), _TRACE)
        # Half a plain mean, as the model was trained, and half led by the rare words.
        self._wholes = unit(unit(inside @ encoded.tokens) + unit(weights @ encoded.tokens))
        telling = rarities > 0 if rarities.any() else inside[0] > 0
        self._tokens = unit(encoded.tokens[telling])
        self._weights = weights[:, telling]

    def roughly(self, chunks: Vectors) -> Vectors:
        """For each chunk, the likeness to each reading."""
        return self.model.likeness(chunks @ self._wholes.T)

    def closely(self, rough: Vectors, packed_tokens: list[bytes]) -> Vectors:
        """Each chunk's rough likeness, refined by pairing each token with its closest."""
        tokens, counts = unpack_signs(packed_tokens, self.vector.size)
        starts = np.cumsum(counts) - counts
        pairs = tokens @ self._tokens.T
        covers_query = self.model.likeness(np.maximum.reduceat(pairs, starts) @ self._weights.T)
        covered = (np.add.reduceat(pairs.max(axis=1), starts) / counts).astype(np.float32)
        covers_memory = self.model.likeness(covered[:, np.newaxis])
        refined: Vectors = WHOLES * rough + COVERS_QUERY * covers_query
        refined += COVERS_MEMORY * covers_memory
        return refined


def _token_rarities(query: Query, model: Embedder, encoded: Encoded) -> Vectors:
    rarity_of = {
        token: max(map(query.known.rarity, word.terms))
        for word in query.words
        for token in model.telling_ids(word.text)
    }
    return np.array([rarity_of.get(token, 0) for token in encoded.ids], np.float32)


def _token_masks(query: Query, model: Embedder, count: int) -> Vectors:
    """For each reading, 1 at its tokens. One pass of the model thus serves every sentence."""
    lengths = (len(model.token_ids(sentence)) for sentence in query.sentences)
    starts = list(accumulate(lengths, initial=1))
    masks = np.zeros((len(query.readings), count), np.float32)
    for mask, reading in zip(masks, query.readings, strict=True):
        at = reading.sentence
        mask[slice(None) if at is None else slice(starts[at], starts[at + 1])] = 1
    return masks
