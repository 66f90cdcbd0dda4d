"""Finding duplicates, conflicts and clusters among many memories at once, for upkeep."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet
from numpy.typing import NDArray

from memories.experience.models import CORRECTION
from memories.models import IndexEntry, Memory
from memories.search import Scope, chunking, partition_of
from memories.search.embedder import Embedder, Vectors, unit
from memories.search.vectors import TEXT_VECTOR, candidates, unpack
from memories.similarity.claims import claim_of
from memories.similarity.comparison import MIN_SIMILARITY, Relation
from memories.similarity.on_write import relation_of, sharing_keywords
from projects.sql import array, rows
from thyma.shared.guard.corrections import Correction
from thyma.shared.text import terms

_NEAREST = 5
# One search of the index costs as much as loading and comparing about this many memories.
ROWS_PER_SEARCH = 50
# The size of one block of the cosine matrix, which bounds RAM use.
_ROWS, _COLUMNS = 500, 5000
_TERM_BUCKETS = 512
_MIN_SHARED_TERMS = 0.35
_RECURRING_SIMILARITY = 0.72
_RECURRING_SHARED_TERMS = 0.65

Keys = NDArray[np.int64]
# Maps primary keys to the subset that has vectors, and those vectors.
Space = Callable[[Sequence[int]], tuple[Keys, Vectors]]


@dataclass(frozen=True)
class Pair:
    relation: Relation
    older: Memory
    newer: Memory


def find_pairs(
    subjects: Sequence[Memory], among: QuerySet[Memory], model: Embedder | None
) -> list[Pair]:
    """The duplicates and conflicts of each subject, among memories with the same audience.

    Bootstrapped copies are compared only within their agent, since they are deliberate duplicates.
    """
    by_pk = {memory.pk: memory for memory in subjects}
    likely = _likely(subjects, among, model).order_by("pk")
    columns = likely.values_list("pk", "agent", "private", "follows_original")
    audiences = np.array(columns, np.int64).reshape(-1, 4)
    scores: dict[frozenset[int], float | None] = {}
    for keys, vectors, space, space_model in _by_vector_space(subjects, model):
        for one, other, cosine in _nearest(keys, vectors, audiences, space):
            score = float(space_model.similarity(cosine)) if space_model else None
            if cosine >= _MIN_SHARED_TERMS if score is None else score >= MIN_SIMILARITY:
                scores.setdefault(frozenset((one, other)), score)
    by_pk |= among.in_bulk({pk for pair in scores for pk in pair} - by_pk.keys())

    pairs, parse = {}, cache(claim_of)
    for pair, score in scores.items():
        if pair <= by_pk.keys():
            older, newer = _older_first(by_pk[pk] for pk in pair)
            if relation := relation_of(older, newer, score, parse):
                pairs[older, newer] = relation
    pairs |= dict.fromkeys(_competing_corrections(subjects, among), "conflict")
    return [Pair(relation, *pair) for pair, relation in pairs.items()]


def _older_first(pair: Iterable[Memory]) -> tuple[Memory, Memory]:
    older, newer = sorted(pair, key=lambda memory: (memory.updated_at, memory.pk))
    return older, newer


def _competing_corrections(
    subjects: Sequence[Memory], among: QuerySet[Memory]
) -> Iterator[tuple[Memory, Memory]]:
    """Compared by their terms, since the names of two rival tools are not similar as text."""

    def read(memories: Iterable[Memory]) -> list[tuple[Memory, Correction]]:
        shared = (each for each in memories if each.source == CORRECTION and not each.private)
        parsed = ((each, Correction.from_rule(each.body, each.tags)) for each in shared)
        return [(memory, correction) for memory, correction in parsed if correction]

    if new := read(subjects):
        for (one, first), (other, second) in product(new, read(among.filter(source=CORRECTION))):
            if first.competes_with(second):
                yield _older_first((one, other))


def find_clusters(memories: Sequence[Memory], model: Embedder | None) -> list[list[Memory]]:
    """Greedy clustering: each memory in turn, with all the later ones that are very similar."""
    by_pk = {memory.pk: memory for memory in memories}
    order = {pk: position for position, pk in enumerate(by_pk)}
    clusters = []
    for keys, vectors, _, space_model in _by_vector_space(memories, model):
        unassigned = np.ones(len(keys), bool)
        for row in np.argsort([order[pk] for pk in keys.tolist()]):
            if unassigned[row]:
                cosines = vectors @ vectors[row]
                threshold = _RECURRING_SIMILARITY if space_model else _RECURRING_SHARED_TERMS
                scores = space_model.similarity(cosines) if space_model else cosines
                members = unassigned & (scores >= threshold)
                members[row] = True
                unassigned &= ~members
                in_order = sorted(keys[members].tolist(), key=order.__getitem__)
                clusters.append([by_pk[pk] for pk in in_order])
    return clusters


def lacks_embedding(model_label: str) -> Q:
    """A filter for the live memories that this model has not embedded yet."""
    waiting = IndexEntry.objects.filter(memory=OuterRef("pk"), live=True)
    return Q(Exists(waiting.exclude(model=model_label)))


def _likely(
    subjects: Sequence[Memory], among: QuerySet[Memory], model: Embedder | None
) -> QuerySet[Memory]:
    """All of a small store, and of a large one what the index finds near the subjects.

    Either way, the cost grows with the number of subjects, and not with the store.
    """
    if not among.all()[ROWS_PER_SEARCH * len(subjects) :].exists():
        return among
    by_audience = defaultdict(list)
    for memory in subjects:
        by_audience[partition_of(memory), _same_audience(memory)].append(memory)
    wanted = {memory.pk for memory in subjects}
    for (partition, same_audience), group in by_audience.items():
        scope, limit = Scope([partition], among.filter(same_audience)), ROWS_PER_SEARCH * len(group)
        keys = scope.among.values_list("pk", flat=True)[: limit + 1]
        wanted.update(keys if len(keys) <= limit else _found_near(group, scope, model))
    return among.filter(pk__in=wanted)


def _same_audience(memory: Memory) -> Q:
    own = Q(agent=memory.agent_id, private=memory.private)
    is_shared = not (memory.private or memory.follows_original)
    return own | Q(private=False, follows_original=False) if is_shared else own


def _found_near(memories: list[Memory], scope: Scope, model: Embedder | None) -> Iterator[int]:
    by_pk = {memory.pk: memory for memory in memories}
    for keys, vectors, _, space_model in _by_vector_space(memories, model):
        for pk, vector in zip(keys.tolist(), vectors, strict=True):
            if space_model:
                yield from candidates(scope, space_model.label, vector, _NEAREST + 1)
            else:
                yield from sharing_keywords(by_pk[pk], scope)


def _by_vector_space(
    memories: Sequence[Memory], model: Embedder | None
) -> Iterator[tuple[Keys, Vectors, Space, Embedder | None]]:
    """Group memories by vector space: embeddings where they exist, hashed terms for the rest."""
    rest = {memory.pk for memory in memories}
    if model:
        space = partial(_embedding_vectors, model.label)
        keys, vectors = space(sorted(rest))
        rest -= set(keys.tolist())
        if len(keys):
            yield keys, vectors, space, model
    if rest:
        yield *_term_vectors(sorted(rest)), _term_vectors, None


def _embedding_vectors(label: str, memory_ids: Sequence[int]) -> tuple[Keys, Vectors]:
    found = rows(
        f"""
        SELECT entry_id, halfvec_send({TEXT_VECTOR}) FROM memories_chunk
        JOIN memories_indexentry ON memory_id = entry_id
        WHERE entry_id = ANY(%s::bigint[]) AND number = 0 AND model = %s ORDER BY entry_id
        """,
        [array(memory_ids), label],
    )
    return np.array([pk for pk, _ in found], np.int64), unpack([sent for _, sent in found])


def _term_vectors(memory_ids: Sequence[int]) -> tuple[Keys, Vectors]:
    memories = Memory.objects.filter(pk__in=memory_ids).only("title", "when", "body").order_by("pk")
    vectors = np.zeros((len(memories), _TERM_BUCKETS), np.float32)
    for vector, memory in zip(vectors, memories, strict=True):
        found = terms.terms(chunking.whole_text(memory)[: chunking.CHUNK_CHARACTERS])
        vector[[zlib.crc32(term.encode()) % _TERM_BUCKETS for term in found]] = 1
    return np.array([memory.pk for memory in memories], np.int64), unit(vectors)


def _nearest(
    keys: Keys, vectors: Vectors, audiences: Keys, space: Space
) -> Iterator[tuple[int, int, Vectors]]:
    """Each subject's nearest neighbours. `audiences` has a row per memory, in order of key."""

    def readers(of: Keys) -> tuple[Keys, NDArray[np.bool_]]:
        _, agent, private, is_copy = audiences[np.searchsorted(audiences[:, 0], of)].T
        return agent * 2 + private, (private | is_copy) == 0

    known = np.isin(keys, audiences[:, 0])
    keys, vectors = keys[known], vectors[known]
    own, shared = readers(keys)
    best = np.full((len(keys), _NEAREST), -1, np.float32)
    best_keys = np.zeros(best.shape, np.int64)
    for start in range(0, len(audiences), _COLUMNS):
        others, their_vectors = space(audiences[start : start + _COLUMNS, 0].tolist())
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
