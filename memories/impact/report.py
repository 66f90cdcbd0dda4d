"""The figures of a period. Each is worked out when it is first used."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from memories.impact import outcomes
from memories.impact.briefings import Briefings, briefings_in
from memories.impact.period import Period, readable
from memories.impact.usage import Use, never_used, uses_in
from memories.models import Memory
from memories.upkeep import review, stale
from thyma.shared.text.feedback import Verdict


@dataclass(frozen=True)
class Listed:
    memory: Memory
    # How often it was served or rated, where the list counts that.
    times: int
    # The agents that were served it, the most often first.
    readers: list[str]


@dataclass(frozen=True)
class MemoryList:
    """The memories behind a figure."""

    period: Period
    keys: Sequence[int] | QuerySet[Memory, int]
    times: Counter[int]
    uses: Sequence[Use] = ()

    @cached_property
    def count(self) -> int:
        return self.keys.count() if isinstance(self.keys, QuerySet) else len(self.keys)

    def load(self, start: int, stop: int) -> list[Listed]:
        keys = list(self.keys[start:stop]) if self.count else []
        memories = readable(self.period.actor, keys).select_related("agent", "project").in_bulk()
        readers: dict[int, Counter[str]] = {key: Counter() for key in memories}
        for use in self.uses:
            if use.memory_id in readers:
                readers[use.memory_id][use.reader] += use.times
        return [
            Listed(memories[key], self.times[key], [name for name, _ in readers[key].most_common()])
            for key in keys
            if key in memories
        ]


@dataclass(frozen=True)
class Totals:
    briefings: int
    empty_briefings: int
    tokens: int
    served: int
    crossed: int
    warnings: int
    denials: int
    changed_commands: int

    @property
    def tokens_per_briefing(self) -> int:
        return round(self.tokens / self.briefings) if self.briefings else 0


@dataclass(frozen=True)
class WarningRow:
    name: str
    memory: Memory | None
    warnings: int
    denials: int
    changed_commands: int


class Report:
    def __init__(self, period: Period) -> None:
        self.period = period

    @cached_property
    def briefings(self) -> list[Briefings]:
        return briefings_in(self.period)

    @cached_property
    def uses(self) -> list[Use]:
        return uses_in(self.period)

    @cached_property
    def warnings(self) -> list[outcomes.Warnings]:
        return outcomes.warnings_in(self.period)

    @cached_property
    def failures(self) -> outcomes.SolvedFailures:
        return outcomes.failures_solved_in(self.period)

    @cached_property
    def feedback(self) -> dict[Verdict, Counter[int]]:
        return outcomes.feedback_in(self.period)

    @cached_property
    def files(self) -> list[outcomes.TidiedFile]:
        return outcomes.tidied_files(self.period)

    @property
    def tokens_saved(self) -> int:
        """At one start of the agent whose files save the most."""
        saved: Counter[str] = Counter()
        for file in self.files:
            saved.update(dict.fromkeys(filter(self.period.covers, file.agents), file.tokens_saved))
        return max(saved.values(), default=0)

    @cached_property
    def totals(self) -> Totals:
        return _totals(self.briefings, self.uses, self.warnings)

    @cached_property
    def by_agent(self) -> dict[str, Totals]:
        """The agents that were briefed or warned, the costliest first."""
        groups: dict[str, tuple[list[Briefings], list[Use], list[outcomes.Warnings]]] = {}
        for briefings in self.briefings:
            groups.setdefault(briefings.agent, ([], [], []))[0].append(briefings)
        for use in self.uses:
            groups.setdefault(use.reader, ([], [], []))[1].append(use)
        for warnings in self.warnings:
            if warnings.agent:
                groups.setdefault(warnings.agent, ([], [], []))[2].append(warnings)
        totals = {name: _totals(*group) for name, group in groups.items()}
        return dict(sorted(totals.items(), key=lambda each: (-each[1].tokens, each[0])))

    @cached_property
    def by_warning(self) -> list[WarningRow]:
        """The most frequent first."""
        groups: dict[tuple[str, int | None], list[outcomes.Warnings]] = {}
        for each in self.warnings:
            groups.setdefault((each.name, each.memory_id), []).append(each)
        memories = readable(self.period.actor, [key for _, key in groups if key]).in_bulk()
        rows = [
            WarningRow(name, memories.get(key), *_count_warnings(group))
            for (name, key), group in groups.items()
        ]
        return sorted(rows, key=lambda row: (-row.warnings - row.denials, row.name))

    def memories(self, name: str) -> MemoryList:
        return MEMORY_LISTS[name](self)

    def of_uses(self, uses: Iterable[Use]) -> MemoryList:
        times: Counter[int] = Counter()
        for use in (uses := list(uses)):
            times[use.memory_id] += use.times
        return self.of_counts(times, uses)

    def of_counts(self, times: Counter[int], uses: Sequence[Use] = ()) -> MemoryList:
        keys = sorted(times, key=lambda key: (-times[key], key))
        return MemoryList(self.period, keys, times, uses)

    def of_memories(self, memories: QuerySet[Memory]) -> MemoryList:
        return MemoryList(self.period, memories.values_list("pk", flat=True), Counter())

    def of_keys(self, keys: Sequence[int]) -> MemoryList:
        return MemoryList(self.period, keys, Counter())


MEMORY_LISTS: dict[str, Callable[[Report], MemoryList]] = {
    "most_used": lambda r: r.of_uses(r.uses),
    "crossed": lambda r: r.of_uses(use for use in r.uses if use.has_crossed),
    "crossed_people": lambda r: r.of_uses(use for use in r.uses if use.from_other_person),
    "never_used": lambda r: r.of_memories(never_used(r.period)),
    "disputed": lambda r: r.of_memories(review.disputed(r.period.actor, r.period.agent)),
    "stale": lambda r: r.of_memories(stale.to_review(r.period.actor, r.period.agent)),
    "not_recurred": lambda r: r.of_keys(r.failures.not_recurred),
    "recurred": lambda r: r.of_keys(r.failures.recurred),
    "helped": lambda r: r.of_counts(r.feedback[Verdict.HELPED]),
    "irrelevant": lambda r: r.of_counts(r.feedback[Verdict.IRRELEVANT]),
    "wrong": lambda r: r.of_counts(r.feedback[Verdict.WRONG]),
}


def _totals(
    briefings: Sequence[Briefings], uses: Sequence[Use], warnings: Sequence[outcomes.Warnings]
) -> Totals:
    return Totals(
        sum(each.count for each in briefings),
        sum(each.empty for each in briefings),
        sum(each.tokens for each in briefings),
        sum(use.times for use in uses),
        len({use.memory_id for use in uses if use.has_crossed}),
        *_count_warnings(warnings),
    )


def _count_warnings(warnings: Sequence[outcomes.Warnings]) -> tuple[int, int, int]:
    return (
        sum(each.times for each in warnings if not each.denied),
        sum(each.times for each in warnings if each.denied),
        sum(each.times for each in warnings if each.changed_command),
    )
