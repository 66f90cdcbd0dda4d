"""Querysets that are compiled once, for the lookups that every request makes.

The ORM takes several times longer to build such a query than Postgres takes to run it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connection, models
from django.db.models import Expression, Lookup, QuerySet

from projects.sql import rows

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


class PreparedQuery(Generic[M]):
    """Runs a queryset that holds `Param`s. It supports `select_related`, one level deep."""

    def __init__(self, queryset: QuerySet[M]) -> None:
        self._queryset = queryset
        self._model = queryset.model
        related = queryset.query.select_related
        self._related: dict[str, Any] = {
            name: self._model._meta.get_field(name).related_model
            for name in (related if isinstance(related, dict) else ())
        }

    @cached_property
    def _compiled(self) -> tuple[str, Sequence[Any]]:
        columns = [field.attname for field in self._model._meta.concrete_fields]
        for name, model in self._related.items():
            columns += [f"{name}__{field.attname}" for field in model._meta.concrete_fields]
        # As expressions, since `values_list` would merge "user_id" with "user__id".
        return self._queryset.values_list(*map(models.F, columns)).query.sql_with_params()

    def all(self, **values: object) -> list[M]:
        sql, params = self._compiled
        given = [values[each.name] if isinstance(each, Param) else each for each in params]
        return [self._instance(row) for row in rows(sql, given)]

    def first(self, **values: object) -> M | None:
        return next(iter(self.all(**values)), None)

    def _instance(self, row: Sequence[Any]) -> M:
        columns = iter(row)
        instance: M = _from_columns(self._model, columns)
        for name, model in self._related.items():
            related = _from_columns(model, columns)
            setattr(instance, name, None if related.pk is None else related)
        return instance


def _from_columns(model: Any, columns: Any) -> Any:
    values = [
        field.from_db_value(value, None, connection) if hasattr(field, "from_db_value") else value
        for field, value in zip(model._meta.concrete_fields, columns, strict=False)
    ]
    return model.from_db(connection.alias, None, values)
