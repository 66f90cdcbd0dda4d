"""Nearest vectors: scan every sketch of the project, then compare the best ones exactly."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memories.models import Embedding, IndexEntry, Sketch
from memories.search import embedder, model_files, sketches
from memories.search.embedder import Embedder, Vectors
from memories.search.index_keys import index_key
from memories.search.scope import POOL, Scope
from projects.sql import array, rows
from thyma.shared.text import terms

_STORED = np.dtype("<f2")
# Reducing a vector to its signs scales a cosine by about this factor.
_KEPT_BY_SIGNS = math.sqrt(2 / math.pi)
_CHUNKS_COMPARED = 3
# Most memories are visible, so checking this many times the wanted count is usually enough.
_FIRST_TRY = 3
# The sketch cache is reloaded once less than this share of it still exists.
_MIN_LIVE_SHARE = 0.9


class Chunk(NamedTuple):
    memory_id: int
    number: int


def embedding_of(memory_id: int, chunk: int, text: str, model: Embedder) -> Embedding:
    encoded = model.encode(text)
    content_ids = model.content_token_ids(" ".join(word.text for word in terms.words(text)))
    kept = [at for at, token in enumerate(encoded.ids) if token in content_ids] or [0]
    return Embedding(
        entry_id=memory_id,
        chunk=chunk,
        vector=encoded.vector.astype(_STORED).tobytes(),
        tokens=np.packbits(encoded.tokens[kept] > 0, axis=1).tobytes(),
    )


def sketch_of(embedding: Embedding, entry: IndexEntry) -> Sketch:
    return Sketch(
        entry_id=entry.pk,
        chunk=embedding.chunk,
        space=index_key(entry.project_id, entry.model),
        bits=_signs(unpack(embedding.vector)),
    )


def _signs(vector: Vectors) -> str:
    return "x" + np.packbits(vector > 0).tobytes().hex()


def models_in_use(project_id: int) -> list[Embedder]:
    """After a change of model, the old one serves each memory until it has been re-embedded."""
    if not model_files.configured_name():
        return []
    (labels,) = rows(
        "SELECT min(model), max(model) FROM memories_indexentry"
        " WHERE project_id = %s AND live AND model > ''",
        [project_id],
    )
    found = (model_files.find_labelled(label) for label in set(labels) if label)
    return [model for files in found if (model := embedder.shared(files))]


def candidates(scope: Scope, label: str, vector: Vectors, count: int) -> list[int]:
    """The visible memories whose sketches are nearest to this vector."""
    space = index_key(scope.project_id, label)
    pool, cached_count = sketches.nearest(space, np.packbits(vector > 0), POOL)
    found = scope.first_visible(pool[: count * _FIRST_TRY], count)
    if len(found) < count < len(pool) / _FIRST_TRY:
        found = scope.first_visible(pool, count)
    if len(found) == count or cached_count <= POOL:
        return found
    if Sketch.objects.filter(space=space).count() < cached_count * _MIN_LIVE_SHARE:
        sketches.forget(space)
    distances = """
        SELECT entry_id AS memory_id, bits <~> %s::varbit AS distance
        FROM memories_sketch WHERE space = %s
    """
    return scope.best_of_all(distances, [_signs(vector), space], count)


def nearest_chunks(
    project_id: int, label: str, vector: Vectors, memory_ids: Collection[int]
) -> tuple[list[Chunk], Vectors]:
    """The few chunks of each memory that are nearest to this vector, and their own vectors."""
    # "+ 0" keeps the planner off the index of the whole space.
    found = rows(
        f"""
        SELECT candidate.id, near.chunk, (
            SELECT vector FROM memories_embedding
            WHERE entry_id = candidate.id AND chunk = near.chunk
        )
        FROM unnest(%s::bigint[]) candidate (id), LATERAL (
            SELECT chunk FROM memories_sketch WHERE entry_id = candidate.id AND space + 0 = %s
            ORDER BY bits <~> %s::varbit LIMIT {_CHUNKS_COMPARED}
        ) near
        """,
        [array(list(memory_ids)), index_key(project_id, label), _signs(vector)],
    )
    chunks = [Chunk(memory_id, number) for memory_id, number, _ in found]
    return chunks, unpack(b"".join(packed for *_, packed in found)).reshape(-1, vector.size)


def first_chunk_vector(memory_id: int) -> tuple[Embedder, Vectors] | None:
    """The vector of a memory's first chunk, and the model that made it."""
    first = rows(
        "SELECT model, vector FROM memories_embedding JOIN memories_indexentry"
        " ON memory_id = entry_id WHERE entry_id = %s AND chunk = 0",
        [memory_id],
    )
    for label, packed in first if model_files.configured_name() else ():
        if model := embedder.shared(model_files.find_labelled(label)):
            return model, unpack(packed)
    return None


def stored_tokens(chunks: Collection[Chunk], label: str) -> dict[int, bytes]:
    """By memory, the signs of its chunk's token vectors."""
    found = rows(
        """
        SELECT wanted.id, (
            SELECT tokens FROM memories_embedding
            WHERE entry_id = wanted.id AND chunk = wanted.chunk
        )
        FROM unnest(%s::bigint[], %s::smallint[]) wanted (id, chunk)
        WHERE (SELECT model FROM memories_indexentry WHERE memory_id = wanted.id) = %s
        """,
        [array([c.memory_id for c in chunks]), array([c.number for c in chunks]), label],
    )
    return {pk: packed for pk, packed in found if packed}


def unpack(packed: bytes | memoryview) -> Vectors:
    return np.frombuffer(packed, _STORED).astype(np.float32)


def unpack_signs(packed: list[bytes], dimensions: int) -> tuple[Vectors, NDArray[np.int64]]:
    """The chunks' token vectors, approximated from their signs, and each chunk's token count."""
    width = math.ceil(dimensions / 8)
    octets = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, width)
    signs = np.unpackbits(octets, axis=1, count=dimensions).astype(np.float32)
    signs -= 0.5
    signs *= 2 / (math.sqrt(dimensions) * _KEPT_BY_SIGNS)
    return signs, np.array([len(each) // width for each in packed], np.int64)
