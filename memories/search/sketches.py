"""A per-process cache of the sketches, which numpy scans far faster than Postgres can.

Every search first loads what any process has committed since the last one, so the cache misses
nothing. Deleted sketches stay in it, and are dropped by the visibility check.
"""

import threading
import time
from dataclasses import dataclass

import numpy as np
from django.db import connection
from numpy.typing import NDArray

from projects.sql import rows

_LIFETIME_SECONDS = 3600
# About 56 MB with the default model. The least recently searched projects are evicted first.
_MAX_SKETCHES = 1_000_000

# One statement, so that the rows and the horizon come from one snapshot. Sketches restored from
# another cluster can have any transaction ID: the first load takes them all, and later ones skip
# them.
_READ = """
    SELECT horizon, string_agg(packed, '') FILTER (WHERE NOT unsettled),
        string_agg(packed, '') FILTER (WHERE unsettled)
    FROM (
        SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint,
            pg_snapshot_xmax(pg_current_snapshot())::text::bigint OFFSET 0
    ) snapshot (horizon, future)
    LEFT JOIN LATERAL (
        SELECT int8send(entry_id) || varbit_send(bits), written_by BETWEEN horizon AND future - 1
        FROM memories_sketch WHERE space = %s AND {written}
    ) sketch (packed, unsettled) ON true
    GROUP BY horizon
"""

# A column for each sketch: its memory's ID, then its bits in words of 64.
Table = NDArray[np.uint64]


@dataclass(frozen=True)
class _CacheEntry:
    table: Table
    # Every transaction before this one had ended, and its sketches are in the table.
    horizon: int
    expires_at: float


_lock = threading.Lock()
_cache: dict[int, _CacheEntry] = {}


def nearest(space: int, signs: NDArray[np.uint8], count: int) -> tuple[list[int], int]:
    """The memories of the nearest sketches, best first, and how many sketches there are."""
    table = _up_to_date(space, signs.size)
    ids, *words = table
    distances = np.zeros(ids.size, np.int16)
    for word, wanted in zip(words, _as_words(signs[np.newaxis]), strict=True):
        distances += np.bitwise_count(word ^ wanted)
    if ids.size > count:
        close = np.flatnonzero(distances <= np.partition(distances, count)[count])
        ids, distances = ids[close], distances[close]
    newest_first = ~ids
    best = ids[np.lexsort((newest_first, distances))[:count]]
    return list(dict.fromkeys(best.tolist())), table.shape[1]


def forget(space: int) -> None:
    with _lock:
        _cache.pop(space, None)


def _up_to_date(space: int, size: int) -> Table:
    cached = _cache.get(space)
    if cached and time.monotonic() < cached.expires_at:
        since = _READ.format(written="written_by >= %s AND written_by < future")
        ((horizon, settled, unsettled),) = rows(since, [space, cached.horizon])
        if horizon < cached.horizon:  # The database was replaced.
            forget(space)
            return _up_to_date(space, size)
        entry = _CacheEntry(_extended(cached.table, settled, size), horizon, cached.expires_at)
    else:
        ((horizon, settled, unsettled),) = rows(_READ.format(written="true"), [space])
        entry = _CacheEntry(
            _unpack(settled or b"", size), horizon, time.monotonic() + _LIFETIME_SECONDS
        )
    # Do not cache inside a transaction, which may be rolled back.
    if not connection.in_atomic_block:
        _store(space, entry)
    return _extended(entry.table, unsettled, size)


def _store(space: int, entry: _CacheEntry) -> None:
    with _lock:
        _cache.pop(space, None)
        total = sum(other.table.shape[1] for other in (entry, *_cache.values()))
        while total > _MAX_SKETCHES and _cache:
            total -= _cache.pop(next(iter(_cache))).table.shape[1]
        _cache[space] = entry


def _extended(table: Table, packed: bytes | None, size: int) -> Table:
    return np.hstack([table, _unpack(packed, size)]) if packed else table


def _unpack(packed: bytes, size: int) -> Table:
    records = np.frombuffer(packed, [("id", ">u8"), ("length", ">i4"), ("bits", "u1", (size,))])
    return np.ascontiguousarray(np.vstack([records["id"], _as_words(records["bits"])]), np.uint64)


def _as_words(octets: NDArray[np.uint8]) -> Table:
    padded = np.pad(octets, [(0, 0), (0, -octets.shape[1] % 8)])
    return padded.view(np.uint64).T
