"""The guard's part of a local copy: settings, corrections, procedures and failures."""

from functools import lru_cache
from pathlib import Path

from thyma.client.connection import Connection
from thyma.client.records import read_record, stamp_of, write_record
from thyma.guard.failures.index import PastFailure, PastFailures
from thyma.guard.failures.machine import machine_id
from thyma.locks import locked
from thyma.offline.copy import LocalCopy, open_copy
from thyma.shared.json_type import Json


def failures_in(copy: LocalCopy) -> PastFailures:
    return _read_failures(copy.failures_file, stamp_of(copy.failures_file))


@lru_cache(maxsize=8)
def _read_failures(path: Path, stamp: tuple[int, ...]) -> PastFailures:
    """`stamp` is only part of the cache key."""
    try:
        return PastFailures(PastFailure(*row) for row in read_record(path)["rows"])
    except (KeyError, TypeError):
        return PastFailures()


def sync_experience(api: Connection) -> None:
    """This has its own lock, so that hooks never wait for a large first sync of memories."""
    with open_copy(api) as copy, locked(copy.experience_file, api.timeout):
        state, before = read_record(copy.experience_file), failures_in(copy).by_key
        feed, failures = _fetch_experience(api, state.get("cursor"), before)
        checksum = (feed if feed["changed"] else state)["checksum"]
        if sum(failure.sequence for failure in failures.values()) != checksum:
            # A failure was deleted or purged. The feed does not report that, so fetch everything.
            feed, failures = _fetch_experience(api, None, {})
        if not feed["changed"]:
            return
        if failures != before:
            write_record(copy.failures_file, {"rows": list(failures.values())})
        del feed["failures"]
        write_record(copy.experience_file, feed)


def _fetch_experience(
    api: Connection, cursor: str | None, failures: dict[str, PastFailure]
) -> tuple[Json, dict[str, PastFailure]]:
    while True:
        feed = api.get(api.project_path("experience"), cursor=cursor, machine=machine_id())
        if rows := feed["failures"]:
            failures = failures | {row["key"]: PastFailure.of(row) for row in rows}
            for key in (row["key"] for row in rows if row["retired"]):
                del failures[key]
        if not feed["more"]:
            return feed, failures
        cursor = feed["cursor"]
