"""Deleting many rows by each foreign key's `on_delete`, in a few statements.

`QuerySet.delete` removes a row after those that refer to it, so it fails if another is added in
between, as a briefing's log is. It also builds an object for every row, which doubles its time.
"""

from collections.abc import Collection
from typing import Any

from django.db import connection, models, transaction
from django.db.models.deletion import get_candidate_relations_to_delete

from projects.sql import array


@transaction.atomic
def delete_cascading(model: type[models.Model], keys: Collection[int]) -> None:
    """A row goes before those that refer to it, so that its lock keeps out new ones."""
    to_delete: list[tuple[Any, str]] = [(model._meta.pk, array(keys))]
    to_clear: list[tuple[Any, str]] = []
    queues = {models.CASCADE: to_delete, models.SET_NULL: to_clear}
    with connection.cursor() as cursor:
        while to_delete:
            field, values = to_delete.pop(0)
            meta = field.model._meta
            relations: list[Any] = list(get_candidate_relations_to_delete(meta))
            key = f'"{meta.pk.column}"' if relations else "0"
            cursor.execute(
                f'WITH deleted AS (DELETE FROM "{meta.db_table}" WHERE "{field.column}" = ANY(%s)'
                f" RETURNING {key} AS key) SELECT array_agg(key)::text FROM deleted",
                [values],
            )
            (deleted,) = cursor.fetchone()
            for relation in relations:
                if deleted and relation.on_delete is not models.DO_NOTHING:
                    queues[relation.on_delete].append((relation.field, deleted))
        # Last, since most of these rows are gone by now.
        for field, values in to_clear:
            cursor.execute(
                f'UPDATE "{field.model._meta.db_table}" SET "{field.column}" = NULL'
                f' WHERE "{field.column}" = ANY(%s)',
                [values],
            )
