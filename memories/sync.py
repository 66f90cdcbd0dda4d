"""Incremental sync of a machine's local copy: the memories that changed since its cursor.

A project's changes are numbered in commit order, so a cursor is the ID of a change in each of the
copy's scopes. Between the pages of one sync, it also holds the newest changes when the sync began,
and the last memory sent.
"""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Length

from agents.access import find_own_agent
from memories.access import SHARED, live, shared_across_scopes, visible
from memories.models import Action, Change, Memory, Revision
from memories.models.memory import Content
from memories.models.seeded import loaded_with
from memories.scopes import disputes_from, newest_changes, scope_ids
from projects.access import Actor
from thyma.shared.json_type import Json

PAGE_MEMORIES = 1000
PAGE_CHARACTERS = 1_000_000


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
    personal: bool
    # The included project that it comes from.
    origin: str | None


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
    """What every agent is served, or with `agent_name`, its own episodes and private memories."""
    if agent_name is None:
        return shared_across_scopes(actor)
    agent = find_own_agent(actor, agent_name)
    return live(actor).filter(~SHARED, agent=agent) if agent else Memory.objects.none()


def as_copied(actor: Actor, memories: QuerySet[Memory]) -> list[CopiedMemory]:
    words = ("public_id", "agent__name", "type", "title", "when", "body")
    plain = ("tags", "cues", "paths", "pinned", "source", "updated_at", "expires_at")
    scoped = ("checkout", "irrelevant_for", "seed", "content_hash", "project", "project__name")
    rows = memories.order_by("id").values(*words, *plain, *scoped, "disputes")
    personal = actor.personal_project
    return [
        CopiedMemory(
            id=row["public_id"],
            agent=row["agent__name"],
            type=row["type"],
            text=Content(row["body"], row["title"], row["when"]).as_text(row["type"]),
            title=row["title"] or None,
            when=row["when"] or None,
            checkout=row["checkout"] if row["project"] == actor.project.pk else {},
            # Another team shares its memories, not the tasks that it worked on.
            irrelevant_for=[] if is_included else row["irrelevant_for"],
            disputes=(
                disputes_from(row["project__name"], row["disputes"])
                if is_included
                else row["disputes"]
            ),
            loaded_with=[] if is_included else loaded_with(row["seed"], row["content_hash"]),
            personal=personal is not None and row["project"] == personal.pk,
            origin=row["project__name"] if is_included else None,
            **{name: row[name] for name in plain},
        )
        for row in rows
        for is_included in [row["project"] in actor.project.included_ids]
    ]


def changes_since(actor: Actor, agent_name: str | None, cursor: str) -> Page:
    """An unknown cursor, such as one from before a backup was restored, gets everything."""
    feed = synced_memories(actor, agent_name)
    midway = re.fullmatch(r"([^:]*):([^:]+):([0-9]{1,18})", cursor)
    since, until, after = midway.groups() if midway else (cursor, newest_changes(actor), 0)
    if since == until:
        return Page([], [], until, more=False, count=None, agents=[])

    seen = {each.project_id: each for each in Change.objects.filter(public_id__in=since.split(","))}
    known = seen.get(actor.project.pk)
    touched = _touched_since(actor, feed, seen)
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
    memories = as_copied(actor, feed.filter(pk__in=page))
    kept = {memory.id for memory in memories}
    removed = [public_id for public_id in page.values() if public_id not in kept]
    if len(sizes) > len(page):
        next_page = f"{since if seen else ''}:{until}:{max(page)}"
        return Page(memories, removed, next_page, more=True, count=None, agents=[])
    count = feed.count()
    return Page(
        memories,
        removed,
        until,
        more=False,
        # A concurrent change would make the count wrong, so leave it to the next sync.
        count=count if newest_changes(actor) == until else None,
        agents=_agents_in(actor, touched) if known and not _was_purged_since(known) else None,
    )


def _touched_since(
    actor: Actor, feed: QuerySet[Memory], seen: dict[int, Change]
) -> QuerySet[Memory]:
    """What changed in each scope, or all of a scope that the copy has not seen.

    What left another scope is not named, as it may be hidden by now. The count reveals it.
    """
    parts = []
    for project_id in scope_ids(actor):
        among = feed.filter(project=project_id)
        if change := seen.get(project_id):
            later = Revision.objects.filter(change__project=project_id, change__gt=change.pk)
            among = visible(actor) if project_id == actor.project.pk else among
            among = among.filter(pk__in=later.values("memory"))
        parts.append(among)
    here, *others = parts
    if not others:
        return here
    # A union, because an OR of the parts would read every memory of the project.
    keys = here.values("pk").union(*(each.values("pk") for each in others), all=True)
    return Memory.objects.filter(pk__in=keys)


def _agents_in(actor: Actor, memories: QuerySet[Memory]) -> list[str]:
    # Includes shared memories, since one may have been private until this change.
    own = memories.filter(project=actor.project).order_by()
    return list(own.values_list("agent__name", flat=True).distinct())


def _was_purged_since(change: Change) -> bool:
    later = Change.objects.filter(project=change.project_id, pk__gt=change.pk)
    return later.filter(action=Action.PURGE).exists()
