"""Incremental sync of a machine's local copy: the memories that changed since its cursor.

Changes are numbered in commit order, so a cursor is a change's ID. Between the pages of one sync,
it also holds the newest change when the sync began, and the last memory sent.
"""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Length

from agents.access import find_own_agent
from memories.access import SHARED, live, visible
from memories.journal import newest_change_id
from memories.models import Action, Change, Memory, Revision
from memories.models.memory import Content
from memories.models.seeded import loaded_with
from projects.access import Actor
from thyma.shared.json_type import Json

PAGE_MEMORIES = 1000
PAGE_CHARACTERS = 1_000_000
_NO_CHANGE_YET = "start"


@dataclass(frozen=True)
class CopiedMemory:
    """Only the fields that a local copy needs, since a first sync may send 100,000 memories."""

    id: str
    agent: str
    type: str
    text: str
    title: str | None
    when: str | None
    tags: list[str]
    cues: list[str]
    paths: list[str]
    checkout: Json | None
    pinned: bool
    source: str
    updated_at: datetime
    expires_at: datetime | None
    irrelevant_for: list[str]
    disputes: list[str]
    loaded_with: list[str]


@dataclass(frozen=True)
class Page:
    memories: list[CopiedMemory]
    removed: list[str]
    cursor: str
    more: bool
    # The expected size of the local copy. A mismatch reveals purges, which leave no revision.
    count: int | None
    # Agents whose episodes or private memories may have changed. None means any agent.
    agents: list[str] | None


def synced_memories(actor: Actor, agent_name: str | None) -> QuerySet[Memory]:
    """The shared memories, or with `agent_name`, that agent's episodes and private memories."""
    if agent_name is None:
        return live(actor).filter(SHARED)
    agent = find_own_agent(actor, agent_name)
    return live(actor).filter(~SHARED, agent=agent) if agent else Memory.objects.none()


def _head(actor: Actor) -> str:
    return newest_change_id(actor) or _NO_CHANGE_YET


def _copied(memories: QuerySet[Memory]) -> list[CopiedMemory]:
    words = ("public_id", "agent__name", "type", "title", "when", "body")
    others = ("tags", "cues", "paths", "checkout", "pinned", "source", "updated_at", "expires_at")
    more = ("irrelevant_for", "disputes", "seed", "content_hash")
    rows = memories.order_by("id").values_list(*words, *others, *more)
    return [
        CopiedMemory(
            key,
            agent,
            kind,
            Content(body, title, when).as_text(kind),
            title or None,
            when or None,
            *rest,
            loaded_with=loaded_with(seed, content_hash),  # type: ignore[misc]
        )
        for key, agent, kind, title, when, body, *rest, seed, content_hash in rows
    ]


def changes_since(actor: Actor, agent_name: str | None, cursor: str) -> Page:
    """An unknown cursor, such as one from before a backup was restored, gets everything."""
    feed = synced_memories(actor, agent_name)
    midway = re.fullmatch(r"([^:]*):([^:]+):([0-9]{1,18})", cursor)
    since, until, after = midway.groups() if midway else (cursor, _head(actor), 0)
    if since == until:
        return Page([], [], until, more=False, count=None, agents=[])

    touched = feed
    if known := Change.objects.filter(project=actor.project, public_id=since).first():
        later = Revision.objects.filter(change__project=actor.project, change__gt=known.pk)
        touched = visible(actor).filter(pk__in=later.values("memory"))
    rows = (
        touched.filter(pk__gt=after).order_by("id").values_list("pk", "public_id", Length("body"))
    )
    sizes = list(rows[: PAGE_MEMORIES + 1])
    page: dict[int, str] = {}
    total = 0
    for key, public_id, size in sizes[:PAGE_MEMORIES]:
        page[key] = public_id
        if (total := total + size) > PAGE_CHARACTERS:
            break
    memories = _copied(feed.filter(pk__in=page))
    kept = {memory.id for memory in memories}
    removed = [public_id for public_id in page.values() if public_id not in kept]
    if len(sizes) > len(page):
        next_page = f"{since if known else ''}:{until}:{max(page)}"
        return Page(memories, removed, next_page, more=True, count=None, agents=[])
    count = feed.count()
    return Page(
        memories,
        removed,
        until,
        more=False,
        # A concurrent change would make the count wrong, so leave it to the next sync.
        count=count if _head(actor) == until else None,
        agents=_agents_in(touched) if known and not _was_purged_since(known) else None,
    )


def _agents_in(memories: QuerySet[Memory]) -> list[str]:
    # Includes shared memories, since one may have been private until this change.
    return list(memories.order_by().values_list("agent__name", flat=True).distinct())


def _was_purged_since(change: Change) -> bool:
    later = Change.objects.filter(project=change.project_id, pk__gt=change.pk)
    return later.filter(action=Action.PURGE).exists()
