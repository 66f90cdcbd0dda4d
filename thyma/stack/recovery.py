"""Restoring a backup, into a new embedded cluster or an empty external database."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.shared.home import home_dir
from thyma.stack import backup_file, launch, lifecycle, paths, programs, sockets
from thyma.stack.child import Child
from thyma.stack.postgres import Postgres
from thyma.stack.supervisor_lock import acquire_processes_lock


def recover_embedded(backup: Path, *, replace: bool) -> Path | None:
    """Restore into a new cluster. Returns where any existing data was moved."""
    if paths.data_dir().exists() and not replace:
        raise ThymaError(
            f"{home_dir()} already holds data. Set THYMA_HOME to a new folder, or pass --replace "
            "to stop the stack and move its data aside.",
            code="data_exists",
        )
    lifecycle.stop()
    home_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    paths.stack_dir().mkdir(mode=0o700, exist_ok=True)
    if (lock := acquire_processes_lock()) is None:
        raise ThymaError("The stack was started meanwhile. Run `thyma down`, and try again.")
    draft, old_data = home_dir() / "postgres-recovering", None
    try:
        shutil.rmtree(draft, ignore_errors=True)
        _build_cluster(draft, backup, lock)
        if paths.data_dir().exists():
            old_data = home_dir() / f"postgres-replaced-{time.strftime('%Y-%m-%d-%H%M%S')}"
            paths.data_dir().rename(old_data)
        draft.rename(paths.data_dir())
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        os.close(lock)
    return old_data


def _build_cluster(data: Path, backup: Path, lock: int) -> None:
    with ExitStack() as cleanup:
        postgres = Postgres(
            programs=programs.ensure_installed(),
            data=data,
            sockets=cleanup.enter_context(sockets.private_folder()),
            log=paths.log_file("postgres"),
        )
        cleanup.callback(postgres.close)
        postgres.wait_until_ready(cleanup.enter_context(Child(postgres.prepare(lock), lock)))
        _restore(backup, postgres.url)


def recover_external(backup: Path, url: str) -> None:
    import psycopg  # Slow to import.

    try:
        with psycopg.connect(url, connect_timeout=5) as database:
            tables = database.execute("SELECT FROM pg_tables WHERE schemaname = current_schema")
            if tables.rowcount:
                raise ThymaError(
                    f"{launch.without_credentials(url)} already has tables. Name an empty "
                    "database in DATABASE_URL, or set it empty for Thyma's own Postgres.",
                    code="data_exists",
                )
    except psycopg.Error:
        raise ThymaError(
            "Cannot connect to the database that DATABASE_URL names.", code="external_unusable"
        ) from None
    _restore(backup, url)


def _restore(backup: Path, url: str) -> None:
    import psycopg

    backup_file.restore(backup, url)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("ANALYZE")  # A dump holds no statistics, and searches need them.
