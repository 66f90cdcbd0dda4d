"""Keeping the index in step with memories, inside the transaction that changes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.utils import timezone

from memories.models import Chunk, IndexEntry, Memory, Passage
from memories.search import chunking, embedding, keywords, model_files
from memories.search.partitions import partition_of

_IDS_AT_A_TIME = 5000
# How long the job waits for the request to do the embedding.
_HEAD_START = timedelta(seconds=5)
_HEAD_START_PER_MEMORY = timedelta(milliseconds=50)


def index(memories: Sequence[Memory], *, later: bool = False) -> None:
    """Index by keyword now, and embed after the commit. With `later`, the background job embeds."""
    if not memories:
        return
    by_id = {memory.pk: memory for memory in memories}
    # The lock waits for any transaction that is storing vectors of the old content.
    known = IndexEntry.objects.filter(pk__in=by_id).order_by("pk").select_for_update()
    unchanged = {e.pk: e for e in known if e.content_hash == chunking.fingerprint(by_id[e.pk])}
    if known:
        Passage.objects.filter(entry__in=by_id).delete()
        IndexEntry.objects.filter(pk__in=[e.pk for e in known if e.pk not in unchanged]).delete()
        _put_in_partition([(by_id[pk], entry) for pk, entry in unchanged.items()])
    _add(by_id, unchanged, later=later)


def index_new(memories: Sequence[Memory], *, later: bool = False) -> None:
    """`index`, for memories that this transaction created, and so have nothing to replace."""
    if memories:
        _add({memory.pk: memory for memory in memories}, {}, later=later)


def _add(by_id: dict[int, Memory], unchanged: dict[int, IndexEntry], *, later: bool) -> None:
    added = _add_entries([memory for pk, memory in by_id.items() if pk not in unchanged])
    keywords.add(list(by_id.values()))
    due = [by_id[entry.pk] for entry in (*added, *unchanged.values()) if not entry.model]
    if due and not later:
        embedding.embed_on_commit(due)


def unindex(memory_ids: Sequence[int]) -> None:
    """Remove these from the index. Their embeddings are kept in case they are restored."""
    for start in range(0, len(memory_ids), _IDS_AT_A_TIME):
        batch = memory_ids[start : start + _IDS_AT_A_TIME]
        IndexEntry.objects.filter(pk__in=batch).update(live=False)
        Chunk.objects.filter(entry__in=batch).update(space=None)
        Passage.objects.filter(entry__in=batch).delete()


def _add_entries(memories: list[Memory]) -> list[IndexEntry]:
    due_at = timezone.now()
    if model_files.find_configured():
        due_at += _HEAD_START + _HEAD_START_PER_MEMORY * len(memories)
    entries = [
        IndexEntry(
            memory_id=memory.pk,
            **partition_of(memory)._asdict(),
            format=chunking.FORMAT,
            content_hash=chunking.fingerprint(memory),
            due_at=due_at,
        )
        for memory in memories
    ]
    inherited = _inherited_embeddings(zip(memories, entries, strict=True))
    IndexEntry.objects.bulk_create(entries)
    embedding.insert(inherited)
    return entries


def _inherited_embeddings(
    pairs: Iterable[tuple[Memory, IndexEntry]],
) -> list[tuple[Chunk, IndexEntry]]:
    """Give bootstrapped copies their originals' embeddings, instead of running the model."""
    copies = defaultdict(list)
    for memory, entry in pairs:
        if memory.original_id:
            copies[memory.original_id].append(entry)
    inherited = []
    for kept in Chunk.objects.filter(entry__in=copies).select_related("entry") if copies else ():
        for entry in copies[kept.entry_id]:
            if entry.content_hash == kept.entry.content_hash:
                entry.model, entry.complete = kept.entry.model, kept.entry.complete
                inherited.append((kept, entry))
    return inherited


def _put_in_partition(pairs: list[tuple[Memory, IndexEntry]]) -> None:
    """Make the vectors of restored or moved memories searchable where they now belong."""
    displaced = defaultdict(list)
    for memory, entry in pairs:
        if not entry.live or partition_of(memory) != (entry.project_id, entry.end_user):
            displaced[partition_of(memory), entry.model].append(entry.pk)
    for (partition, label), ids in displaced.items():
        IndexEntry.objects.filter(pk__in=ids).update(live=True, **partition._asdict())
        Chunk.objects.filter(entry__in=ids).update(space=partition.key(label))
