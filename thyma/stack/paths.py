"""The stack's files in the home."""

from pathlib import Path

from thyma.shared.home import home_dir


def data_dir() -> Path:
    return home_dir() / "postgres"


def backups_dir() -> Path:
    return home_dir() / "backups"


def logs_dir() -> Path:
    return home_dir() / "logs"


def log_file(name: str) -> Path:
    return logs_dir() / f"{name}.log"


def stack_dir() -> Path:
    return home_dir() / "stack"


def written_settings_file() -> Path:
    """A copy of what the last start wrote to server.json, for detecting a user's edits."""
    return stack_dir() / "written-settings.json"


def launch_file() -> Path:
    return stack_dir() / "launch.json"


def state_file() -> Path:
    return stack_dir() / "state.json"


def autostart_marker() -> Path:
    """Exists from a successful `up` until `down`. Deleting a file works even on a full disk."""
    return stack_dir() / "autostart"


def processes_lock() -> Path:
    """Held by the supervisor and by everything it started: free only when all are gone."""
    return stack_dir() / "processes.lock"


def supervisor_lock() -> Path:
    """Held by the supervisor alone, also while it starts and stops."""
    return stack_dir() / "supervisor.lock"


def running_lock() -> Path:
    """Held between startup and shutdown, while the saved URL is sure to be this stack's."""
    return stack_dir() / "running.lock"
