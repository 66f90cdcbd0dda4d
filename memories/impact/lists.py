"""The lists of memories behind a report's figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from django.db.models import QuerySet

from memories.impact.usage import Use
from memories.models import Memory


@dataclass(frozen=True)
class Listed:
    memory: Memory
    # How often it was served or rated, where the list counts that.
    times: int
    # The agents that it crossed to, the most often first.
    readers: list[str]


@dataclass(frozen=True)
class MemoryList:
    keys: Sequence[int] | QuerySet[Memory, int]
    times: Mapping[int, int] = field(default_factory=dict)
    crossings: Sequence[Use] = ()

    @classmethod
    def most_often_first(cls, times: Mapping[int, int], crossings: Sequence[Use] = ()) -> Self:
        # The sort is stable, so the older of two equals comes first.
        return cls(sorted(sorted(times), key=times.__getitem__, reverse=True), times, crossings)

    @classmethod
    def of_uses(cls, uses: Sequence[Use], *, with_readers: bool) -> Self:
        times: dict[int, int] = defaultdict(int)
        for key, _, count in uses:
            times[key] += count
        return cls.most_often_first(times, uses if with_readers else ())

    @cached_property
    def count(self) -> int:
        return self.count_up_to(None)

    def count_up_to(self, limit: int | None) -> int:
        if isinstance(self.keys, QuerySet):
            return self.keys.order_by()[:limit].count()
        return len(self.keys[:limit])

    def rows(self, memories: Sequence[Memory]) -> list[Listed]:
        readers: dict[int, list[str]] = {memory.pk: [] for memory in memories}
        shown = [use for use in self.crossings if use[0] in readers]
        for key, reader, _ in sorted(shown, key=lambda use: (-use[2], use[1])):
            readers[key].append(reader)
        return [Listed(each, self.times.get(each.pk, 0), readers[each.pk]) for each in memories]
