"""Finding memories for an agent: a search that it asked for, or the context of a task."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, zip_longest

from django.db import connection, transaction

from agents.access import find_own_agent
from agents.handoffs import handoff_for
from agents.models import Agent
from agents.sessions import note_read
from memories import search
from memories.access import served_to
from memories.experience.ranking import bonuses, corrections_due
from memories.models import Memory, MemoryType, Serving
from memories.prompt_block import build_prompt_block, headline
from memories.queries import fitting_one_page
from projects.access import Actor
from projects.intake import check_not_blank, check_size, is_blank
from projects.outages import unless_disk_full
from projects.sql import array, rows
from thyma.text.limits import QUERY_BYTES
from thyma.text.prompt_block import DEFAULT_BUDGET as DEFAULT_BUDGET
from thyma.text.prompt_block import DEFAULT_LIMIT as DEFAULT_LIMIT

# How far past the limit to look, to step over copies and to count what is left out.
LOOKAHEAD = 25
# What an agent wrote itself is likelier to be about its own work. This moves only the order.
OWN_MEMORY_BONUS = 0.025


class Verdict(StrEnum):
    SERVED = "served"
    WEAK = "weak"
    REPEAT = "repeat"
    OVER_LIMIT = "over_limit"
    OVER_BUDGET = "over_budget"


@dataclass(frozen=True)
class Found:
    memory: Memory
    # None for a pinned memory that the search did not find.
    hit: search.Hit | None


@dataclass(frozen=True)
class Context:
    agent: Agent | None
    prompt_block: str
    # Every memory that was weighed, best first, with what became of it.
    verdicts: list[tuple[Found, Verdict]]
    omitted: int

    @property
    def served(self) -> list[Memory]:
        return [found.memory for found, verdict in self.verdicts if verdict is Verdict.SERVED]


def find(
    scope: search.Scope, query: str, limit: int, *, reader: Agent | None = None
) -> list[Found]:
    hits = search.search(scope, query, limit=limit, typos=True)
    return _in_order(hits, scope.load([hit.memory_id for hit in hits], limit), reader)


def _in_order(
    hits: Sequence[search.Hit], memories: Mapping[int, Memory], reader: Agent | None
) -> list[Found]:
    own = {pk for pk, memory in memories.items() if reader and memory.agent_id == reader.pk}
    hits = [replace(h, score=h.score + OWN_MEMORY_BONUS) if h.memory_id in own else h for h in hits]
    hits.sort(key=lambda hit: -hit.score)
    return [Found(memories[hit.memory_id], hit) for hit in hits if hit.memory_id in memories]


def check_query(query: str, field: str) -> None:
    check_size(query, f"The {field}", QUERY_BYTES)
    check_not_blank(query, field)


def recall(
    actor: Actor,
    agent_name: str,
    query: str,
    *,
    limit: int,
    memory_type: MemoryType | None = None,
    tag: str | None = None,
    own: bool = False,
) -> list[Found]:
    agent = find_own_agent(actor, agent_name)
    check_query(query, "query")
    among = served_to(actor, agent)
    if memory_type:
        among = among.filter(type=memory_type)
    if tag:
        among = among.filter(tags__contains=[tag.lower()])
    if own:
        if agent is None:
            return []
        among = among.filter(agent=agent)
    found = find(search.Scope(actor.project.pk, among), query, limit + LOOKAHEAD, reader=agent)
    found = fitting_one_page(
        _without_copies(found, agent)[:limit], lambda each: len(each.memory.text.encode())
    )
    log_serving(actor, agent, agent_name, [each.memory for each in found], route="recall")
    return found


def _without_copies(found: Sequence[Found], reader: Agent | None) -> list[Found]:
    """Hide teammates' bootstrapped copies of what is listed anyway."""

    def is_others_copy(memory: Memory) -> bool:
        return memory.follows_original and memory.agent != reader

    listed = {each.memory.content_hash for each in found if not is_others_copy(each.memory)}
    kept = []
    for each in found:
        if not (is_others_copy(each.memory) and each.memory.content_hash in listed):
            kept.append(each)
            listed.add(each.memory.content_hash)
    return kept


