"""Looking under the API, for promises about what is stored."""

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F

from memories.models import Memory


def tables_containing(text):
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(
                f'SELECT 1 FROM "{table}" t WHERE t::text ILIKE %s LIMIT 1', [f"%{text}%"]
            )
            if cursor.fetchone():
                found.append(table)
    return found


def row_counts():
    names = connection.introspection.table_names()
    with connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(f'(SELECT count(*) FROM "{name}")' for name in names))
        return dict(zip(names, cursor.fetchone(), strict=True))


def delete_all_rows():
    # Not `flush`, whose TRUNCATE can deadlock with a request that an earlier test left running.
    tables = connection.introspection.django_table_names(only_existing=True)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # No foreign key checks
        for table in set(tables) - {"django_content_type", "auth_permission"}:
            cursor.execute(f'DELETE FROM "{table}"')


def make_older(memory, **age):
    moments = ("created_at", "updated_at", "reinforced_at")
    earlier = {name: F(name) - timedelta(**age) for name in moments}
    Memory.objects.filter(public_id=memory["id"]).update(**earlier)
