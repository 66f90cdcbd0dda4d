"""The memories that one search may return, as SQL that the index's queries can use."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db.models import QuerySet

from agents.models import Agent
from memories.access import Audience, audience_of
from memories.experience.models import CORRECTION
from memories.models import Memory
from projects.access import Actor
from projects.sql import array, rows

# How many of the project's top rows are checked for visibility before falling back to a full join.
POOL = 1000
MAX_PINS = 100
_BEST_FIRST = "GROUP BY memory_id ORDER BY min(distance), memory_id DESC"


class Subquery(NamedTuple):
    """SQL that selects primary keys."""

    sql: str
    params: Sequence[Any]

    @classmethod
    def of(cls, queryset: QuerySet[Any]) -> "Subquery":
        try:
            return cls(*queryset.values("pk").query.sql_with_params())
        except EmptyResultSet:
            return cls("SELECT 0 WHERE false", [])


def _load(keys: Subquery) -> dict[int, Memory]:
    # Two statements, so that the one that is slow to plan is prepared.
    return Memory.objects.select_related("agent", "session").in_bulk([pk for (pk,) in rows(*keys)])


class Scope:
    """Holds only SQL, so it can be cached across requests."""

    def __init__(self, project_id: int, among: QuerySet[Memory]) -> None:
        self.project_id = project_id
        self._among = among
        self.sql, self.params = Subquery.of(among if among.query.is_sliced else among.order_by())

    @property
    def among(self) -> QuerySet[Memory]:
        return self._among.all()

    @cached_property
    def _latest_pins(self) -> Subquery:
        return Subquery.of(self._among.filter(pinned=True).order_by("-updated_at")[:MAX_PINS])

    def visible_of(self, memory_ids: Sequence[int], count: int) -> Subquery:
        """The first of these that are visible, in order."""
        ranked = f"""
            SELECT memory_id FROM unnest(%s::bigint[]) WITH ORDINALITY ranked (memory_id, place)
            WHERE EXISTS (
                SELECT FROM ({self.sql}) visible (id) WHERE visible.id = ranked.memory_id OFFSET 0
            )
            ORDER BY place LIMIT {count:d}
        """
        return Subquery(ranked, [array(memory_ids), *self.params])

    def first_visible(self, memory_ids: Sequence[int], count: int) -> list[int]:
        return [pk for (pk,) in rows(*self.visible_of(memory_ids, count))]

    def load(self, memory_ids: Sequence[int], limit: int) -> dict[int, Memory]:
        return _load(self.visible_of(memory_ids, limit)) if memory_ids else {}

    def load_for_context(self, wanted: Sequence[int], found: Sequence[int]) -> dict[int, Memory]:
        """Load `wanted`, the latest pins, and any pin or user's correction among `found`."""
        visible, pins = self.visible_of(found, POOL), self._latest_pins
        sql = f"""
            (SELECT memory_id FROM ({visible.sql}) found
            WHERE memory_id = ANY(%s::bigint[]) OR (
                SELECT pinned OR source = '{CORRECTION}' FROM memories_memory WHERE id = memory_id
            ))
            UNION ALL ({pins.sql})
        """
        return _load(Subquery(sql, [*visible.params, array(wanted), *pins.params]))

    def best_of_pool(self, sql: str, params: Sequence[Any], count: int) -> list[int]:
        """The visible memories among the best rows of a query for `memory_id, distance`."""
        # OFFSET 0 keeps the planner from a join that would read every visible memory.
        pooled = f"""
            SELECT memory_id FROM (
                SELECT memory_id FROM ({sql} ORDER BY distance LIMIT {POOL}) pool
                {_BEST_FIRST} OFFSET 0
            ) ranked
            WHERE EXISTS (
                SELECT FROM ({self.sql}) visible (id) WHERE visible.id = ranked.memory_id OFFSET 0
            )
            LIMIT {count:d}
        """
        return [memory_id for (memory_id,) in rows(pooled, [*params, *self.params])]

    def best_of_all(self, sql: str, params: Sequence[Any], count: int) -> list[int]:
        """Slower than `best_of_pool`, but correct even if few of the best rows are visible."""
        joined = f"""
            SELECT memory_id FROM ({sql}) every WHERE memory_id IN ({self.sql})
            {_BEST_FIRST} LIMIT %s
        """
        return [memory_id for (memory_id,) in rows(joined, [*params, *self.params, count])]


def scope_served_to(actor: Actor, agent: Agent | None) -> Scope:
    """`access.served_to`, with its SQL built once for each reader."""
    return _scope_of(audience_of(actor, agent))


@lru_cache(maxsize=1000)
def _scope_of(audience: Audience) -> Scope:
    return Scope(audience.project_id, audience.served())