def choose_context(
    actor: Actor,
    agent_name: str,
    task: str,
    *,
    limit: int = DEFAULT_LIMIT,
    budget: int = DEFAULT_BUDGET,
    unasked: bool = False,
    known: Collection[str] = (),
    explains: bool = False,
) -> Context:
    """Decide what the agent would be told, leaving no trace.

    `unasked` is for hooks: only sure matches count, and the task may be empty. Memories whose IDs
    are `known` keep their places, but are not repeated. With `explains`, the verdicts include the
    weak matches.
    """
    agent = find_own_agent(actor, agent_name)
    scope = search.scope_served_to(actor, agent)
    hits = []
    if not (unasked and is_blank(task)):
        check_query(task, "task")
        hits = search.search(scope, task, limit=limit + LOOKAHEAD)
    worth_reading = [hit.memory_id for hit in hits if explains or hit.relevant]
    memories = scope.load_for_context(worth_reading, [hit.memory_id for hit in hits])
    candidates = _by_importance(_in_order(hits, memories, agent), task)
    if unasked:
        candidates = [found for found in candidates if found.hit and found.hit.sure]
    pinned = [memory for memory in memories.values() if memory.pinned]
    pinned.sort(key=lambda memory: memory.updated_at, reverse=True)
    has_more_pins = len(pinned) >= search.MOST_PINS
    pins_unread = scope.among.filter(pinned=True).count() - len(pinned) if has_more_pins else 0
    matched = {found.memory for found in candidates}
    candidates += [Found(memory, None) for memory in pinned if memory not in matched]

    verdicts = _judge(candidates, limit, agent)
    verdicts |= {memory: Verdict.REPEAT for memory in verdicts if memory.public_id in known}
    wanted = [memory for memory, verdict in verdicts.items() if verdict is Verdict.SERVED]
    left_out = pins_unread + sum(verdict is Verdict.OVER_LIMIT for verdict in verdicts.values())
    handoff = handoff_for(actor, agent, task, budget)
    block = build_prompt_block(
        _alternating(wanted),
        reader_id=agent.pk if agent else None,
        budget=budget - len(f"{handoff}\n\n") if handoff else budget,
        left_out=left_out,
    )
    dropped = set(wanted) - set(block.served)
    verdicts |= dict.fromkeys(dropped, Verdict.OVER_BUDGET)
    return Context(
        agent=agent,
        prompt_block="\n\n".join(filter(None, [handoff, block.text])),
        verdicts=[(found, verdicts[found.memory]) for found in candidates],
        omitted=left_out + len(dropped),
    )


def _by_importance(candidates: Sequence[Found], task: str) -> list[Found]:
    hits = {found.memory: found.hit for found in candidates if found.hit}
    relevant = [memory for memory, hit in hits.items() if hit.relevant]
    added = bonuses([*relevant, *corrections_due(hits, task, relevant)])
    kept = sorted(added, key=lambda memory: -hits[memory].score - added[memory])
    strong = {*relevant, *added}
    weak = [found for found in candidates if found.memory not in strong]
    return [Found(memory, replace(hits[memory], relevant=True)) for memory in kept] + weak


def _judge(candidates: Sequence[Found], limit: int, reader: Agent | None) -> dict[Memory, Verdict]:
    verdicts = {found.memory: Verdict.WEAK for found in candidates}
    same_text: dict[str, list[Memory]] = {}
    for found in candidates:
        if found.memory.pinned or (found.hit and found.hit.relevant):
            same_text.setdefault(headline(found.memory).casefold(), []).append(found.memory)

    places = limit
    for memories in same_text.values():
        verdicts |= dict.fromkeys(memories, Verdict.REPEAT)
        best = max(memories, key=lambda m: (m.pinned, m.agent == reader, not m.follows_original))
        verdicts[best] = Verdict.SERVED if best.pinned or places > 0 else Verdict.OVER_LIMIT
        places -= not best.pinned
    return verdicts


def _alternating(memories: Sequence[Memory]) -> list[Memory]:
    """Pins and matches take turns, so that neither crowds the other out of a tight budget."""
    pins = [memory for memory in memories if memory.pinned]
    matches = [memory for memory in memories if not memory.pinned]
    return [memory for memory in chain.from_iterable(zip_longest(pins, matches)) if memory]


_LOG_SERVING = f"""
    INSERT INTO {Serving._meta.db_table}
        (memory_id, version, agent_id, agent_name, session_id, route, served_at)
    SELECT id, version, %s, %s, %s, %s, now() FROM {Memory._meta.db_table}
    WHERE id = ANY(%s::bigint[]) FOR KEY SHARE SKIP LOCKED
"""
# A read does not wait for the disk on behalf of its log entry.
_WITHOUT_WAITING = "RETURNING set_config('synchronous_commit', 'off', true)"


def log_serving(
    actor: Actor, agent: Agent | None, agent_name: str, memories: Iterable[Memory], *, route: str
) -> None:
    # Inside a write, such as an ask that Thyma answers, the commit must reach the disk.
    is_in_write = connection.in_atomic_block
    sql = _LOG_SERVING if is_in_write else _LOG_SERVING + _WITHOUT_WAITING
    with unless_disk_full(), transaction.atomic() if is_in_write else nullcontext():
        session = note_read(actor, agent) if agent else None
        # Selected from the memories, so that one purged meanwhile is skipped and fails nothing.
        if memory_ids := [memory.pk for memory in memories]:
            reader = (agent.pk, agent.name) if agent else (None, agent_name.strip())
            session_id = session.pk if session else None
            rows(sql, [*reader, session_id, route, array(memory_ids)])
