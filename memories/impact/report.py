"""The figures of a period. Each is worked out when it is first used."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain

from memories.impact import outcomes
from memories.impact.briefings import Briefings, briefings_in
from memories.impact.lists import Listed, MemoryList
from memories.impact.period import Period, readable
from memories.impact.usage import Uses, never_used, reworded_since_served, uses_in
from memories.models import Memory
from memories.upkeep import review, stale
from thyma.shared.text.feedback import Verdict

_SERVED_LISTS = ("most_used", "crossed", "crossed_people")
MEMORY_LISTS = (
    *(*_SERVED_LISTS, "never_used", "disputed", "stale"),
    *("not_recurred", "recurred", "helped", "irrelevant", "wrong"),
)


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


@dataclass(frozen=True)
class WarningRow:
    name: str
    memory: Memory | None
    warnings: int
    denials: int
    changed_commands: int


class Report:
    def __init__(self, period: Period, limit: int) -> None:
        """`limit` is how many memories of each list can be loaded."""
        self.period = period
        self._limit = limit
        self._readable = readable(period.actor)
        self._lists: dict[str, MemoryList] = {}

    @cached_property
    def briefings(self) -> list[Briefings]:
        return briefings_in(self.period)

    @cached_property
    def uses(self) -> Uses:
        return uses_in(self.period, self._limit)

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
            saved.update(dict.fromkeys(file.agents, file.tokens_saved))
        agent = self.period.agent
        return saved[agent.name] if agent else max(saved.values(), default=0)

    @cached_property
    def totals(self) -> Totals:
        served = sum(self.uses.served_to.values())
        return _totals(self.briefings, served, self.uses.crossed.count, self.warnings)

    def by_day(self, figures: Callable[[Briefings], Mapping[str, int]]) -> dict[date, Counter[str]]:
        """These figures of the briefings, added up for every day of the period."""
        days: dict[date, Counter[str]] = {day: Counter() for day in self.period.days}
        for each in self.briefings:
            days[each.day].update(figures(each))
        return days

    @cached_property
    def by_agent(self) -> dict[str, Totals]:
        """The agents that were briefed or warned, the costliest first."""
        served, crossed = Counter(self.uses.served_to), Counter(self.uses.crossed_to)
        briefings, warnings = defaultdict(list), defaultdict(list)
        for briefed in self.briefings:
            briefings[briefed.agent].append(briefed)
        for warned in self.warnings:
            warnings[warned.agent].append(warned)
        totals = {
            name: _totals(briefings[name], served[name], crossed[name], warnings[name])
            for name in filter(None, {*briefings, *served, *warnings})
        }
        return dict(sorted(totals.items(), key=lambda each: (-each[1].tokens, each[0])))

    @cached_property
    def by_warning(self) -> list[WarningRow]:
        """The most frequent first."""
        groups: dict[tuple[str, int | None], list[outcomes.Warnings]] = {}
        for each in self.warnings:
            groups.setdefault((each.name, each.memory_id), []).append(each)
        memories = self._readable.in_bulk([key for _, key in groups if key])
        rows = [
            WarningRow(name, memories.get(key), *_count_warnings(group))
            for (name, key), group in groups.items()
        ]
        return sorted(rows, key=lambda row: (-row.warnings - row.denials, row.name))

    def memories(self, name: str) -> MemoryList:
        """`name` is one of MEMORY_LISTS."""
        if name not in self._lists:
            self._lists[name] = self._list_of(name)
        return self._lists[name]

    def load(self, names: Iterable[str], start: int = 0) -> dict[str, list[Listed]]:
        """These lists, from `start` to the limit. One query loads the memories of them all."""
        keys = {name: list(self.memories(name).keys[start : self._limit]) for name in names}
        found = self._readable.in_bulk(set(chain(*keys.values())))
        served = [
            found[key] for name in _SERVED_LISTS for key in keys.get(name, []) if key in found
        ]
        reworded = reworded_since_served(self.period, served)
        return {
            name: [
                self.memories(name).row(
                    found[key], has_changed=name in _SERVED_LISTS and key in reworded
                )
                for key in own
                if key in found
            ]
            for name, own in keys.items()
        }

    def _list_of(self, name: str) -> MemoryList:
        actor, agent = self.period.actor, self.period.agent
        match name:
            case "most_used":
                return self.uses.most_used
            case "crossed":
                return self.uses.crossed
            case "crossed_people":
                return self.uses.crossed_people
            case "never_used":
                return MemoryList(never_used(self.period).values_list("pk", flat=True))
            case "disputed":
                return MemoryList(review.disputed(actor, agent).values_list("pk", flat=True))
            case "stale":
                return MemoryList(stale.to_review(actor, agent).values_list("pk", flat=True))
            case "not_recurred":
                return MemoryList(self.failures.not_recurred)
            case "recurred":
                return MemoryList(self.failures.recurred)
            case _:
                return MemoryList.most_often_first(self.feedback[Verdict(name)])


def _totals(
    briefings: Sequence[Briefings], served: int, crossed: int, warnings: Sequence[outcomes.Warnings]
) -> Totals:
    return Totals(
        sum(each.count for each in briefings),
        sum(each.empty for each in briefings),
        sum(each.tokens for each in briefings),
        served,
        crossed,
        *_count_warnings(warnings),
    )


def _count_warnings(warnings: Sequence[outcomes.Warnings]) -> tuple[int, int, int]:
    return (
        sum(each.times for each in warnings if not each.denied),
        sum(each.times for each in warnings if each.denied),
        sum(each.times for each in warnings if each.changed_command),
    )
