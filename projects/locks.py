from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from projects.db_timeouts import LONG_WORK_SECONDS

# The second setting frees the lock if the process that holds it freezes.
_LOCK = """
    SELECT set_config('statement_timeout', %(long)s, true),
        set_config('idle_in_transaction_session_timeout', %(long)s, true),
        pg_advisory_xact_lock(hashtextextended(%(name)s, 0))
"""


def lock_until_commit(name: str) -> None:
    """Take a Postgres advisory lock until the transaction ends.

    This also raises the transaction's statement timeout to `LONG_WORK_SECONDS`.
    """
    with connection.cursor() as cursor:
        cursor.execute(_LOCK, {"name": name, "long": f"{LONG_WORK_SECONDS}s"})


@contextmanager
def lock_if_free(name: str) -> Iterator[bool]:
    """Try to take an advisory lock; yields whether it did. It is released if the process dies."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
        (acquired,) = cursor.fetchone()
        try:
            yield acquired
        finally:
            if acquired:
                cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])
