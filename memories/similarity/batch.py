"""Comparing many memories with many at once, which `similar` does for one."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet
from numpy.typing import NDArray

from memories.models import IndexEntry, Memory
from memories.search import chunking
from memories.search.embedder import Embedder, Vectors, unit
from memories.search.vectors import unpack
from memories.similarity.claims import claim_of
from memories.similarity.comparison import MIN_SIMILARITY, Relation
from memories.similarity.on_write import relation_of
from projects.sql import array, rows
from thyma.shared.text import terms

_NEAREST = 5
# The sides of one block of the matrix of cosines, which bounds the memory that it takes.
_ROWS, _COLUMNS = 500, 5000
_TERM_BUCKETS = 512
_LEAST_SHARED_TERMS = 0.35
_RECURRING_LIKENESS = 0.72
_RECURRING_SHARED_TERMS = 0.65

Keys = NDArray[np.int64]
# From the keys of some memories to the keys of those that have a vector, and their vectors.
Space = Callable[[Sequence[int]], tuple[Keys, Vectors]]


@dataclass(frozen=True)
class Pair:
    relation: Relation
    older: Memory
    newer: Memory


def find_pairs(
    subjects: Sequence[Memory], among: QuerySet[Memory], model: Embedder | None
) -> list[Pair]:
    """What each subject repeats or contradicts, among memories that have the same readers.

    Bootstrapped copies are compared only within their agent: they repeat others on purpose.
    """
    by_pk = {memory.pk: memory for memory in subjects}
    circles = np.array(
        among.values_list("pk", "agent", "private", "follows_original").order_by("pk"), np.int64
    ).reshape(-1, 4)
    likeness: dict[frozenset[int], float | None] = {}
    for keys, vectors, space, scale in _in_their_spaces(subjects, model):
        for one, other, cosine in _nearest(keys, vectors, circles, space):
            alike = float(scale.likeness(cosine)) if scale else None
            if cosine >= _LEAST_SHARED_TERMS if alike is None else alike >= MIN_SIMILARITY:
                likeness.setdefault(frozenset((one, other)), alike)
    by_pk |= among.in_bulk({pk for pair in likeness for pk in pair} - by_pk.keys())

    pairs, read = [], cache(claim_of)
    for pair, alike in likeness.items():
        if pair <= by_pk.keys():
            older, newer = sorted((by_pk[pk] for pk in pair), key=lambda m: (m.updated_at, m.pk))
            if relation := relation_of(older, newer, alike, read):
                pairs.append(Pair(relation, older, newer))
    return pairs


def find_clusters(memories: Sequence[Memory], model: Embedder | None) -> list[list[Memory]]:
    """Each memory, in order, with all later ones that tell much the same story."""
    by_pk = {memory.pk: memory for memory in memories}
    order = {pk: position for position, pk in enumerate(by_pk)}
    clusters = []
    for keys, vectors, _, scale in _in_their_spaces(memories, model):
        free = np.ones(len(keys), bool)
        for row in np.argsort([order[pk] for pk in keys.tolist()]):
            if free[row]:
                cosines = vectors @ vectors[row]
                least = _RECURRING_LIKENESS if scale else _RECURRING_SHARED_TERMS
                members = free & ((scale.likeness(cosines) if scale else cosines) >= least)
                members[row] = True
                free &= ~members
                in_order = sorted(keys[members].tolist(), key=order.__getitem__)
                clusters.append([by_pk[pk] for pk in in_order])
    return clusters


def lacks_embedding(model_label: str) -> Q:
    """Selects the live memories to which this model has not given a vector yet."""
    waiting = IndexEntry.objects.filter(memory=OuterRef("pk"), live=True)
    return Q(Exists(waiting.exclude(model=model_label)))


def _in_their_spaces(
    memories: Sequence[Memory], model: Embedder | None
) -> Iterator[tuple[Keys, Vectors, Space, Embedder | None]]:
    """By meaning where the model could read them, and the rest by their terms."""
    rest = {memory.pk for memory in memories}
    if model:
        space = partial(_by_meaning, model.label)
        keys, vectors = space(sorted(rest))
        rest -= set(keys.tolist())
        if len(keys):
            yield keys, vectors, space, model
    if rest:
        yield *_by_terms(sorted(rest)), _by_terms, None


def _by_meaning(label: str, memory_ids: Sequence[int]) -> tuple[Keys, Vectors]:
    found = rows(
        """
        SELECT entry_id, vector FROM memories_embedding
        JOIN memories_indexentry ON memory_id = entry_id
        WHERE entry_id = ANY(%s::bigint[]) AND chunk = 0 AND model = %s ORDER BY entry_id
        """,
        [array(memory_ids), label],
    )
    vectors = unpack(b"".join(packed for _, packed in found))
    return np.array([pk for pk, _ in found], np.int64), vectors.reshape(
        len(found), -1 if found else 0
    )


def _by_terms(memory_ids: Sequence[int]) -> tuple[Keys, Vectors]:
    memories = Memory.objects.filter(pk__in=memory_ids).only("title", "when", "body").order_by("pk")
    vectors = np.zeros((len(memories), _TERM_BUCKETS), np.float32)
    for vector, memory in zip(vectors, memories, strict=True):
        found = terms.terms(chunking.whole_text(memory)[: chunking.CHUNK_CHARACTERS])
        vector[[zlib.crc32(term.encode()) % _TERM_BUCKETS for term in found]] = 1
    return np.array([memory.pk for memory in memories], np.int64), unit(vectors)


def _nearest(
    keys: Keys, vectors: Vectors, circles: Keys, space: Space
) -> Iterator[tuple[int, int, Vectors]]:
    """Each subject's nearest others. `circles` has a row for every memory, in order of key."""

    def readers(of: Keys) -> tuple[Keys, NDArray[np.bool_]]:
        _, agent, private, is_copy = circles[np.searchsorted(circles[:, 0], of)].T
        return agent * 2 + private, (private | is_copy) == 0

    known = np.isin(keys, circles[:, 0])
    keys, vectors = keys[known], vectors[known]
    own, shared = readers(keys)
    best = np.full((len(keys), _NEAREST), -1, np.float32)
    best_keys = np.zeros(best.shape, np.int64)
    for start in range(0, len(circles), _COLUMNS):
        others, their_vectors = space(circles[start : start + _COLUMNS, 0].tolist())
        their_own, their_shared = readers(others)
        for first in range(0, len(keys) if len(others) else 0, _ROWS):
            part = slice(first, first + _ROWS)
            comparable = (own[part, None] == their_own) | (shared[part, None] & their_shared)
            comparable &= keys[part, None] != others
            cosines = np.hstack(
                [best[part], np.where(comparable, vectors[part] @ their_vectors.T, -1)]
            )
            top = np.argpartition(cosines, -_NEAREST, axis=1)[:, -_NEAREST:]
            earlier = np.take_along_axis(best_keys[part], np.minimum(top, _NEAREST - 1), axis=1)
            best_keys[part] = np.where(
                top < _NEAREST, earlier, others[np.maximum(top - _NEAREST, 0)]
            )
            best[part] = np.take_along_axis(cosines, top, axis=1)
    for row, column in zip(*np.nonzero(best > 0), strict=True):
        yield int(keys[row]), int(best_keys[row, column]), best[row, column]
