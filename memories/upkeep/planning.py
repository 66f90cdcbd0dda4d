"""Proposing a compaction. Nothing here changes a memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from agents.models import Agent
from memories.access import live
from memories.experience.protection import is_irreplaceable
from memories.models import Memory, MemoryType, Problem
from memories.search import embedder
from memories.similarity.batch import Pair, find_clusters, find_pairs
from memories.upkeep.checking import COMPARED_TYPES
from memories.upkeep.findings import kept_pairs, written_at
from memories.upkeep.outdated import outdated_among
from memories.upkeep.plan_format import (
    HELP,
    PLAN_VERSION,
    CompactionPlan,
    Decision,
    PlanStep,
    Rewrite,
    Source,
)
from memories.writes.remove import KEPT_BY_PRUNING
from projects.access import Actor
from thyma.shared.text import terms
from thyma.shared.text.limits import REQUEST_BYTES

# Only this many of the newest are checked, each against all of the agent's other memories.
MAX_COMPARED = 10_000
MAX_EPISODES = 2_000
LARGEST_GROUP = 20
LARGEST_CLUSTER = 50
RECURS_AT = 3
# An edited plan must still fit into one request.
_PLAN_BYTES = REQUEST_BYTES // 2

Kept = set[frozenset[int]]


@dataclass(frozen=True)
class Proposal:
    problem: Problem
    why: str
    memories: list[Memory]
    survivor: Memory | None = None

    def as_step(self) -> PlanStep:
        is_recurring = self.problem is Problem.RECURRING
        return PlanStep(
            problem=self.problem,
            why=self.why,
            action=Decision.MERGE if self.survivor else Decision.KEEP,
            survivor=self.survivor.public_id if self.survivor else None,
            into=Rewrite(type=MemoryType.SEMANTIC, text="") if is_recurring else None,
            memories=[Source.of(memory) for memory in self.memories],
        )


def make_plan(actor: Actor, agent: Agent) -> CompactionPlan:
    # What expires goes by itself, and as a survivor it would take lasting memories with it.
    own = live(actor).filter(agent=agent, expires_at=None)
    kept = kept_pairs(actor.project)
    compared = own.filter(type__in=COMPARED_TYPES)
    pairs = find_pairs(list(compared.order_by("-id")[:MAX_COMPARED]), compared, embedder.current())
    merges = _merges(pair for pair in pairs if {pair.older.pk, pair.newer.pk} not in kept)
    taken = {memory for proposal in merges for memory in proposal.memories}
    outdated = [each for each in propose_outdated(own, kept) if each.memories[0] not in taken]

    proposals = [*merges, *outdated, *propose_recurring(own, kept)]
    steps, size = list[PlanStep](), 0
    for proposal in proposals:
        step = proposal.as_step()
        size += len(step.model_dump_json().encode())
        if size > _PLAN_BYTES and steps:
            break
        steps.append(step)
    return CompactionPlan(
        thyma_compaction_plan=PLAN_VERSION,
        agent=agent.name,
        help=HELP,
        steps=steps,
        steps_left_out=len(proposals) - len(steps),
    )


def descriptiveness(memory: Memory) -> tuple[int, int, int]:
    return len(set(terms.terms(memory.text))), len(memory.text), -memory.pk


def _merges(pairs: Iterable[Pair]) -> list[Proposal]:
    """Group memories around one survivor each. Chains are not followed, as meaning drifts."""
    related: dict[str, dict[Memory, list[Memory]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        related[pair.relation][pair.older].append(pair.newer)
        related[pair.relation][pair.newer].append(pair.older)
    conflicts, duplicates = related[Problem.CONFLICT], related[Problem.DUPLICATE]
    protected = sorted(filter(is_irreplaceable, {*conflicts, *duplicates}), key=written_at)
    taken = set(protected)

    def untaken(memories: Iterable[Memory]) -> list[Memory]:
        return [memory for memory in memories if memory not in taken][: LARGEST_GROUP // 2 - 1]

    def group(problem: Problem, why: str, survivor: Memory, members: list[Memory]) -> Proposal:
        taken.update(members)
        return Proposal(problem, why, sorted(members, key=written_at), survivor)

    proposals = []
    for anchor in reversed(protected):
        conflicting = untaken(conflicts.get(anchor, []))
        if others := [*conflicting, *untaken(duplicates.get(anchor, []))]:
            problem = Problem.CONFLICT if conflicting else Problem.DUPLICATE
            why = "The survivor is a user's correction, which stands until the user changes it."
            proposals.append(group(problem, why, anchor, [anchor, *others]))
    for newest in sorted(conflicts, key=written_at, reverse=True):
        older = [each for each in conflicts[newest] if written_at(each) < written_at(newest)]
        if newest not in taken and (conflicting := untaken(older)):
            agreeing = [newest, *untaken(duplicates.get(newest, []))]
            why = "They seem to disagree. The survivor says what was written last."
            survivor = max(agreeing, key=descriptiveness)
            proposals.append(group(Problem.CONFLICT, why, survivor, [*conflicting, *agreeing]))
    for fullest in sorted(duplicates, key=descriptiveness, reverse=True):
        if fullest not in taken and (repeats := untaken(duplicates[fullest])):
            why = "They seem to say the same. The survivor is the most descriptive."
            proposals.append(group(Problem.DUPLICATE, why, fullest, [fullest, *repeats]))
    return proposals


def propose_outdated(memories: QuerySet[Memory], kept: Kept) -> Iterator[Proposal]:
    for memory, why in outdated_among(memories.filter(type__in=COMPARED_TYPES)):
        if {memory.pk} not in kept and not is_irreplaceable(memory):
            yield Proposal(Problem.OUTDATED, f"{why} Delete or rewrite it if it is over.", [memory])


def propose_recurring(memories: QuerySet[Memory], kept: Kept) -> list[Proposal]:
    """Clusters of similar episodes of one agent, the most frequent first."""
    protected = Q(*KEPT_BY_PRUNING.values(), _connector=Q.OR)
    episodes = memories.filter(type=MemoryType.EPISODIC).exclude(protected)
    by_owner = defaultdict(list)
    for episode in episodes.order_by("-id")[:MAX_EPISODES]:
        if {episode.pk} not in kept:
            by_owner[episode.agent_id, episode.private].append(episode)
    counted = [
        (sum(episode.times_written for episode in cluster), cluster)
        for own in by_owner.values()
        for cluster in find_clusters(own, embedder.current())
    ]
    return [
        Proposal(
            Problem.RECURRING,
            f"Much the same happened {times:,} times. If it teaches a fact or a rule, rewrite it.",
            cluster[:LARGEST_CLUSTER][::-1],
        )
        for times, cluster in sorted(counted, key=lambda each: -each[0])
        if times >= RECURS_AT
    ]
