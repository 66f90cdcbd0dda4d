"""A throwaway Postgres and Redis, started the way `thyma up` starts them."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from thyma.stack import programs
from thyma.stack.child import Child
from thyma.stack.postgres import Postgres
from thyma.stack.redis import Redis


@dataclass(frozen=True)
class Services:
    database_url: str
    redis_url: str


@contextmanager
def self_removing_folder() -> Iterator[tuple[Path, int]]:
    """A folder, and a descriptor whose last holder's end removes it, even after `kill -9`."""
    # Not under TMPDIR, which may be too long for a socket's path.
    folder = tempfile.mkdtemp(prefix="thyma-test-", dir="/tmp")
    janitor = ["/bin/sh", "-c", 'read _; rm -rf "$0"', folder]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True) as process:
        yield Path(folder), process.stdin.fileno()


@contextmanager
def running_services() -> Iterator[Services]:
    installed = programs.ensure_installed()
    with self_removing_folder() as (folder, held), ExitStack() as stack:
        redis = Redis(programs=installed, sockets=folder, log=folder / "redis.log")
        postgres = Postgres(
            programs=installed,
            data=folder / "postgres",
            sockets=folder,
            log=folder / "postgres.log",
            durable=False,
        )
        stack.callback(postgres.close)
        redis.wait_until_ready(stack.enter_context(Child(redis.command, held)))
        postgres.wait_until_ready(stack.enter_context(Child(postgres.prepare(held), held)))
        yield Services(database_url=postgres.url, redis_url=redis.url)
