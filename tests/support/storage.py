"""Looking under the API, for promises about what is stored."""

from datetime import timedelta

from django.db import connection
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


def make_older(memory, **age):
    moments = ("created_at", "updated_at", "reinforced_at")
    earlier = {name: F(name) - timedelta(**age) for name in moments}
    Memory.objects.filter(public_id=memory["id"]).update(**earlier)
