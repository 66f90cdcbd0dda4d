"""This home's stack, as `thyma up` and `thyma status` describe it."""

from dataclasses import asdict
from typing import Any

from thyma.shared.home import home_dir
from thyma.stack import launch, paths, state
from thyma.stack.status import is_running, is_supervised


def describe() -> dict[str, Any]:
    last = launch.load_saved() or launch.Launch()
    current = state.read() if is_supervised() else None
    database, redis = (last.settings.get(name) for name in ("DATABASE_URL", "REDIS_URL"))
    return {
        "home": str(home_dir()),
        "data": launch.without_credentials(database) if database else str(paths.data_dir()),
        "redis": launch.without_credentials(redis) if redis else "embedded",
        "logs": str(paths.logs_dir()),
        "host": last.host,
        "processes": _processes(current) if current else [],
    }


def _processes(current: state.State) -> list[dict[str, Any]]:
    supervisor = state.Process("supervisor", current.supervisor, 0, running=True, restarts=0)
    return [
        {name: value for name, value in asdict(process).items() if name != "group"}
        for process in (supervisor, *current.processes)
    ]


def why_unreachable() -> str | None:
    """Why the server cannot answer, judging by local state.

    A request would only hang, because the supervisor keeps the port open.
    """
    if is_supervised() and not is_running():
        return "Thyma is starting or stopping. Try again in a moment."
    for process in current.processes if is_running() and (current := state.read()) else []:
        if process.name in {"web", "postgres"} and not process.running:
            return f"Thyma's {process.name} process is down. See {paths.log_file(process.name)}"
    return None
