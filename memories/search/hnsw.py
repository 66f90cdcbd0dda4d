"""HNSW indexes for large vector spaces. Smaller ones are scanned exactly.

Each index is partial and covers one space. In a shared index, a small project's vectors would be
lost among a large one's, and every write would pay for an insertion.
"""

import time
from functools import lru_cache

from django.db import connection

from memories.search.scope import Scope
from projects.db_timeouts import NO_TIMEOUT, db_timeout
from projects.sql import rows

# An exact scan of this many vectors takes about as long as a search of an index.
MIN_VECTORS = 3000
# Every index of a table slows its planning and its inserts, so only the largest spaces get one.
MAX_INDEXES = 200
# pgvector's limit for a `halfvec`.
MAX_DIMENSIONS = 4000
# A search that does not know of a new or dropped index is slower, but still right.
_SECONDS_CACHED = 10
_PREFIX = "chunk_hnsw_"

_EXISTING = f"""
    SELECT replace(relname, '{_PREFIX}', '')::bigint, indisvalid
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indrelid = 'memories_chunk'::regclass AND starts_with(relname, '{_PREFIX}')
"""
_LARGEST = """
    SELECT space, size,
        (SELECT vector_dims(vector) FROM memories_chunk WHERE space = sizes.space LIMIT 1)
    FROM (
        SELECT space, count(*) FROM memories_chunk WHERE space IS NOT NULL
        GROUP BY space HAVING count(*) >= %s ORDER BY count(*) DESC LIMIT %s
    ) sizes (space, size)
"""


def indexed_spaces() -> set[int]:
    return _indexed_spaces(time.monotonic() // _SECONDS_CACHED)


@lru_cache(maxsize=1)
def _indexed_spaces(period: float) -> set[int]:
    return {space for space, is_valid in rows(_EXISTING, []) if is_valid}


def nearest(scope: Scope, space: int, vector: str, dimensions: int, count: int) -> list[int]:
    """The `count` nearest visible memories, or none if the scan ended before it had them all."""
    # The second try is for memories that take several of the places with their chunks.
    for limit in (count + count // 4, count * 10):
        # The space is a literal, since a partial index cannot serve a parameter.
        sql = f"""
            SELECT entry_id FROM memories_chunk
            WHERE space = {space:d} AND {scope.is_visible("entry_id")}
            ORDER BY vector::halfvec({dimensions:d}) <#> %s::halfvec LIMIT {limit:d}
        """
        chunks = rows(sql, [*scope.params, vector])
        if len(found := list(dict.fromkeys(pk for (pk,) in chunks))) >= count:
            return found[:count]
        if len(chunks) < limit:
            break
    return []


def update_indexes() -> None:
    """Index the spaces that have grown large, and drop the indexes of those that have halved."""
    largest = rows(_LARGEST, [MIN_VECTORS // 2, MAX_INDEXES])
    existing = dict(rows(_EXISTING, []))
    # An interrupted build leaves an invalid index.
    kept = {space for space, *_ in largest if existing.get(space)}
    with db_timeout(NO_TIMEOUT), connection.cursor() as cursor:
        for space in existing.keys() - kept:
            cursor.execute(f'DROP INDEX CONCURRENTLY "{_PREFIX}{space}"')
        for space, size, dimensions in largest:
            if space not in kept and size >= MIN_VECTORS and dimensions <= MAX_DIMENSIONS:
                cursor.execute(
                    f'CREATE INDEX CONCURRENTLY "{_PREFIX}{space}" ON memories_chunk USING hnsw'
                    f" ((vector::halfvec({dimensions})) halfvec_ip_ops) WHERE space = {space}"
                )
                # The planner would ignore the index if it took the space for a small one.
                cursor.execute("ANALYZE memories_chunk")
    _indexed_spaces.cache_clear()
