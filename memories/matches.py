"""What a hook shows in the middle of a task: the memories for a file, or about an error."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q

from agents.access import find_own_agent
from agents.models import Agent
from memories import search
from memories.access import served_with_team_episodes
from memories.by_path import at_files
from memories.experience.models import FAILURE
from memories.models.serving import Reason, Route
from memories.serving import log_serving
from memories.sync import CopiedMemory, as_copied
from projects.access import Actor
from projects.validation import Redactor, is_blank
from thyma.shared.guard.error_match import ErrorMatcher

_CANDIDATES = 60


def find_matches(
    actor: Actor, agent_name: str, files: Sequence[str], error_lines: Sequence[str]
) -> list[CopiedMemory]:
    """Best first, and in the form of the local copy, which answers when the server cannot."""
    agent = find_own_agent(actor, agent_name)
    return _for_files(actor, agent, files) + _about_error(actor, agent, error_lines)


def _for_files(actor: Actor, agent: Agent | None, files: Sequence[str]) -> list[CopiedMemory]:
    among = search.scope_across(actor, agent).among
    ranked = at_files(among, files)
    public_ids = dict(among.filter(pk__in=ranked).values_list("pk", "public_id"))
    copied = {memory.id: memory for memory in as_copied(actor, among.filter(pk__in=ranked))}
    return [copied[public_ids[pk]] for pk in ranked if public_ids.get(pk) in copied]


def _about_error(actor: Actor, agent: Agent | None, lines: Sequence[str]) -> list[CopiedMemory]:
    matcher = ErrorMatcher(lines)
    if is_blank(matcher.query):
        return []
    among = served_with_team_episodes(actor, agent)
    scope = search.scope_across(actor, agent).narrowed_to(among)
    hits = search.search(scope, matcher.query, limit=_CANDIDATES)
    # A captured failure without a fix would only repeat the error.
    helpful = ~Q(source=FAILURE) | Q(failure__fix__gt="")
    found = as_copied(actor, among.filter(helpful, pk__in=[hit.memory_id for hit in hits]))
    return [CopiedMemory(**memory) for memory in matcher.best_first(map(vars, found))]


def log_shown(
    actor: Actor,
    agent_name: str,
    memory_ids: Sequence[str],
    *,
    route: Route,
    size: int | None,
    file: str,
    at: datetime,
) -> None:
    """Count them as served, so that the agent hears of a change, and pruning spares them."""
    agent = find_own_agent(actor, agent_name)
    found = served_with_team_episodes(actor, agent).in_bulk(memory_ids, field_name="public_id")
    shown = {found[each]: Reason(route.value) for each in memory_ids if each in found}
    file = Redactor().clean(file, "file")
    log_serving(
        actor, agent, agent_name, shown, route=route, size=size, reasons=shown, file=file, at=at
    )
