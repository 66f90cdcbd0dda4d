"""Postgres statement and lock timeouts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from django.conf import settings
from django.db import connection

STATEMENT_SECONDS = 60
# For jobs, and for a write that holds its lock: an undo may touch a whole store.
LONG_WORK_SECONDS = 600
NO_TIMEOUT = 0

_SET = "SELECT set_config('statement_timeout', %s, false), set_config('lock_timeout', %s, false)"

# Without an iterative scan, an HNSW index returns too few rows under a filter. pgvector 0.7
# has none and discards these names, so there the exact scan answers more often.
_SEARCH_SETTINGS = """
    SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 100;
    SET hnsw.max_scan_tuples = 5000
"""


def _defaults() -> list[str]:
    # A wait for a lock counts towards its statement's time.
    return [f"{settings.WAIT_SECONDS + STATEMENT_SECONDS}s", f"{settings.WAIT_SECONDS}s"]


class ConnectionWithTimeouts(psycopg.Connection[Any]):
    """Applies the settings after connecting, since PgBouncer rejects them as options."""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        opened = super().connect(*args, **kwargs)
        opened.execute(_SET, _defaults())
        opened.execute(_SEARCH_SETTINGS)
        opened.commit()
        return opened


@contextmanager
def db_timeout(seconds: int) -> Iterator[None]:
    """Override the statement and lock timeouts inside the block."""
    with connection.cursor() as cursor:
        cursor.execute(_SET, [f"{seconds}s", f"{seconds}s"])
        try:
            yield
        finally:
            cursor.execute(_SET, _defaults())
