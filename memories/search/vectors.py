"""Vectors in pgvector: making them, and finding the nearest."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from memories.models import Chunk
from memories.search import embedder, hnsw, model_files
from memories.search.embedder import Embedder, Vectors, unit
from memories.search.scope import Scope, Subquery
from projects.sql import array, rows

_CHUNKS_COMPARED = 3
# The mean of a memory's cues counts this many times as much as its text, given as many cues.
_CUE_WEIGHT = 2
TEXT_VECTOR = "coalesce(text_vector, vector)"


class NearChunks(NamedTuple):
    """Each field has a row for each chunk."""

    memory_ids: list[int]
    vectors: Vectors
    # For a chunk with cues, the query's cosine with its text alone. Otherwise NaN.
    text_cosines: Vectors


def chunk_of(
    memory_id: int, number: int, text: str, model: Embedder, cues: Sequence[str] = ()
) -> Chunk:
    """With cues, the vector lies between the text's and the mean of theirs."""
    vector = of_text = model.encode(text).vector
    if of_cues := [model.encode(cue).vector for cue in cues if model.can_read(cue)]:
        vector = unit(of_text + min(len(of_cues), _CUE_WEIGHT) * np.mean(of_cues, axis=0))
    return Chunk(
        entry_id=memory_id,
        number=number,
        vector=as_text(vector),
        text_vector=as_text(of_text) if of_cues else None,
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
) -> NearChunks:
    """The few chunks of each memory that are nearest to this vector."""
    # "+ 0" keeps the planner off the indexes of the whole space.
    found = rows(
        f"""
        SELECT candidate.id, halfvec_send(near.vector), -(near.text_vector <#> query.vector)
        FROM (SELECT %s::halfvec) query (vector), unnest(%s::bigint[]) candidate (id), LATERAL (
            SELECT vector, text_vector FROM memories_chunk chunk
            WHERE entry_id = candidate.id AND space + 0 = ANY(%s::bigint[])
            ORDER BY chunk.vector <#> query.vector LIMIT {_CHUNKS_COMPARED}
        ) near
        """,
        [as_text(vector), array(memory_ids), array(each.key(label) for each in scope.partitions)],
    )
    return NearChunks(
        [memory_id for memory_id, _, _ in found],
        unpack([sent for _, sent, _ in found]).reshape(-1, vector.size),
        np.array([cosine for _, _, cosine in found], np.float32),
    )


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
