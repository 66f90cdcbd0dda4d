"""Loading what a verdict needs: the folder, its vocabulary and the project's guard data."""

import time
from collections.abc import Mapping
from pathlib import Path

from thyma.client.connection import Connection, Target
from thyma.client.project_file import RELATIVE_PATH as PROJECT_FILE
from thyma.client.project_file import repository_root
from thyma.guard.cache import guard_cache_for
from thyma.guard.mentions import Mentions
from thyma.guard.shell.parser import Script
from thyma.guard.verdict import GuardEnvironment
from thyma.guard.vocabulary import RELATIVE_PATH, Vocabulary, VocabularyFolder
from thyma.offline.delivery import deliver_first
from thyma.offline.guard_feed import sync_experience
from thyma.shared.text.redaction import redact

_MAX_PROGRAMS = 20
_FOLDERS: dict[Path, VocabularyFolder] = {}


def vocabulary_root(folder: Path, target: Target | None) -> Path:
    """The nearest folder with a vocabulary, else the project file's folder, else the worktree."""
    top = target.worktree if target else repository_root(folder) or folder
    if target and not folder.is_relative_to(top):
        folder = target.folder
    for candidate in (folder, *folder.parents):
        if (candidate / RELATIVE_PATH).is_dir():
            return candidate
        if candidate == top:
            break
    source = target.named_project[1] if target and target.named_project else ""
    return Path(source).parents[1] if source.endswith(str(PROJECT_FILE)) else top


def vocabulary_at(root: Path) -> Vocabulary:
    return (_FOLDERS.get(root) or _FOLDERS.setdefault(root, VocabularyFolder(root))).current()


def guard_environment_at(
    folder: Path, environment: Mapping[str, str], target: Target | None
) -> GuardEnvironment:
    """Without a target, only the built-in rules and the vocabulary apply."""
    return GuardEnvironment(
        root=target.worktree if target else repository_root(folder) or folder,
        folder=folder,
        home=environment.get("HOME", "").rstrip("/"),
        vocabulary=vocabulary_at(vocabulary_root(folder, target)),
        cache=guard_cache_for(target) if target else None,
    )


def prepare_guard(target: Target) -> None:
    """Rebuild the guard's indexes. The daemon calls this after each sync."""
    cache = guard_cache_for(target)
    cache.is_synced_by_daemon, cache.synced_at = True, time.monotonic()
    cache.prepare()
    if vocabulary := _FOLDERS.get(vocabulary_root(target.folder, target)):
        vocabulary.rescan()


def sync_guard_cache(api: Connection, script: Script | None = None) -> Mentions | None:
    """Sync without the daemon, and fetch the memories that mention the script's programs.

    Only the programs' names are sent to the server, never their arguments.
    """
    guard_cache_for(api.target).synced_at = time.monotonic()
    deliver_first(api)
    sync_experience(api)
    named = dict.fromkeys(call.program for call in (script.calls if script else []))
    programs = [
        each
        for each in named
        if 0 < len(each) < 100 and each.isprintable() and not redact(each).kinds
    ]
    if not programs:
        return None
    path = api.project_path("experience", "mentions")
    return Mentions(
        reversed(api.post_idempotent(path, {"programs": programs[:_MAX_PROGRAMS]})["memories"])
    )
