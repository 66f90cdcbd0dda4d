"""Hybrid search: BM25 keyword scores plus embedding similarity. See docs/search.md."""

from memories.search.health import SearchStatus, is_keyword_only, status
from memories.search.hybrid import search
from memories.search.indexing import index, index_new, unindex
from memories.search.literal import containing_all
from memories.search.partitions import Partition, partition_of
from memories.search.ranking import Hit
from memories.search.scope import MAX_PINS, Scope, scope_across, scope_served_to

__all__ = [
    "MAX_PINS",
    "Hit",
    "Partition",
    "Scope",
    "SearchStatus",
    "containing_all",
    "index",
    "index_new",
    "is_keyword_only",
    "partition_of",
    "scope_across",
    "scope_served_to",
    "search",
    "status",
    "unindex",
]
