"""The lists of memories behind a report's figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from django.db.models import QuerySet

from memories.models import Memory


@dataclass(frozen=True)
class Listed:
    memory: Memory
    # How often it was served or rated, where the list counts that.
    times: int
    # The agents that it crossed to, the most often first.
    readers: list[str]
    # Whether an earlier text of it was served in the period.
    has_changed: bool


@dataclass(frozen=True)
class MemoryList:
    keys: Sequence[int] | QuerySet[Memory, int]
    times: Mapping[int, int] = field(default_factory=dict)
    readers: Mapping[int, list[str]] = field(default_factory=dict)
    # Set if `keys` are only the first of them.
    full_count: int | None = None

    @classmethod
    def most_often_first(cls, times: Mapping[int, int]) -> Self:
        return cls(sorted(times, key=lambda key: (-times[key], key)), times)

    @cached_property
    def count(self) -> int:
        return self.count_up_to(None) if self.full_count is None else self.full_count

    def count_up_to(self, limit: int | None) -> int:
        if isinstance(self.keys, QuerySet):
            return self.keys.order_by()[:limit].count()
        return len(self.keys[:limit])

    def row(self, memory: Memory, *, has_changed: bool) -> Listed:
        key = memory.pk
        return Listed(memory, self.times.get(key, 0), self.readers.get(key, []), has_changed)
