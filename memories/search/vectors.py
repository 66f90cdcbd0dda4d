"""Vectors in pgvector: making them, and finding the nearest."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memories.models import Chunk
from memories.search import embedder, hnsw, model_files
from memories.search.embedder import Embedder, Vectors, unit
from memories.search.scope import Scope, Subquery
from projects.sql import array, rows
from thyma.shared.text import terms

# Reducing a vector to its signs scales a cosine by about this factor.
_KEPT_BY_SIGNS = math.sqrt(2 / math.pi)
_CHUNKS_COMPARED = 3
TEXT_VECTOR = "coalesce(text_vector, vector)"


class ChunkKey(NamedTuple):
    memory_id: int
    number: int


def chunk_of(
    memory_id: int, number: int, text: str, model: Embedder, cues: Sequence[str] = ()
) -> Chunk:
    """With cues, the vector lies midway between the text's and the mean of theirs."""
    encoded = model.encode(text)
    vector = encoded.vector
    if of_cues := [model.encode(cue).vector for cue in cues if model.can_read(cue)]:
        vector = unit(vector + np.mean(of_cues, axis=0))
    content_ids = model.content_token_ids(" ".join(word.text for word in terms.words(text)))
    kept = [at for at, token in enumerate(encoded.ids) if token in content_ids] or [0]
    return Chunk(
        entry_id=memory_id,
        number=number,
        vector=as_text(vector),
        text_vector=as_text(encoded.vector) if of_cues else None,
        tokens=np.packbits(encoded.tokens[kept] > 0, axis=1).tobytes(),
    )


def as_text(vector: Vectors) -> str:
    """pgvector's input format. Five digits are all that a `halfvec` holds."""
    return "[" + ",".join(["%.5g"] * vector.size) % tuple(vector.tolist()) + "]"


def unpack(sent: Sequence[bytes]) -> Vectors:
    """A matrix of what `halfvec_send` returned: each is a header of four bytes, then the values."""
    values = np.frombuffer(b"".join(sent), ">f2").reshape(len(sent), -1 if sent else 2)
    return values[:, 2:].astype(np.float32)


def models_in_use(scope: Scope) -> list[Embedder]:
    """After a change of model, the old one serves each memory until it has been re-embedded."""
    if not model_files.configured_name():
        return []
    found = rows(
        """
        SELECT labels.* FROM unnest(%s::bigint[]) project (id), LATERAL (
            SELECT min(model), max(model) FROM memories_indexentry
            WHERE project_id = project.id AND live AND model > ''
        ) labels
        """,
        [array({partition.project_id for partition in scope.partitions})],
    )
    labels = {label for pair in found for label in pair if label}
    return [model for each in labels if (model := embedder.shared(model_files.find_labelled(each)))]


def candidates(scope: Scope, label: str, vector: Vectors, count: int) -> list[int]:
    """The visible memories nearest to this vector: `count` for each index that is searched."""
    spaces, found = {partition.key(label) for partition in scope.partitions}, []
    for space in spaces & hnsw.indexed_spaces():
        if nearest := hnsw.nearest(scope, space, as_text(vector), vector.size, count):
            found += nearest
            spaces.remove(space)
    return found + exactly_nearest(scope, spaces, vector, count) if spaces else found


def exactly_nearest(
    scope: Scope, spaces: Collection[int], vector: Vectors, count: int
) -> list[int]:
    ranked = """
        SELECT entry_id FROM memories_chunk WHERE space = ANY(%s::bigint[])
        GROUP BY entry_id ORDER BY min(vector <#> (SELECT %s::halfvec)), entry_id DESC
    """
    return scope.first_visible(Subquery(ranked, [array(spaces), as_text(vector)]), count)


def nearest_chunks(
    scope: Scope, label: str, vector: Vectors, memory_ids: Collection[int]
) -> tuple[list[ChunkKey], Vectors]:
    """The few chunks of each memory that are nearest to this vector, and their own vectors."""
    # "+ 0" keeps the planner off the indexes of the whole space.
    found = rows(
        f"""
        SELECT candidate.id, near.number, halfvec_send(near.vector)
        FROM unnest(%s::bigint[]) candidate (id), LATERAL (
            SELECT number, vector FROM memories_chunk
            WHERE entry_id = candidate.id AND space + 0 = ANY(%s::bigint[])
            ORDER BY vector <#> %s::halfvec LIMIT {_CHUNKS_COMPARED}
        ) near
        """,
        [array(memory_ids), array(each.key(label) for each in scope.partitions), as_text(vector)],
    )
    chunks = [ChunkKey(memory_id, number) for memory_id, number, _ in found]
    return chunks, unpack([sent for *_, sent in found]).reshape(-1, vector.size)


def text_cosines(
    scope: Scope, label: str, vector: Vectors, memory_ids: Collection[int]
) -> dict[int, float]:
    """Each memory's best cosine with this vector, leaving its cues aside. Best first."""
    sql = f"""
        SELECT entry_id, -min({TEXT_VECTOR} <#> %s::halfvec) FROM memories_chunk
        WHERE entry_id = ANY(%s::bigint[]) AND space + 0 = ANY(%s::bigint[])
        GROUP BY entry_id ORDER BY 2 DESC, entry_id DESC
    """
    spaces = array(partition.key(label) for partition in scope.partitions)
    return dict(rows(sql, [as_text(vector), array(memory_ids), spaces]))


def first_chunk_vector(memory_id: int) -> tuple[Embedder, Vectors] | None:
    """The vector of the text of a memory's first chunk, and the model that made it."""
    first = rows(
        f"SELECT model, halfvec_send({TEXT_VECTOR}) FROM memories_chunk JOIN memories_indexentry"
        " ON memory_id = entry_id WHERE entry_id = %s AND number = 0",
        [memory_id],
    )
    for label, sent in first if model_files.configured_name() else ():
        if model := embedder.shared(model_files.find_labelled(label)):
            return model, unpack([sent])[0]
    return None


def stored_tokens(chunks: Collection[ChunkKey], label: str) -> dict[int, bytes]:
    """By memory, the signs of its chunk's token vectors."""
    found = rows(
        """
        SELECT wanted.id, (
            SELECT tokens FROM memories_chunk
            WHERE entry_id = wanted.id AND number = wanted.number
        )
        FROM unnest(%s::bigint[], %s::smallint[]) wanted (id, number)
        WHERE (SELECT model FROM memories_indexentry WHERE memory_id = wanted.id) = %s
        """,
        [array([c.memory_id for c in chunks]), array([c.number for c in chunks]), label],
    )
    return {pk: packed for pk, packed in found if packed}


def unpack_signs(packed: list[bytes], dimensions: int) -> tuple[Vectors, NDArray[np.int64]]:
    """The chunks' token vectors, approximated from their signs, and each chunk's token count."""
    width = math.ceil(dimensions / 8)
    octets = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, width)
    signs = np.unpackbits(octets, axis=1, count=dimensions).astype(np.float32)
    signs -= 0.5
    signs *= 2 / (math.sqrt(dimensions) * _KEPT_BY_SIGNS)
    return signs, np.array([len(each) // width for each in packed], np.int64)
