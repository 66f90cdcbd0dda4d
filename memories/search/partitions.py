"""The index is kept apart by partition, so that a search reads nothing of those it leaves out."""

import hashlib
from typing import NamedTuple

from memories.models import Memory


class Partition(NamedTuple):
    """A project's own memories, or those of one of its end users."""

    project_id: int
    end_user: str = ""

    def key(self, name: str) -> int:
        """A 64-bit hash of the partition and a term or a model's label.

        A GIN index never drops a key, so a term stored as text would outlive its purge.
        """
        prefix = f"{self.project_id}:{self.end_user}" if self.end_user else self.project_id
        digest = hashlib.blake2b(f"{prefix} {name}".encode(), digest_size=8).digest()
        return int.from_bytes(digest, "big", signed=True)


def partition_of(memory: Memory) -> Partition:
    return Partition(memory.project_id, memory.end_user)
