"""Backing up a whole server, and recovering it."""

import os
from pathlib import Path

import click

from thyma.cli.base import command, emit
from thyma.daemon import control as daemon
from thyma.shared.errors import ThymaError, Unreachable
from thyma.shared.text.limits import describe_size
from thyma.stack import backup_file, backups, banner, launch, lifecycle, recovery, status


def _database_url() -> str:
    """The URL of this home's database. Without a local stack, as in a container, DATABASE_URL."""
    last = launch.load_saved()
    if last is None:
        if url := backups.database_url() or launch.requested(host=None, port=None).database_url:
            return url
        raise Unreachable(
            "This machine runs no Thyma server. Back up on the one that does, or set "
            "DATABASE_URL. `thyma export --all` copies one project from anywhere."
        )
    os.environ.update({k: v for k, v in last.environment.items() if k.startswith("PG")})
    if not (last.database_url or status.is_running() or lifecycle.restart_if_stopped()):
        raise Unreachable("Thyma is not running. Start it with `thyma up`, then back it up.")
    return backups.database_url()


@command
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: Path, force: bool) -> None:
    """Save every project, person and token of this machine's server, while it runs.

    \b
    Examples:
      thyma backup thyma-backup.zip
    """
    if str(file) == "-":
        raise click.UsageError("Name a file: a backup cannot go to standard output.")
    if file.exists() and not (force and file.is_file()):
        raise ThymaError(f"{file} exists. Name another, or pass --force.", code="already_exists")
    if not file.parent.is_dir():
        raise ThymaError(f"There is no folder {file.parent}.", code="invalid")
    backup_file.write(file, _database_url())
    size = file.stat().st_size
    emit(
        {"file": str(file), "bytes": size},
        f"Wrote {file} ({describe_size(size)}). It holds every memory, unencrypted.",
    )


@command
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Stop the stack, and move its current data aside.")
@click.option("--check", is_flag=True, help="Only check that FILE is intact.")
def recover(file: Path, replace: bool, check: bool) -> None:
    """Put a backup into a new home, where its tokens and pointers work again.

    With DATABASE_URL, it goes into that database, which must be empty.

    \b
    Examples:
      thyma recover thyma-backup.zip --check
      THYMA_HOME=~/thyma-recovered thyma recover thyma-backup.zip
    """
    created_at = backup_file.verify(file)["created_at"]
    report = {
        "file": str(file),
        "created_at": created_at,
        "recovered": not check,
        "moved_aside": None,
    }
    if check:
        return emit(report, f"{file} is whole. It was taken at {created_at}.")
    old_data = None
    if url := launch.requested(host=None, port=None).database_url:
        recovery.recover_external(file, url)
    else:
        old_data = recovery.recover_embedded(file, replace=replace)
        daemon.stop()
    moved = f"The data that was here is in {old_data}\n" if old_data else ""
    return emit(
        report | {"moved_aside": old_data and str(old_data)},
        f"Recovered the backup of {created_at}.\n{moved}"
        f"To start: {banner.command_line('up --detach')}",
    )
