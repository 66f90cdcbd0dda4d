"""Querysets that are compiled once, for the lookups that every request makes.

The ORM takes several times longer to build such a query than Postgres takes to run it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models import Expression, F, Lookup, QuerySet, Value
from django.db.models.query import get_related_populators  # type: ignore[attr-defined]

from projects.sql import array, rows

M = TypeVar("M", bound=models.Model)


class Param(Expression):
    """In a filter, a value that is given when the query runs."""

    output_field = models.Field()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class AnyOf(Lookup[Any]):
    """Like `__in`, but with one parameter, so that a list of any length gives the same SQL."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, column_params = self.process_lhs(compiler, connection)
        values, params = self.process_rhs(compiler, connection)
        return f"{column} = ANY({values})", [*column_params, *params]


def among(field: str, keys: Iterable[int]) -> AnyOf:
    """`field__in=keys` for thousands of keys, which the ORM would convert and quote one by one."""
    return AnyOf(F(field), Value(array(keys)))


class PreparedQuery(Generic[M]):
    """Runs a queryset that holds `Param`s, and builds its instances as `ModelIterable` does."""

    def __init__(self, queryset: QuerySet[M]) -> None:
        self._model = queryset.model
        # A copy, since compiling changes the query.
        self._compiler: Any = queryset.all().query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = self._compiler.as_sql()
        selected = self._compiler.select
        self._converters = self._compiler.get_converters([column for column, *_ in selected])
        self._related = get_related_populators(
            self._compiler.klass_info, selected, DEFAULT_DB_ALIAS
        )
        self._names = [
            selected[at][0].target.attname for at in self._compiler.klass_info["select_fields"]
        ]

    def all(self, **values: object) -> list[M]:
        params = [values[each.name] if isinstance(each, Param) else each for each in self._params]
        found = self._compiler.apply_converters(rows(self._sql, params), self._converters)
        return [self._instance(row) for row in found]

    def first(self, **values: object) -> M | None:
        return next(iter(self.all(**values)), None)

    def _instance(self, row: Sequence[Any]) -> M:
        instance = self._model.from_db(DEFAULT_DB_ALIAS, self._names, row[: len(self._names)])
        for related in self._related:
            related.populate(row, instance)
        return instance


def prepared(build: Callable[..., QuerySet[M]]) -> Callable[..., PreparedQuery[M]]:
    """Decorates a function that builds a queryset. It is compiled once for given arguments."""
    return lru_cache(maxsize=1000)(lambda *arguments: PreparedQuery(build(*arguments)))
