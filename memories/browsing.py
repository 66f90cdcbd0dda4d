"""Filtering and searching for the dashboard. Unlike `recall`, this logs no servings."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.db.models import Q, QuerySet

from agents.models import Agent, WorkSession
from memories import search
from memories.access import audience_across_scopes, live, managed_by, trashed
from memories.models import Memory
from memories.pointers import pointed_at_by
from memories.queries import learned_in, with_tags
from memories.recall import Found, check_query, find
from projects.access import Actor

MAX_MATCHES = 60
MAX_MATCHES_ELSEWHERE = 10
# This many of the best hits are listed even if they are weak and share no word, as in `recall`.
_MAX_WEAK_MATCHES = 5
# The index has only whole words, so partial words are matched in this many recent memories.
RECENT_FOR_PARTIAL_WORDS = 2000
_MAX_PARTIAL_WORDS = 6
_RECENT_FOR_TAGS = 500
_NEWEST_FIRST = ("-created_at", "-id")


@dataclass(frozen=True, kw_only=True)
class Filters:
    agent: Agent | None = None
    session: WorkSession | None = None
    type: str = ""
    tag: str = ""
    pinned: bool = False
    since: date | None = None
    until: date | None = None


def filtered(actor: Actor, filters: Filters) -> QuerySet[Memory]:
    memories = learned_in(actor, filters.session) if filters.session else live(actor)
    if agent := filters.agent:
        memories = memories.filter(Q(agent=agent) | Q(pk__in=pointed_at_by(actor, agent)))
    return _narrowed(memories, filters).filter(managed_by(actor)).order_by(*_NEWEST_FIRST)


def _narrowed(memories: QuerySet[Memory], filters: Filters) -> QuerySet[Memory]:
    memories = with_tags(memories, [filters.tag] if filters.tag else [])
    conditions = {
        "type": filters.type,
        "pinned": filters.pinned,
        "created_at__gte": filters.since and datetime.combine(filters.since, time.min, UTC),
        "created_at__lte": filters.until and datetime.combine(filters.until, time.max, UTC),
    }
    return memories.filter(**{name: value for name, value in conditions.items() if value})


@dataclass(frozen=True)
class Matches:
    # By primary key, best first: the query words that each memory matched.
    words: dict[int, tuple[str, ...]]
    # Whether there may be more.
    is_cut: bool


def matching(actor: Actor, among: QuerySet[Memory], query: str) -> Matches:
    """What `recall` finds, what contains the query's words in part, and what has it as a tag."""
    check_query(query, "search")
    scope = search.scope_served_to(actor, None).narrowed_to(among)
    hits = search.search(scope, query, limit=MAX_MATCHES, typos=True)
    partial = _substring_matches(among, query)
    tagged = list(with_tags(among, [query]).values_list("pk", flat=True))
    close = [hit.memory_id for hit in hits if hit.relevant or hit.memory_id in partial]
    weak = [hit.memory_id for at, hit in enumerate(hits) if hit.matched or at < _MAX_WEAK_MATCHES]
    matched = {hit.memory_id: hit.matched for hit in hits}
    best = list(dict.fromkeys([*close, *partial, *weak]))
    words = {pk: matched.get(pk, ()) for pk in (*best[:MAX_MATCHES], *tagged)}
    # A full list of hits may hide further matches, even if some of its own are too weak to show.
    return Matches(words, is_cut=max(len(best), len(hits)) >= MAX_MATCHES)


def matching_elsewhere(actor: Actor, filters: Filters, query: str) -> list[Found]:
    """The best matches among the personal and included memories, which agents are served too."""
    audience = audience_across_scopes(actor, None)
    if filters.agent or filters.session or actor.end_user or not audience.other_project_ids:
        return []
    partitions = [search.Partition(each) for each in audience.other_project_ids]
    scope = search.Scope(partitions, _narrowed(audience.from_other_scopes(), filters))
    found = find(scope, query, MAX_MATCHES_ELSEWHERE)
    return [each for each in found if each.hit and (each.hit.relevant or each.hit.matched)]


def _substring_matches(among: QuerySet[Memory], query: str) -> dict[int, None]:
    words = query.split()
    if len(words) > _MAX_PARTIAL_WORDS:
        return {}
    recent = Memory.objects.filter(pk__in=among.values("pk")[:RECENT_FOR_PARTIAL_WORDS])
    for word in words:
        recent = recent.filter(_containing(word))
    return dict.fromkeys(sorted(recent.values_list("pk", flat=True), reverse=True)[:MAX_MATCHES])


def _containing(word: str) -> Q:
    return Q(body__icontains=word) | Q(title__icontains=word) | Q(when__icontains=word)


def in_trash(actor: Actor, agent: Agent, query: str) -> QuerySet[Memory]:
    """Last deleted first. The index leaves out the trash, so each word is matched as written."""
    found = trashed(actor).filter(agent=agent).order_by("-deleted_at", "-id")
    if query:
        check_query(query, "search")
    for word in set(query.lower().split()):
        found = found.filter(_containing(word) | Q(tags__contains=[word]) | Q(public_id=word))
    return found


def recent_tags(actor: Actor, agent: Agent | None) -> list[str]:
    """Suggestions for a tag field, most common first."""
    recent = filtered(actor, Filters(agent=agent)).values_list("tags", flat=True)
    counts = Counter(tag for tags in recent[:_RECENT_FOR_TAGS] for tag in tags)
    return [tag for tag, _ in counts.most_common(50)]
