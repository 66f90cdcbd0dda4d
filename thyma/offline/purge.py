"""Purging a memory or an end user on the server, and then from all that this machine keeps."""

import io
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from thyma.client.connection import Connection
from thyma.client.http import Refused
from thyma.client.records import read_record, write_record
from thyma.client.tool_session import load_session, session_files
from thyma.daemon import control
from thyma.locks import locked
from thyma.offline import spool
from thyma.offline.copy import LocalCopy, id_of
from thyma.offline.guard_feed import failures_in
from thyma.shared.guard.corrections import Correction
from thyma.shared.home import home_dir
from thyma.shared.json_type import Json

_LOCK_SECONDS = 3
# A shorter text could appear inside another by coincidence.
_MIN_SUBSTRING_LENGTH = 12


def purge(api: Connection, path: str) -> Json:
    """POST the purge to `path`, erase the local copies, and return the server's reply."""
    # Fetch the texts first. After the purge, nothing could identify the local data that holds them.
    ids_to_purge = api.post(path, {"dry_run": True})["ids"]
    user_id = api.get(api.project_path("memories", ids_to_purge[0]))["user_id"]
    texts: set[str] = set()
    for memory_id in ids_to_purge:
        with suppress(Refused):  # A move took it to a project that this one cannot read.
            texts.update(_revision_texts(api, memory_id))
    reply = dict(api.post(path))
    memory_ids = set(reply["ids"])
    failure_keys = {key for copy in LocalCopy.every() for key in _erase_from(copy, memory_ids)}
    names = memory_ids | failure_keys
    # The same words from another end user are another memory.
    queued = [entry for entry in spool.entries() if entry.body.get("user_id") == user_id]
    spool.drop([entry.id for entry in queued if _is_about(entry, names, texts)])
    _erase_from_sessions(texts)
    # These hold recent commands, any of which may contain part of the text.
    for folder in ("history", "denials"):
        shutil.rmtree(home_dir() / "guard" / folder, ignore_errors=True)
    return reply


def erase_end_user(api: Connection, user_id: str, *, dry_run: bool = False) -> Json:
    """A local copy never holds an end user's memories, so only the spool needs clearing."""
    reply = api.post(
        api.project_path("end-users", "erase"), {"user_id": user_id, "dry_run": dry_run}
    )
    if not dry_run:
        queued = spool.entries_for(api.target)
        spool.drop([entry.id for entry in queued if entry.body.get("user_id") == user_id])
    return dict(reply)


def _revision_texts(api: Connection, memory_id: str) -> Iterator[str]:
    before = None
    while True:
        page = api.get(api.project_path("memories", memory_id, "history"), before=before)
        yield from (each["text"] for each in page["revisions"] if each["text"])
        if (before := page["earlier"]) is None:
            return


def _is_about(entry: spool.Entry, names: set[str], texts: set[str]) -> bool:
    body = entry.body
    if any(body.get(field) in names for field in ("key", "name", "procedure")):
        return True
    if entry.kind == "correction":
        return _correction_is_in(body, texts)
    if entry.kind == spool.MEMORY:
        return entry.text.strip() in texts or any(
            len(text) >= _MIN_SUBSTRING_LENGTH and text in entry.text for text in texts
        )
    command = body.get("command") or body.get("fix")
    return bool(command) and any(f"`{command}`" in text for text in texts)


def _correction_is_in(correction: Json, texts: set[str]) -> bool:
    return any(Correction.from_json(correction).then in text for text in texts)


def _erase_from_sessions(texts: set[str]) -> None:
    for path in session_files():
        if session := load_session(path):
            kept = [each for each in session.corrections if not _correction_is_in(each, texts)]
            if kept != session.corrections:
                replace(session, corrections=kept).save(path)


def _erase_from(copy: LocalCopy, memory_ids: set[str]) -> list[str]:
    """Remove the memories from a local copy. Return the keys of the failures among them."""
    with _locked_against_syncs(copy.experience_file, copy.shared.path):
        for feed in (copy.shared, *copy.own_feeds()):
            if any(id_of(line) in memory_ids for line in feed.lines()):
                feed.rewrite(without=memory_ids, adding=io.BytesIO())
        state = read_record(copy.experience_file)
        kept = {
            name: [row for row in state[name] if row["id"] not in memory_ids]
            for name in state.keys() & {"corrections", "procedures"}
        }
        if state | kept != state:
            write_record(copy.experience_file, state | kept)
        failures = failures_in(copy).by_key.values()
        if keys := [each.key for each in failures if each.id in memory_ids]:
            rows = [each for each in failures if each.id not in memory_ids]
            write_record(copy.failures_file, {"rows": rows})
    return keys


@contextmanager
def _locked_against_syncs(*paths: Path) -> Iterator[None]:
    """Without the locks, a sync that began before the purge could write the text back."""
    with ExitStack() as locks:
        for path in paths:
            try:
                locks.enter_context(locked(path, _LOCK_SECONDS))
            except TimeoutError:
                control.stop()  # The daemon may be frozen. The next hook restarts it.
                locks.enter_context(locked(path))
        yield
