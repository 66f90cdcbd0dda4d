"""A backup: a ZIP file that holds a manifest and a dump in Postgres's custom format."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from thyma import __version__
from thyma.shared.errors import ThymaError
from thyma.shared.home import atomic_write
from thyma.shared.text.releases import is_newer
from thyma.stack import programs

FORMAT_VERSION = 1
_MANIFEST, _DUMP = "manifest.json", "database.dump"
_CHUNK = 1024 * 1024
_NO_ROLES = ("--no-owner", "--no-acl")
# pg_restore starts with this setting, which Postgres 16 and older refuse.
_TOO_NEW = b"SET transaction_timeout = 0;\n"


@contextmanager
def _postgres_tool(
    name: str, url: str | None, *options: str, stdin: IO[bytes] | int = subprocess.PIPE
) -> Iterator[subprocess.Popen[bytes]]:
    from psycopg.conninfo import conninfo_to_dict, make_conninfo  # Slow to import.

    # Every user of the machine can read a process's arguments.
    address = {key: str(value) for key, value in conninfo_to_dict(url or "").items()}
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [str(programs.ensure_installed() / name), *options]
    if url:
        command += ["--no-password", f"--dbname={make_conninfo(**address)}"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
            env=os.environ | password | {"LC_ALL": "C"},
        ) as process:
            yield process
        if process.returncode:
            errors.seek(0)
            # Later lines quote the rows that it failed on.
            cause = errors.readline(500).decode(errors="replace").strip()
            raise ThymaError(cause or f"{name} was stopped.", code="backup_failed")


def write(path: Path, database_url: str) -> None:
    """Write a consistent snapshot of a running database. The file appears only when complete."""
    digest = hashlib.sha256()
    options = (*_NO_ROLES, "--format=custom", "--compress=1")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        with (
            _postgres_tool("pg_dump", database_url, *options) as dump,
            archive.open(_DUMP, "w", force_zip64=True) as member,
        ):
            assert dump.stdout
            while chunk := dump.stdout.read(_CHUNK):
                digest.update(chunk)
                member.write(chunk)
        manifest = {
            "thyma_backup": FORMAT_VERSION,
            "thyma_version": __version__,
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "sha256": digest.hexdigest(),
        }
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))


def verify(path: Path) -> dict[str, Any]:
    """Check the backup's checksum and version, and return its manifest."""
    with path.open("rb") as file:
        try:
            return _verified(file, path)
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
            *(KeyError, ValueError, TypeError, RuntimeError),
        ):
            raise ThymaError(
                f"{path} is damaged, or is not from `thyma backup`. Nothing was changed. "
                "For an export, use `thyma import`.",
                code="backup_damaged",
            ) from None


def _verified(file: IO[bytes], path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        manifest = dict(json.loads(archive.open(_MANIFEST).read(_CHUNK)))
        release = str(manifest["thyma_version"])
        if manifest["thyma_backup"] > FORMAT_VERSION or is_newer(release, __version__):
            raise ThymaError(
                f"{path} is from Thyma {release}, and this is {__version__}. Upgrade Thyma first.",
                code="newer_data",
            )
        digest = hashlib.sha256()
        with archive.open(_DUMP) as dump:
            while chunk := dump.read(_CHUNK):
                digest.update(chunk)
        if digest.hexdigest() != manifest["sha256"]:
            raise ValueError("wrong checksum")
    return manifest


def restore(path: Path, database_url: str) -> None:
    """Restore a backup in one transaction, so that a failure restores nothing."""
    to_script = (*_NO_ROLES, "--single-transaction", "--no-comments", "--file=-")
    from_script = ("--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}")
    with tempfile.TemporaryFile() as dump:
        with zipfile.ZipFile(path) as archive, archive.open(_DUMP) as member:
            shutil.copyfileobj(member, dump, _CHUNK)
        dump.seek(0)
        with (
            _postgres_tool("pg_restore", None, *to_script, stdin=dump) as script,
            _postgres_tool("psql", database_url, *from_script) as psql,
            suppress(BrokenPipeError),  # psql's own error is more useful.
        ):
            assert script.stdout
            assert psql.stdin
            with open(psql.stdin.fileno(), "wb", closefd=False) as pipe:
                pipe.write(_portable_preamble(script.stdout))
                shutil.copyfileobj(script.stdout, pipe, _CHUNK)


def _portable_preamble(script: IO[bytes]) -> bytes:
    """Return the script's preamble without `_TOO_NEW`.

    It reads only up to the first CREATE, so that no stored text is changed.
    """
    lines = []
    for line in script:
        if line != _TOO_NEW:
            lines.append(line)
        if line.startswith(b"CREATE "):
            break
    return b"".join(lines)
