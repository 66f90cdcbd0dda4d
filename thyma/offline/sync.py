"""Bringing a local copy up to date."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from thyma.client.connection import Connection
from thyma.client.http import Refused
from thyma.locks import locked
from thyma.offline.copy import Feed, LocalCopy, id_of, line_of, open_copy
from thyma.offline.guard_feed import sync_experience

_NOT_THIS_AGENT = ("wrong_agent", "invalid_name")


class Syncer:
    """Remembers which IDs each feed holds, so that a new memory costs one appended line."""

    def __init__(self) -> None:
        self._held: dict[Path, set[str]] = {}

    def sync(self, api: Connection, readers: Collection[str]) -> None:
        """The whole copy. `readers` are the agents at work, whose feeds it must have."""
        sync_experience(api)
        with open_copy(api) as copy, locked(copy.shared.path):
            self._catch_up(api, copy, copy.shared)
            wanted = {feed.path: feed for feed in map(copy.own, readers)}
            for feed in ({feed.path: feed for feed in copy.own_feeds()} | wanted).values():
                is_wanted = feed.path in wanted
                if not is_wanted and feed.count == 0:
                    self._forget(feed)
                elif feed.is_behind or (is_wanted and feed.path not in self._held):
                    self._catch_up_own(api, copy, feed)

    def _forget(self, feed: Feed) -> None:
        feed.remove()
        self._held.pop(feed.path, None)

    def _catch_up_own(self, api: Connection, copy: LocalCopy, feed: Feed) -> None:
        try:
            self._catch_up(api, copy, feed)
        except Refused as refusal:
            if refusal.code not in _NOT_THIS_AGENT:
                raise
            self._forget(feed)

    def _catch_up(self, api: Connection, copy: LocalCopy, feed: Feed) -> None:
        cursor = feed.cursor
        # Dropped until the file matches it again, in case this sync breaks off.
        held = self._held.pop(feed.path, None)
        may_append = held is not None and bool(cursor)
        if held is None or not cursor:
            held = set(map(id_of, feed.lines()))
            cursor = cursor if len(held) == feed.count else ""
        arrived: set[str] = set()
        gone: set[str] = set()
        with tempfile.TemporaryFile(dir=feed.path.parent) as incoming:
            while True:
                page = api.get(api.project_path("sync"), agent=feed.agent, cursor=cursor or None)
                incoming.writelines(map(line_of, page["memories"]))
                arrived.update(memory["id"] for memory in page["memories"])
                gone.update(page["removed"])
                cursor = str(page["cursor"])
                if not page["more"]:
                    break
            stale = held & (arrived | gone)
            held -= gone
            held |= arrived
            if page["count"] is not None and len(held) > page["count"]:
                # Something was erased, which leaves nothing on the server to announce it.
                erased = held - set(
                    api.get(api.project_path("sync", "ids"), agent=feed.agent)["ids"]
                )
                stale |= erased
                held -= erased
            incoming.seek(0)
            if stale or not may_append:
                feed.rewrite(without=stale, adding=incoming)
            elif arrived:
                feed.append(incoming)
        self._held[feed.path] = held
        if feed is copy.shared:
            _mark_behind(copy, page["agents"])
        is_damaged = page["count"] is not None and len(held) < page["count"]
        # A cursor that the server does not know makes it send everything again.
        feed.mark_synced("unknown" if is_damaged else cursor, len(held))


def _mark_behind(copy: LocalCopy, changed: list[str] | None) -> None:
    """On disk, since the server names these agents once, and this sync may break off."""
    for feed in copy.own_feeds() if changed is None else map(copy.own, changed):
        if feed.cursor:
            feed.mark_behind()
