"""The embedded Postgres: one cluster, reachable only through a socket in a private folder."""

import locale
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

from thyma.shared.errors import ThymaError
from thyma.stack import disk, logs
from thyma.stack.account import is_world_traversable, postgres_account
from thyma.stack.child import Child, Command
from thyma.stack.programs import POSTGRES_MAJOR

NAME = "thyma"  # The name of the database and of its superuser.
URL_PREFIX = f"postgres://{NAME}@/{NAME}?host="
BYTES_FOR_A_NEW_CLUSTER = 100 * disk.MEGABYTE
RECOVERY_SECONDS = 600

SETTINGS = {
    "listen_addresses": "",
    "port": "5432",  # Only names the socket.
    "timezone": "UTC",
    "log_timezone": "UTC",
    # Compiling a query takes longer than any of ours runs.
    "jit": "off",
    # Small, because the operating system's file cache does the rest and can release its memory.
    "shared_buffers": "64MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    "random_page_cost": "1.1",
    # A parallel index build needs more /dev/shm than a container has.
    "max_parallel_maintenance_workers": "0",
    # Four fewer idle processes.
    "io_method": "sync",
    "max_logical_replication_workers": "0",
    # Errors quote statements and values, and so memories' text. In this setting, "log" is a higher
    # level than "error", so errors are not logged.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
if sys.platform == "darwin":
    # The default there leaves a commit in the drive's cache, where a power cut loses it.
    SETTINGS["wal_sync_method"] = "fsync_writethrough"
THROWAWAY_SETTINGS = {
    "fsync": "off",
    "full_page_writes": "off",
    "synchronous_commit": "off",
    "max_connections": "200",
}


class Postgres:
    def __init__(
        self, *, programs: Path, data: Path, sockets: Path, log: Path, durable: bool = True
    ) -> None:
        self._programs = programs
        self._data = data
        self._sockets = sockets / "pg"
        self._log = log
        self._durable = durable
        self._account = postgres_account()
        self._open_folders: list[int] = []

    @property
    def url(self) -> str:
        return f"{URL_PREFIX}{self._sockets}&port={SETTINGS['port']}"

    def prepare(self, held: int) -> Command:
        """Make the cluster ready to start. No earlier process of this stack may be alive."""
        if not self._data.exists():
            self._create(held)
        self._check_version()
        self._remove_stale_pid_file()
        self._data.chmod(0o700)  # Postgres requires this mode, and copying often loses it.
        shutil.rmtree(self._sockets, ignore_errors=True)
        self._sockets.mkdir(mode=0o700)
        settings = SETTINGS | ({} if self._durable else THROWAWAY_SETTINGS)
        settings["unix_socket_directories"] = self._grant_access(self._sockets)
        options = [f"--{name}={value}" for name, value in settings.items()]
        return self._command("postgres", "-D", self._grant_access(self._data), *options)

    def wait_until_ready(self, child: Child) -> None:
        def is_ready() -> bool:
            lines = logs.lines_since(0, self._data / "postmaster.pid")
            return lines[:1] == [str(child.pid)] and lines[-1] == "ready"

        child.wait_until(is_ready, RECOVERY_SECONDS)

    def close(self) -> None:
        while self._open_folders:
            os.close(self._open_folders.pop())

    def _create(self, held: int) -> None:
        disk.require_space(self._data.parent, BYTES_FOR_A_NEW_CLUSTER)
        # Built in a temporary folder, so that an interrupted first start leaves no partial cluster.
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        path = self._grant_access(draft)
        options = [
            *("--username", NAME, "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8"),
            # Thyma's own queries use the builtin provider. Extensions and Postgres's text search go
            # by the ctype, which cannot be changed later, and under C see only ASCII letters.
            *("--locale=C", f"--lc-ctype={_unicode_locale()}"),
            *("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
            *([] if self._durable else ["--no-sync"]),
        ]
        Child(self._command("initdb", "-D", path, *options), held).finish()
        single_user = self._command(
            "postgres", "--single", "-D", path, "--exit_on_error=on", "postgres"
        )
        Child(single_user, held, stdin=f"CREATE DATABASE {NAME}\n".encode()).finish()
        draft.rename(self._data)

    def _check_version(self) -> None:
        found = logs.lines_since(0, self._data / "PG_VERSION")
        if not found:
            raise ThymaError(
                f"{self._data} is not a Postgres data folder: PG_VERSION cannot be read. "
                "Restore it from a backup, or move it away to start with an empty store.",
                code="data_damaged",
            )
        if found != [POSTGRES_MAJOR]:
            raise ThymaError(
                f"The data in {self._data} is from Postgres {found[0]}, and this Thyma runs "
                f"Postgres {POSTGRES_MAJOR}. Nothing was changed. Use the Thyma that wrote it, "
                f"or serve it with a Postgres {found[0]} of your own and set DATABASE_URL.",
                code="postgres_version",
            )

    def _remove_stale_pid_file(self) -> None:
        """After a reboot, the PID may belong to another process, and Postgres would not start."""
        pid_file = self._data / "postmaster.pid"
        for pid in logs.lines_since(0, pid_file)[:1]:
            with suppress(OSError):
                process = Path("/proc", pid)
                is_postgres = (process / "comm").read_bytes() == b"postgres\n"
                if is_postgres and (process / "cwd").samefile(self._data):
                    raise ThymaError(
                        f"A Postgres that Thyma did not start (process {pid}) is using "
                        f"{self._data}. Stop it, then run `thyma up`.",
                        code="data_in_use",
                    )
        # Without /proc, Postgres still detects a running server by its shared memory.
        pid_file.unlink(missing_ok=True)

    def _grant_access(self, folder: Path) -> str:
        """Make the Postgres account own a folder, and return a path by which it can reach it."""
        if not self._account:
            return str(folder)
        self._account.chown(folder)
        if is_world_traversable(folder.parent):
            return str(folder)
        if not Path("/proc/self/fd").is_dir():
            raise ThymaError("On this system, run `thyma up` as an ordinary user, not as root.")
        # The account cannot traverse root's private folders, but it can use an open descriptor. So
        # the data stays in the home, and no folder's mode is loosened.
        self._open_folders.append(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        return f"/proc/self/fd/{self._open_folders[-1]}"

    def _command(self, program: str, *arguments: str) -> Command:
        return Command(
            name=program,
            arguments=[str(self._programs / program), *arguments],
            log=self._log,
            account=self._account,
            descriptors=tuple(self._open_folders),
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave.
        )


def _unicode_locale() -> str:
    current = locale.setlocale(locale.LC_CTYPE)
    try:
        for name in ("C.UTF-8", "en_US.UTF-8"):
            with suppress(locale.Error):
                locale.setlocale(locale.LC_CTYPE, name)
                return name
    finally:
        locale.setlocale(locale.LC_CTYPE, current)
    raise ThymaError("Postgres needs the locale C.UTF-8 or en_US.UTF-8. Install one of them.")
