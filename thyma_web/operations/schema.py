"""Compares the database's migrations with this release's, and applies the missing ones."""

from dataclasses import dataclass

from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader

from projects.db_timeouts import NO_TIMEOUT, db_timeout
from projects.sql import rows
from thyma import __version__

_LOCK = "hashtextextended('migrations', 0)"
# An extension's own tables, such as PostGIS's, do not count.
_OTHER_TABLE = """
    SELECT relname FROM pg_class
    WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema)
        AND relkind IN ('r', 'p') AND relname <> 'django_migrations'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
    ORDER BY relname LIMIT 1
"""


@dataclass(frozen=True)
class SchemaState:
    is_empty: bool
    is_behind: bool
    # Migrations that were applied and that this release does not have.
    unknown: list[str]


def read_schema() -> SchemaState:
    loader = MigrationLoader(connection)
    known, applied = set(loader.disk_migrations), set(loader.applied_migrations)
    known |= {old for each in loader.disk_migrations.values() for old in each.replaces}
    return SchemaState(
        is_empty=not applied,
        is_behind=bool(loader.graph.nodes.keys() - applied),
        unknown=sorted(".".join(each) for each in applied - known),
    )


def usable_schema() -> SchemaState:
    schema = read_schema()
    if schema.unknown:
        raise CommandError(
            f"A newer Thyma than {__version__}, or another program, wrote this database (it has "
            f"{schema.unknown[-1]}). Nothing was changed. Upgrade Thyma, or recover a backup "
            "from before the upgrade."
        )
    return schema


def _refuse_other_tables() -> None:
    """DATABASE_URL is a common name, and the shell may have set it for another project."""
    if found := rows(_OTHER_TABLE, []):
        raise CommandError(
            f"The database that DATABASE_URL names has another program's tables, such as "
            f"{found[0][0]}. Nothing was changed. Name an empty database, or set it empty."
        )


def _create_extension() -> None:
    """Before any migration, since only a superuser may, and a role that cannot must be told."""
    try:
        rows("CREATE EXTENSION IF NOT EXISTS vector", [])
    except DatabaseError as error:
        raise CommandError(
            f"Thyma needs pgvector, and Postgres says: {str(error).splitlines()[0]}. Nothing was "
            "changed. Have a superuser run `CREATE EXTENSION vector` in this database."
        ) from None


def migrate() -> None:
    """Any number of processes may start at once: one migrates, and the others wait for it."""
    with db_timeout(NO_TIMEOUT), connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock({_LOCK})")
        try:
            schema = usable_schema()
            if schema.is_empty:
                _refuse_other_tables()
                _create_extension()
            if schema.is_behind:
                call_command("migrate", verbosity=0, skip_checks=True)
        finally:
            cursor.execute(f"SELECT pg_advisory_unlock({_LOCK})")
