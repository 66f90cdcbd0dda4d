"""The memories that one search may return, as SQL that the index's queries can use."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db.models import F, QuerySet

from agents.models import Agent
from memories.access import Audience, audience_across_scopes, audience_of
from memories.experience.models import CORRECTION
from memories.models import Memory
from memories.search.partitions import Partition
from projects.access import Actor
from projects.prepared import AnyOf, Param, prepared
from projects.sql import array, rows

MAX_PINS = 100
MAX_FOUND = 1000
_TABLE = f'"{Memory._meta.db_table}"'

# Read together with the keys, so that marking conflicts costs a briefing no statement.
_WITH_CONFLICTS = """
    SELECT id, ARRAY(
        SELECT second_hash FROM memories_finding
        WHERE first_id = wanted.id AND problem = 'conflict' AND kept_at IS NULL
        AND first_hash = (SELECT content_hash FROM memories_memory WHERE id = wanted.id)
    ) FROM ({keys}) wanted (id)
"""


class Subquery(NamedTuple):
    """SQL that selects primary keys."""

    sql: str
    params: Sequence[Any]

    @classmethod
    def of(cls, queryset: QuerySet[Any]) -> "Subquery":
        try:
            return cls(*queryset.values("pk").query.sql_with_params())
        except EmptyResultSet:
            return cls.empty()

    @classmethod
    def empty(cls) -> "Subquery":
        return cls("SELECT 0 WHERE false", [])


@prepared
def _memories_by_id() -> QuerySet[Memory]:
    return Memory.objects.select_related("agent", "session").filter(AnyOf(F("pk"), Param("ids")))


def _load(keys: Subquery) -> dict[int, Memory]:
    conflicting = dict(rows(_WITH_CONFLICTS.format(keys=keys.sql), keys.params))
    memories = _memories_by_id().all(ids=array(conflicting)) if conflicting else []
    for memory in memories:
        memory.conflicting_hashes = conflicting[memory.pk]
    return {memory.pk: memory for memory in memories}


class Scope:
    """The partitions to search, and which of their memories may be returned.

    It holds only SQL, so it can be cached across requests.
    """

    def __init__(self, partitions: Sequence[Partition], among: QuerySet[Memory]) -> None:
        self.partitions = partitions
        self._among = among
        unsliced = Memory.objects.filter(pk__in=among) if among.query.is_sliced else among
        self._sql, self.params = Subquery.of(unsliced.order_by())

    @property
    def among(self) -> QuerySet[Memory]:
        return self._among.all()

    def narrowed_to(self, among: QuerySet[Memory]) -> "Scope":
        return Scope(self.partitions, among)

    @cached_property
    def _latest_pins(self) -> Subquery:
        return Subquery.of(self._among.filter(pinned=True).order_by("-updated_at")[:MAX_PINS])

    def is_visible(self, column: str) -> str:
        """A condition on a column of memory IDs, which takes `params`."""
        # The rule is applied to that one row. Given the choice, the planner would read the whole
        # project for each ID whenever the project is too new to be in its statistics.
        row = f"(SELECT * FROM {_TABLE} WHERE id = {column} OFFSET 0) {_TABLE}"
        visible = self._sql.replace(f"FROM {_TABLE}", f"FROM {row}", 1)
        return f"EXISTS (SELECT FROM ({visible}) visible (id) WHERE id = {column} OFFSET 0)"

    def first_visible(self, ranked: Subquery, count: int) -> list[int]:
        """Visibility is checked after sorting, and only until there are enough."""
        sql = f"""
            SELECT memory_id FROM ({ranked.sql} OFFSET 0) ranked (memory_id)
            WHERE {self.is_visible("ranked.memory_id")} LIMIT {count:d}
        """
        return [pk for (pk,) in rows(sql, [*ranked.params, *self.params])]

    def visible_of(self, memory_ids: Sequence[int], count: int) -> Subquery:
        """The first of these that are visible, in order."""
        ranked = f"""
            SELECT memory_id FROM unnest(%s::bigint[]) WITH ORDINALITY ranked (memory_id, place)
            WHERE {self.is_visible("ranked.memory_id")} ORDER BY place LIMIT {count:d}
        """
        return Subquery(ranked, [array(memory_ids), *self.params])

    def load(self, memory_ids: Sequence[int], limit: int) -> dict[int, Memory]:
        return _load(self.visible_of(memory_ids, limit)) if memory_ids else {}

    def load_for_context(
        self, wanted: Sequence[int], found: Sequence[int], also: Subquery
    ) -> dict[int, Memory]:
        """Load `wanted`, the latest pins, and any pin, correction or `also` among `found`."""
        visible, pins = self.visible_of(found, MAX_FOUND), self._latest_pins
        sql = f"""
            (SELECT memory_id FROM ({visible.sql}) found
            WHERE memory_id = ANY(%s::bigint[]) OR memory_id IN ({also.sql}) OR (
                SELECT pinned OR source = '{CORRECTION}' FROM memories_memory WHERE id = memory_id
            ))
            UNION ALL ({pins.sql})
        """
        return _load(Subquery(sql, [*visible.params, array(wanted), *also.params, *pins.params]))


def scope_served_to(actor: Actor, agent: Agent | None) -> Scope:
    """`access.served_to`, with its SQL built once for each reader."""
    return _scope_of(audience_of(actor, agent))


def scope_across(actor: Actor, agent: Agent | None, *, episodes: bool = False) -> Scope:
    """`scope_served_to`, with the personal and included memories; see `audience_across_scopes`."""
    return _scope_of(audience_across_scopes(actor, agent, episodes=episodes))


@lru_cache(maxsize=1000)
def _scope_of(audience: Audience) -> Scope:
    return Scope(partitions_of(audience), audience.served())


def partitions_of(audience: Audience) -> list[Partition]:
    here = [Partition(audience.project_id, user) for user in {"", audience.end_user}]
    return here + [Partition(other) for other in audience.other_project_ids]
