"""The lists of memories behind a report's figures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from django.db.models import Count, F, QuerySet

from memories.models import Memory, Serving

# Each memory's primary key and its `times`, in order.
Rows: TypeAlias = "Sequence[tuple[int, int]] | QuerySet[Memory, tuple[int, int]]"


@dataclass(frozen=True)
class Listed:
    memory: Memory
    # How often it was served or rated, where the list counts that.
    times: int
    # The agents that it crossed to, the most often first.
    readers: list[str]


@dataclass(frozen=True)
class MemoryList:
    # What the caller may read.
    among: QuerySet[Memory]
    rows: Rows
    # Where to find its readers, if the list names them.
    servings: QuerySet[Serving] | None = None

    @cached_property
    def count(self) -> int:
        return self.count_up_to(None)

    def count_up_to(self, limit: int | None) -> int:
        if isinstance(self.rows, QuerySet):
            return self.rows.order_by()[:limit].count()
        return len(self.rows[:limit])

    def load(self, start: int, stop: int) -> list[Listed]:
        times = dict(self.rows[start:stop])
        memories = self.among.in_bulk(times)
        readers: dict[int, Counter[str]] = defaultdict(Counter)
        if self.servings is not None and memories:
            groups = self.servings.filter(memory__in=memories).values_list("memory", F("reader"))
            for key, reader, count in groups.annotate(times=Count("*")).order_by("reader"):
                readers[key][reader] = count
        return [
            Listed(memories[key], times[key], [name for name, _ in readers[key].most_common()])
            for key in times
            if key in memories
        ]
