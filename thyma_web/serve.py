"""One of the server's processes, for a container or a service manager.

python -m thyma_web.serve web|worker|beat|migrate
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import Error

from thyma.shared.processes import BEAT, WEB, WORKER
from thyma_web.operations import schema


def _prepare(role: str) -> None:
    django.setup()
    needed = {"DATABASE_URL": settings.HAS_DATABASE, "THYMA_SECRET_KEY": settings.HAS_SECRET_KEY}
    if role in ("worker", "beat"):
        needed["REDIS_URL"] = bool(settings.REDIS_URL)
    if missing := [name for name, is_set in needed.items() if not is_set]:
        raise ImproperlyConfigured(f"Set {' and '.join(missing)}.")
    if role in ("web", "migrate"):
        schema.migrate()
    else:
        schema.usable_schema()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m thyma_web.serve")
    parser.add_argument("role", choices=["web", "worker", "beat", "migrate"])
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8470)
    given = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "thyma_web.settings")
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")
    try:
        _prepare(given.role)
    except (ImproperlyConfigured, CommandError) as error:
        sys.exit(str(error))
    except Error as error:
        sys.exit(f"Cannot use the database that DATABASE_URL names: {str(error).splitlines()[0]}")
    if given.role == "web":
        _exec_module(*WEB, f"--host={given.host}", f"--port={given.port}")
    elif given.role == "worker":
        _exec_module(*WORKER)
    elif given.role == "beat":
        # What is due is kept in Postgres, so this file may be lost.
        _exec_module(
            *BEAT, f"--schedule={Path(tempfile.mkdtemp(prefix='thyma-'), 'beat-schedule')}"
        )


def _exec_module(*module_and_arguments: str) -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", *module_and_arguments])


if __name__ == "__main__":
    main()
