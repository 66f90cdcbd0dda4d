"""Computing embeddings outside any transaction, and storing those that are still current."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memories.models import Chunk, IndexEntry, Memory
from memories.search import chunking, embedder, vectors
from memories.search.embedder import Embedder
from memories.search.partitions import Partition
from projects.prepared import AnyOf, Param, prepared
from projects.sql import array, rows

logger = logging.getLogger(__name__)

# A request embeds each memory's first chunks; the job does the rest of a long one.
CHUNKS_PER_SINGLE_WRITE = 8
CHUNKS_PER_BATCHED_WRITE = 3
_THREADS = 2
_LARGE_BATCH = 100

# Plain SQL, since every write waits for these. The commit does not wait for the disk, because the
# job makes up for vectors that a crash loses.
_MARK_EMBEDDED = """
    UPDATE memories_indexentry SET model = %s, complete = %s WHERE memory_id = ANY(%s::bigint[])
    RETURNING set_config('synchronous_commit', 'off', true)
"""
_INSERT = """
    INSERT INTO memories_chunk (entry_id, number, space, vector, text_vector)
    VALUES {given}
"""


@dataclass(frozen=True)
class Computed:
    fingerprint: str
    label: str
    embeddings: list[Chunk]
    complete: bool


def embed_on_commit(memories: Sequence[Memory]) -> None:
    """Store embeddings after the commit. If that fails, the background job retries."""
    # Copied, since the caller may go on modifying its instances.
    memories = [copy(memory) for memory in memories]
    max_chunks = CHUNKS_PER_SINGLE_WRITE if len(memories) == 1 else CHUNKS_PER_BATCHED_WRITE

    def compute_now() -> dict[int, Computed]:
        model = embedder.current()
        return compute(memories, model, max_chunks) if model else {}

    # One memory starts at once. A batch waits for the commit, since a rollback would waste the
    # work.
    computed = embedder.threads.submit(compute_now).result if len(memories) == 1 else compute_now

    def finish() -> None:
        try:
            if ready := computed():
                store(ready)
        except Exception:
            logger.exception("Embedding failed; the background job will try again.")
        if len(memories) >= _LARGE_BATCH:
            embedder.release_freed_memory()

    transaction.on_commit(finish)


def compute(
    memories: Sequence[Memory], model: Embedder, max_chunks: int | None = None
) -> dict[int, Computed]:
    def compute_one(memory: Memory) -> tuple[int, Computed]:
        chunks = chunking.chunks(memory)
        embeddings = [
            vectors.chunk_of(memory.pk, number, chunk, model, () if number else memory.cues)
            for number, chunk in enumerate(chunks[:max_chunks])
            if model.can_read(chunk)
        ]
        complete = max_chunks is None or len(chunks) <= max_chunks
        return memory.pk, Computed(chunking.fingerprint(memory), model.label, embeddings, complete)

    if len(memories) == 1:
        return dict(map(compute_one, memories))
    with ThreadPoolExecutor(_THREADS) as threads:
        return dict(threads.map(compute_one, memories))


@prepared
def _unlocked_entries() -> QuerySet[IndexEntry]:
    entries = IndexEntry.objects.filter(AnyOf(F("pk"), Param("ids")))
    return entries.select_for_update(skip_locked=True)


@transaction.atomic
def store(computed: dict[int, Computed]) -> int:
    """Return how many were stored: those edited, removed or locked meanwhile are not."""
    # Skipping locked rows rules out a deadlock with a writer. The background job retries them.
    locked = _unlocked_entries().all(ids=array(computed))
    entries = [entry for entry in locked if _is_needed(entry, computed[entry.pk])]
    if outdated := [entry.pk for entry in entries if entry.model]:
        Chunk.objects.filter(entry__in=outdated).delete()
    by_status = defaultdict(list)
    for entry in entries:
        entry.model = computed[entry.pk].label
        by_status[entry.model, computed[entry.pk].complete].append(entry.pk)
    for (label, complete), ids in by_status.items():
        rows(_MARK_EMBEDDED, [label, complete, array(ids)])
    insert([(chunk, entry) for entry in entries for chunk in computed[entry.pk].embeddings])
    return len(entries)


def insert(chunks: list[tuple[Chunk, IndexEntry]]) -> None:
    values: list[object] = []
    for chunk, entry in chunks:
        values += [entry.pk, chunk.number, space_of(entry), chunk.vector, chunk.text_vector]
    if values:
        given = ", ".join(["(%s, %s, %s, %s::halfvec, %s::halfvec)"] * len(chunks))
        rows(_INSERT.format(given=given), values)


def space_of(entry: IndexEntry) -> int:
    return Partition(entry.project_id, entry.end_user).key(entry.model)


def _is_needed(entry: IndexEntry, computed: Computed) -> bool:
    done = entry.complete and entry.model == computed.label
    return entry.live and entry.content_hash == computed.fingerprint and not done


def pending(project_ids: Collection[int], label: str) -> QuerySet[IndexEntry]:
    """Live memories that lack some of this model's vectors."""
    # Written as index ranges instead of "not equal", so that a fully embedded project is cheap to
    # check.
    unfinished = Q(model__lt=label) | Q(model__gt=label) | Q(model=label, complete=False)
    return IndexEntry.objects.filter(unfinished, live=True, project_id__in=project_ids)


def due(project_ids: Collection[int], label: str) -> QuerySet[IndexEntry]:
    return pending(project_ids, label).filter(Q(due_at__lte=timezone.now()) | ~Q(model=""))
