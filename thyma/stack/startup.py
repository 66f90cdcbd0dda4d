"""The order in which the stack starts."""

import os
import secrets
import socket
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from thyma.shared.home import home_dir, server_settings_file
from thyma.stack import address, disk, json_files, logs, paths, programs, server, sockets
from thyma.stack.launch import Launch, edited_settings
from thyma.stack.postgres import Postgres
from thyma.stack.process_group import ProcessGroup
from thyma.stack.redis import Redis

# Postgres writes its WAL in 16 MB files, and stops when it cannot add one.
BYTES_TO_RUN = 40 * disk.MEGABYTE


def start(
    launch: Launch, listener: socket.socket, lock: int, cleanup: ExitStack, *, is_restart: bool
) -> ProcessGroup:
    """Return once the server answers. A restart skips what would need the network."""
    disk.require_space(home_dir(), BYTES_TO_RUN)
    socket_folder = cleanup.enter_context(sockets.private_folder())
    children = cleanup.enter_context(ProcessGroup(lock))
    settings = address.host_settings(launch.host, listener) | {"THYMA_SECRET_KEY": _secret_key()}
    settings |= launch.settings

    external = {"DATABASE_URL", "REDIS_URL"} & settings.keys()
    for name in () if is_restart else sorted(external):
        server.Server(settings, lock).check_external(name)
    if "REDIS_URL" not in external:
        settings["REDIS_URL"] = _start_redis(children, socket_folder)
    if "DATABASE_URL" not in external:
        settings["DATABASE_URL"] = _start_postgres(children, socket_folder, lock)

    _start_server(
        server.Server(settings, lock),
        children,
        listener,
        is_restart=is_restart,
        is_embedded=not launch.database_url,
    )
    # Save only now, so that a failed start does not change the next one. A user's edits take effect
    # at the next `thyma up`, so an automatic restart must keep them.
    edits = edited_settings() if is_restart else {}
    # Delete the copy first, so that a crash here cannot make our values look like edits.
    paths.written_settings_file().unlink(missing_ok=True)
    replace(launch, port=listener.getsockname()[1]).save()
    _save_settings(settings | edits)
    json_files.write(paths.written_settings_file(), settings)
    paths.autostart_marker().touch()
    return children


def _start_redis(children: ProcessGroup, socket_folder: Path) -> str:
    redis = Redis(
        programs=programs.ensure_installed(), sockets=socket_folder, log=paths.log_file("redis")
    )
    redis.wait_until_ready(children.start(redis.command))
    return redis.url


def _start_postgres(children: ProcessGroup, socket_folder: Path, lock: int) -> str:
    postgres = Postgres(
        programs=programs.ensure_installed(),
        data=paths.data_dir(),
        sockets=socket_folder,
        log=paths.log_file("postgres"),
    )
    logs.report("Starting Postgres...")
    postgres.wait_until_ready(children.start(postgres.prepare(lock)))
    return postgres.url


def _start_server(
    django: server.Server,
    children: ProcessGroup,
    listener: socket.socket,
    *,
    is_restart: bool,
    is_embedded: bool,
) -> None:
    url = address.local_url(listener)
    logs.report("Preparing the database...")
    if is_restart:
        django.prepare(url, back_up_first=is_embedded)
    else:
        with django.start_fetching_model() as fetching:
            django.prepare(url, back_up_first=is_embedded)
            if not fetching.succeeds():
                logs.report("Search uses only keywords until the model can be downloaded.")
    logs.report("Starting the server...")
    web = children.start(django.web(listener))
    web.wait_until(lambda: server.is_serving(url), server.START_SECONDS)
    # Started last, so that they do not slow the web server's start.
    children.start(django.worker())
    children.start(django.beat())


def _secret_key() -> str:
    """The secret key, which is generated and saved on first use."""
    name = "THYMA_SECRET_KEY"
    saved = _saved_settings()
    key = os.environ.get(name) or saved.get(name) or secrets.token_urlsafe(50)
    _save_settings({name: key})
    return key


def _save_settings(settings: dict[str, str]) -> None:
    json_files.write(server_settings_file(), _saved_settings() | settings)


def _saved_settings() -> dict[str, str]:
    saved = json_files.read(server_settings_file()) or {}
    for name, value in saved.items():
        if not isinstance(value, str):
            raise json_files.damaged(
                server_settings_file(), f"the value of {name} must be in quotes"
            )
    return saved
