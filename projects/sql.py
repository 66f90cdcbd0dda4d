"""Running handwritten SQL, for the searches and upserts that the ORM cannot express."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import psycopg
from django.db import connection

# Bulk statements are not prepared: their text does not recur, and Postgres binds at most 65,535
# parameters.
_MAX_BOUND_PARAMS = 60


def rows(sql: str, params: Sequence[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        if len(params) <= _MAX_BOUND_PARAMS:
            # Django's cursor interpolates the values into the SQL. This one binds them on the
            # server, so psycopg can prepare recurring statements. Planning a search costs more than
            # running it.
            cursor.cursor = cast(Any, psycopg.Cursor(connection.connection))
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.rownumber is not None else []


def array(numbers: Iterable[float]) -> str:
    """A Postgres array literal; the driver takes far longer to adapt a list."""
    return "{" + ",".join(map(str, numbers)) + "}"
