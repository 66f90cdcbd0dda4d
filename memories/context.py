"""Choosing the memories that an agent gets for a task. Nothing here writes to the database."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, zip_longest

from agents.access import find_own_agent
from agents.handoffs import handoff_for
from agents.models import Agent
from memories import search
from memories.by_path import at_files
from memories.conflicts import conflicts_among
from memories.experience.ranking import importance_bonuses, relevant_corrections
from memories.models import Memory
from memories.models.seeded import loaded_with
from memories.own_matches import OwnMatches
from memories.precedence import nearer_first, overruled_by
from memories.prompt_block import PromptBlock, build_prompt_block, headline
from memories.queries import with_tags
from memories.recall import LOOKAHEAD, Found, check_query, rank_for_reader
from memories.scopes import scope_of
from memories.search.similar_tasks import is_like
from projects.access import Actor
from projects.validation import is_blank
from thyma.shared.globs import files_first
from thyma.shared.text.prompt_block import DEFAULT_BUDGET, DEFAULT_LIMIT
from thyma.shared.text.scopes import Scope
from thyma.shared.text.topics import has_topic, is_general


@dataclass(frozen=True, kw_only=True)
class ContextRequest:
    agent_name: str
    task: str
    # Their memories come first. With files, the task may be empty.
    files: Sequence[str] = ()
    limit: int = DEFAULT_LIMIT
    budget: int = DEFAULT_BUDGET
    # A hook gets only high-confidence matches, may have no task, and counts its budget in bytes.
    from_hook: bool = False
    # IDs of memories that the agent already has. They use up the limit, but are not repeated.
    known: Collection[str] = ()
    # What the agent's tool has loaded by itself; see `memories.models.seeded.loaded_with`.
    loaded: frozenset[str] = frozenset()
    # Only memories with this tag, pinned ones included.
    tag: str | None = None


class Verdict(StrEnum):
    SERVED = "served"
    WEAK = "weak"
    IRRELEVANT = "irrelevant"
    REPEAT = "repeat"
    OVER_LIMIT = "over_limit"
    OVER_BUDGET = "over_budget"


@dataclass(frozen=True)
class Context:
    agent: Agent | None
    prompt_block: str
    # The outcome for each memory that was loaded, best first.
    verdicts: list[tuple[Found, Verdict]]
    # How many relevant memories the limit or the budget left out.
    omitted: int
    # Everything that the search found, including the weak matches that were never loaded.
    hits: Sequence[search.Hit]

    @property
    def served(self) -> list[Memory]:
        return [found.memory for found, verdict in self.verdicts if verdict is Verdict.SERVED]


def choose_context(actor: Actor, request: ContextRequest) -> Context:
    agent = find_own_agent(actor, request.agent_name)
    scope = search.scope_across(actor, agent)
    if request.tag is not None:
        scope = scope.narrowed_to(with_tags(scope.among, [request.tag]))
    if not ((request.from_hook or request.files) and is_blank(request.task)):
        check_query(request.task, "task")
    hits = []
    if has_topic(request.task, unasked=request.from_hook):
        hits = search.search(scope, request.task, limit=request.limit + LOOKAHEAD)
    candidates, unloaded_pins = _candidates(scope, hits, agent, request)
    if request.files:
        candidates = _with_file_matches(scope, request.files, candidates)
    candidates = [
        found
        for found in candidates
        if request.loaded.isdisjoint(files_that_have(actor, found.memory))
    ]
    by_memory = {found.memory: found for found in candidates}
    overruled = overruled_by(actor, [found.memory for found in candidates if _is_strong(found)])
    candidates = [by_memory[memory] for memory in nearer_first(list(by_memory), overruled)]

    verdicts = _assign_verdicts(actor, candidates, request, agent)
    verdicts |= {memory: Verdict.REPEAT for memory in verdicts if memory.public_id in request.known}
    wanted = [memory for memory, verdict in verdicts.items() if verdict is Verdict.SERVED]
    left_out = unloaded_pins + sum(verdict is Verdict.OVER_LIMIT for verdict in verdicts.values())

    # A side that the agent already has, or that the limit cut, still marks the other.
    conflicts = conflicts_among([*wanted, *by_memory])
    ordered = nearer_first(_interleave(wanted), overruled)
    block = _render(actor, agent, request, ordered, left_out, overruled, conflicts)
    dropped = set(wanted) - set(block.served)
    verdicts |= dict.fromkeys(dropped, Verdict.OVER_BUDGET)
    return Context(
        agent=agent,
        prompt_block=block.text,
        verdicts=[(found, verdicts[found.memory]) for found in candidates],
        omitted=left_out + len(dropped),
        hits=hits,
    )


def weak_matches(actor: Actor, context: Context) -> list[Found]:
    """What the search found but did not count as relevant, best first."""
    judged = {found.memory.pk for found, verdict in context.verdicts if verdict is not Verdict.WEAK}
    weak = [hit for hit in context.hits if not hit.relevant and hit.memory_id not in judged]
    memories = search.scope_across(actor, context.agent).among.select_related("agent")
    return rank_for_reader(weak, memories.in_bulk([hit.memory_id for hit in weak]), context.agent)


def _candidates(
    scope: search.Scope, hits: Sequence[search.Hit], agent: Agent | None, request: ContextRequest
) -> tuple[list[Found], int]:
    """The matches, then the pinned memories; and how many more pins exist than were loaded."""
    relevant = [hit.memory_id for hit in hits if hit.relevant]
    only_sure = request.from_hook or is_general(request.task)
    own = OwnMatches(None if only_sure else agent, hits)
    memories = scope.load_for_context(relevant, [hit.memory_id for hit in hits], own.keys)
    ranked = rank_for_reader(own.hits_given(memories), memories, agent)
    matches = _by_importance(ranked, request.task)
    if only_sure:
        matches = [found for found in matches if found.hit and found.hit.sure]
    pinned = [memory for memory in memories.values() if memory.pinned]
    pinned.sort(key=lambda memory: memory.updated_at, reverse=True)
    has_more_pins = len(pinned) >= search.MAX_PINS
    unloaded_pins = scope.among.filter(pinned=True).count() - len(pinned) if has_more_pins else 0
    matched = {found.memory for found in matches}
    pins = [Found(memory, None) for memory in pinned if memory not in matched]
    return matches + pins, unloaded_pins


def files_that_have(actor: Actor, memory: Memory) -> list[str]:
    """None for an included project, whose AGENTS.md is not the one that the tool has loaded."""
    is_included = scope_of(actor, memory) is Scope.INCLUDED
    return [] if is_included else loaded_with(memory.seed, memory.content_hash)


def _with_file_matches(
    scope: search.Scope, files: Sequence[str], candidates: Sequence[Found]
) -> list[Found]:
    keys = at_files(scope.among, files)
    memories = scope.load(keys, len(keys))
    for_files = [Found(memories[pk], None) for pk in keys if pk in memories]
    for_task = [each for each in candidates if _is_strong(each) or each.memory.pk not in memories]
    return list({each.memory: each for each in files_first(for_files, for_task)}.values())


def _by_importance(candidates: Sequence[Found], task: str) -> list[Found]:
    hits = {found.memory: found.hit for found in candidates if found.hit}
    relevant = [memory for memory, hit in hits.items() if hit.relevant]
    added = importance_bonuses([*relevant, *relevant_corrections(hits, task, relevant)])
    kept = sorted(added, key=lambda memory: -hits[memory].score - added[memory])
    strong = {*relevant, *added}
    weak = [found for found in candidates if found.memory not in strong]
    return [Found(memory, replace(hits[memory], relevant=True)) for memory in kept] + weak


def _is_strong(found: Found) -> bool:
    """A memory without a hit is pinned, or matches a file."""
    return found.hit is None or found.hit.relevant or found.memory.pinned


def _assign_verdicts(
    actor: Actor, candidates: Sequence[Found], request: ContextRequest, reader: Agent | None
) -> dict[Memory, Verdict]:
    verdicts = {found.memory: Verdict.WEAK for found in candidates}
    same_text: dict[str, list[Memory]] = {}
    for found in candidates:
        if _is_strong(found):
            same_text.setdefault(headline(found.memory).casefold(), []).append(found.memory)

    slots = request.limit
    for memories in same_text.values():
        if _was_called_irrelevant(memories, request.task):
            verdicts |= dict.fromkeys(memories, Verdict.IRRELEVANT)
            continue
        verdicts |= dict.fromkeys(memories, Verdict.REPEAT)
        best = max(
            memories,
            key=lambda m: (
                m.pinned,
                -scope_of(actor, m),
                m.agent == reader,
                not m.follows_original,
            ),
        )
        verdicts[best] = Verdict.SERVED if best.pinned or slots > 0 else Verdict.OVER_LIMIT
        slots -= not best.pinned
    return verdicts


def _was_called_irrelevant(twins: Sequence[Memory], task: str) -> bool:
    if any(memory.pinned for memory in twins):
        return False
    return any(
        is_like(task, other, memory_text=headline(memory))
        for memory in twins
        for other in memory.irrelevant_for
    )


def _interleave(memories: Sequence[Memory]) -> list[Memory]:
    """Pins and matches take turns, so that neither crowds the other out of a tight budget."""
    pins = [memory for memory in memories if memory.pinned]
    matches = [memory for memory in memories if not memory.pinned]
    return [memory for memory in chain.from_iterable(zip_longest(pins, matches)) if memory]


def _render(
    actor: Actor,
    agent: Agent | None,
    request: ContextRequest,
    memories: Sequence[Memory],
    left_out: int,
    overruled: Mapping[Memory, Memory],
    conflicts: Sequence[tuple[str, str]],
) -> PromptBlock:
    """The handoff, if the task asks for one, and as many of the memories as fit the budget."""
    budget = request.budget
    while True:
        # A handoff is the team's own, and may be about other end users.
        handoff = "" if actor.end_user else handoff_for(actor, agent, request.task, budget)
        block = build_prompt_block(
            actor,
            memories,
            reader_id=agent.pk if agent else None,
            budget=budget - len(f"{handoff}\n\n") if handoff else budget,
            left_out=left_out,
            overruled=overruled,
            conflicts=conflicts,
        )
        text = "\n\n".join(filter(None, [handoff, block.text]))
        # Tools cap a hook's output in bytes, and a character may take several.
        size = len(text.encode()) if request.from_hook else len(text)
        if size <= request.budget:
            return PromptBlock(text, block.served)
        budget = len(text) * request.budget // size
