"""How the database's tables stand against this release, and bringing them up to it."""

from dataclasses import dataclass

from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from projects.deadlines import NO_DEADLINE, deadline
from thyma import __version__

_LOCK = "hashtextextended('migrations', 0)"


@dataclass(frozen=True)
class Schema:
    is_empty: bool
    is_behind: bool
    # Migrations that were applied and that this release does not have.
    unknown: list[str]


def read_schema() -> Schema:
    loader = MigrationLoader(connection)
    known, applied = set(loader.disk_migrations), set(loader.applied_migrations)
    known |= {old for each in loader.disk_migrations.values() for old in each.replaces}
    return Schema(
        is_empty=not applied,
        is_behind=bool(loader.graph.nodes.keys() - applied),
        unknown=sorted(".".join(each) for each in applied - known),
    )


def usable_schema() -> Schema:
    schema = read_schema()
    if schema.unknown:
        raise CommandError(
            f"A newer Thyma than {__version__}, or another program, wrote this database (it has "
            f"{schema.unknown[-1]}). Nothing was changed. Upgrade Thyma, or recover a backup "
            "from before the upgrade."
        )
    return schema


def migrate() -> None:
    """Any number of processes may start at once: one migrates, and the others wait for it."""
    with deadline(NO_DEADLINE), connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock({_LOCK})")
        try:
            if usable_schema().is_behind:
                call_command("migrate", verbosity=0, skip_checks=True)
        finally:
            cursor.execute(f"SELECT pg_advisory_unlock({_LOCK})")
