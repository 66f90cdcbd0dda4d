"""The hooks around each command and edit, which keep the record of a session's own work."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from thyma.client.records import FORMAT_VERSION, short_digest
from thyma.guard.paths import alternatives, resolve
from thyma.guard.proof.own_work import (
    MISSING,
    OwnWork,
    files_under,
    fingerprint,
    load_own_work,
    own_work_file,
    real_location,
)
from thyma.guard.shell.calls import Call
from thyma.guard.shell.parser import parse_script
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Moment
from thyma.locks import locked
from thyma.shared.guard.tools import READ_ONLY_PROGRAMS

_EDITING_TOOL = re.compile(r"(?i)write|edit|patch|create|replace")
_EDITORS = frozenset({"sed", "perl", "tee"})
_IN_PLACE = re.compile(r"-\w*i|--in-place")
_READERS = READ_ONLY_PROGRAMS - _EDITORS - {"mkdir", "touch"}
# After one of these, a file in a new place may be the only copy of someone else's work.
_MOVING = frozenset({"mv", "rename", "rsync", "mount"})
_MOVING_IN_GIT = frozenset({"mv", "stash"})
# In place of the fingerprint of a file that the command is not known to edit.
_SOMEONE_ELSES = "?"
# The kernel stamps files from a clock that lags by up to this much.
_CLOCK_LAG_NS = 10_000_000
_RETENTION_SECONDS = 7 * 86400
_MAX_COMMAND_LENGTH = 32_000
_MAX_WATCHED, _MAX_PENDING, _MAX_FOLDERS, _MAX_FILES, _MAX_PERIODS = 50, 10, 50, 300, 500
_MAX_RECHECKED = 2000
_MAX_VERSIONS = 10


def own_work_before(call: HookCall) -> OwnWork:
    """The record without this command, which a hook that is installed twice has already added."""
    own = load_own_work(call.session.key)
    own.pending.pop(_key(call), None)
    return own


def _key(call: HookCall) -> str:
    return short_digest(call.event.command, *call.event.files)


def track_own_work(call: HookCall) -> Answer:
    event = call.event
    with suppress(OSError):
        if event.moment is Moment.PROMPT and load_own_work(call.session.key).folders:
            with _updating(call) as own:
                _forget_shared_folders(own)
        elif event.command or (event.files and _EDITING_TOOL.search(event.tool)):
            key = _key(call)
            with _updating(call) as own:
                if event.moment is Moment.AFTER_TOOL:
                    _finish(call, own, key)
                else:
                    _start(call, own, key)
    return Answer()


@contextmanager
def _updating(call: HookCall) -> Iterator[OwnWork]:
    path = own_work_file(call.session.key)
    with locked(path.with_name("all"), timeout=0.5):
        if not path.exists():
            for old in path.parent.glob("*.json"):
                if time.time() - old.stat().st_mtime > _RETENTION_SECONDS:
                    old.unlink()
            path.touch(0o600)
        yield (own := load_own_work(call.session.key))
        own.pending = dict([*own.pending.items()][-_MAX_PENDING:])
        own.folders = dict([*own.folders.items()][-_MAX_FOLDERS:])
        own.files = dict([*own.files.items()][-_MAX_FILES:])
        del own.periods[:-_MAX_PERIODS]
        # Not synced to the disk, as that would slow every command. A torn record proves nothing.
        path.write_text(json.dumps({"version": FORMAT_VERSION, **vars(own)}), encoding="utf-8")


def _start(call: HookCall, own: OwnWork, key: str) -> None:
    own.pending.pop(key, None)
    calls = _calls(call, call.command_folder)
    if any(map(_moves_files, calls)):
        own.folders.clear()
        own.pending[key] = {"at": time.time_ns()}
        return
    before: dict[str, str] = {}
    for path, is_edited in _watched(call, call.command_folder, calls).items():
        if not os.path.lexists(path):
            missing = (each for each in (path, *path.parents) if not os.path.lexists(each))
            before |= dict.fromkeys(map(short_digest, missing), MISSING)
        elif is_edited:
            before[short_digest(path)] = (own.versions_of(path) or [fingerprint(path)])[-1]
        elif own.made_at(path) is None:
            before[short_digest(path)] = _SOMEONE_ELSES
    # Paths are stored as digests until they exist, since any word might be a password.
    started_at = time.time_ns() - _CLOCK_LAG_NS
    own.pending[key] = {"at": started_at, "folder": str(call.command_folder), "before": before}


def _finish(call: HookCall, own: OwnWork, key: str) -> None:
    if "before" not in (pending := own.pending.pop(key, {})):
        return
    started_at, folder = pending["at"], Path(pending["folder"])
    watched = _watched(call, folder, _calls(call, folder))
    paths = sorted({each for path in watched for each in (path, *path.parents)})
    before = {path: pending["before"].get(short_digest(path), _SOMEONE_ELSES) for path in paths}
    present = {path: was for path, was in before.items() if os.path.lexists(path)}
    gone = (path for path in watched if path not in present)
    is_any_gone = any(pending["before"].get(short_digest(path)) for path in gone)
    if is_any_gone and MISSING in present.values():
        # One file has gone and another has come, so the first may have been moved.
        own.folders.clear()
        return
    for path, was in present.items():
        if path.is_dir() and not path.is_symlink():
            if was == MISSING and own.made_at(path.parent) is None:
                own.folders[str(path)] = started_at
        elif was != _SOMEONE_ELSES and path.lstat().st_mtime_ns >= started_at:
            earlier = own.files.pop(str(path), [])
            first, *later = earlier if earlier[-1:] == [was] else [was]
            own.files[str(path)] = [first, *later[-_MAX_VERSIONS:], fingerprint(path)]
    if own.folders:
        own.periods.append([started_at, time.time_ns()])


def _calls(call: HookCall, folder: Path) -> list[Call]:
    command = call.event.command[:_MAX_COMMAND_LENGTH]
    return parse_script(command, str(folder)).calls if command else []


def _moves_files(call: Call) -> bool:
    if call.program != "git":
        return call.program in _MOVING
    only_looks = call.arguments[:2] in (["stash", "list"], ["stash", "show"])
    return not (only_looks or _MOVING_IN_GIT.isdisjoint(call.arguments))


def _watched(call: HookCall, folder: Path, calls: list[Call]) -> dict[Path, bool]:
    """The paths that the command or edit may create, and whether it may also edit each."""
    home = call.target.environment.get("HOME", "")
    named = [(resolve(str(folder), name), True) for name in call.event.files]
    named += (
        (resolve(each.folder, name), is_edited)
        for each in calls
        for word, is_edited in _written_by(each)
        for name in alternatives(word)
    )
    watched: dict[Path, bool] = {}
    for name, is_edited in named[:_MAX_WATCHED]:
        absolute = home + name[1:] if name.startswith("~/") else name
        if absolute.startswith("/") and absolute.isprintable():
            path = real_location(absolute)
            watched[path] = is_edited or watched.get(path, False)
    return watched


def _written_by(call: Call) -> Iterator[tuple[str, bool]]:
    yield from ((word, True) for word in call.output_files)
    if call.program not in _READERS:
        words = [word for word in call.arguments if not word.startswith("-") and len(word) < 300]
        is_in_place = call.program == "tee" or any(map(_IN_PLACE.match, call.arguments))
        yield from ((word, call.program in _EDITORS and is_in_place) for word in words)
        if "clone" in words[:2]:
            yield words[-1].rstrip("/").rpartition("/")[2].removesuffix(".git"), False


def _forget_shared_folders(own: OwnWork) -> None:
    """Drop each folder in which someone else has written, before the session rewrites that file."""
    seen = count()
    for folder in reversed([*own.folders]):
        try:
            is_own = all(
                next(seen) < _MAX_RECHECKED and MISSING in own.versions_of(file)
                for file in files_under(Path(folder))
            )
        except OSError:
            is_own = False
        if not is_own:
            del own.folders[folder]
