"""Bringing a local copy up to date."""

import tempfile
import time
from collections.abc import Collection
from pathlib import Path

from thyma.client.connection import Connection
from thyma.client.http import Refused
from thyma.locks import locked
from thyma.offline.copy import Feed, LocalCopy, id_of, line_of, open_copy
from thyma.offline.guard_feed import sync_experience

_AGENT_REFUSALS = ("wrong_agent", "invalid_name")
# Conflicts are found and settled without a change to any memory, so no cursor announces them.
CONFLICTS_SECONDS = 30


class Syncer:
    """Caches each feed's IDs, so that syncing a new memory only appends one line."""

    def __init__(self) -> None:
        self._ids_by_feed: dict[Path, set[str]] = {}
        self._conflicts_due: dict[Path, float] = {}

    def sync(self, api: Connection, active_agents: Collection[str]) -> None:
        """Sync the shared feed, the guard's feed, and the feeds of the active agents."""
        sync_experience(api)
        with open_copy(api) as copy, locked(copy.shared.path):
            self._sync_feed(api, copy, copy.shared)
            wanted = {feed.path: feed for feed in map(copy.own, active_agents)}
            for feed in ({feed.path: feed for feed in copy.own_feeds()} | wanted).values():
                is_wanted = feed.path in wanted
                if not is_wanted and feed.count == 0:
                    self._remove(feed)
                elif feed.is_behind or (is_wanted and self._is_due(feed)):
                    self._sync_agent_feed(api, copy, feed)

    def _is_due(self, feed: Feed) -> bool:
        is_cached = feed.path in self._ids_by_feed
        return not is_cached or time.monotonic() >= self._conflicts_due[feed.path]

    def _remove(self, feed: Feed) -> None:
        feed.remove()
        self._ids_by_feed.pop(feed.path, None)

    def _sync_agent_feed(self, api: Connection, copy: LocalCopy, feed: Feed) -> None:
        try:
            self._sync_feed(api, copy, feed)
        except Refused as refusal:
            if refusal.code not in _AGENT_REFUSALS:
                raise
            self._remove(feed)

    def _sync_feed(self, api: Connection, copy: LocalCopy, feed: Feed) -> None:
        cursor = feed.cursor
        query = {"agent": feed.agent, "conflicts": "true" if self._is_due(feed) else None}
        # Uncached until the file matches again, in case this sync is interrupted.
        ids = self._ids_by_feed.pop(feed.path, None)
        may_append = ids is not None and bool(cursor)
        if ids is None or not cursor:
            ids = set(map(id_of, feed.lines()))
            cursor = cursor if len(ids) == feed.count else ""
        received: set[str] = set()
        removed: set[str] = set()
        with tempfile.TemporaryFile(dir=feed.path.parent) as incoming:
            while True:
                page = api.get(api.project_path("sync"), cursor=cursor or None, **query)
                incoming.writelines(map(line_of, page["memories"]))
                received.update(memory["id"] for memory in page["memories"])
                removed.update(page["removed"])
                cursor = str(page["cursor"])
                if not page["more"]:
                    break
            stale = ids & (received | removed)
            ids -= removed
            ids |= received
            if page["count"] is not None and len(ids) > page["count"]:
                # A memory was erased. The feed does not report that, so compare the IDs.
                erased = ids - set(
                    api.get(api.project_path("sync", "ids"), agent=feed.agent)["ids"]
                )
                stale |= erased
                ids -= erased
            incoming.seek(0)
            if stale or not may_append:
                feed.rewrite(without=stale, adding=incoming)
            elif received:
                feed.append(incoming)
        if page.get("conflicts") is not None:
            feed.save_conflicts(page["conflicts"])
        if query["conflicts"]:
            self._conflicts_due[feed.path] = time.monotonic() + CONFLICTS_SECONDS
        self._ids_by_feed[feed.path] = ids
        if feed is copy.shared:
            _mark_behind(copy, page["agents"])
        is_damaged = page["count"] is not None and len(ids) < page["count"]
        # A cursor that the server does not know makes it send everything again.
        feed.mark_synced("unknown" if is_damaged else cursor, len(ids))


def _mark_behind(copy: LocalCopy, changed: list[str] | None) -> None:
    """Stored on disk, because the server reports each change once and this sync may fail."""
    for feed in copy.own_feeds() if changed is None else map(copy.own, changed):
        if feed.cursor:
            feed.mark_behind()
