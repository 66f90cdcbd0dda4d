"""Applying a compaction plan, or one decision from the review queue, as one change."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations

from agents.access import access_own_agent, name_key
from agents.models import Agent
from memories.access import visible
from memories.experience.models import CORRECTION
from memories.journal import Journal, in_batches, record
from memories.models import Action, Memory, NoticeKind, Problem
from memories.pointers import pointed_at
from memories.upkeep.compaction_notices import recount
from memories.upkeep.findings import ProblemPair, mark_kept, written_at
from memories.upkeep.merging import Merge, merge
from memories.upkeep.plan_format import CompactionPlan, Decision, PlanStep, Source
from memories.upkeep.planning import LARGEST_GROUP
from memories.writes.checkouts import carried_over
from memories.writes.copies import update_copies
from memories.writes.drafts import clean_content, clean_cues
from memories.writes.write import Outcome, store
from projects.access import Actor
from projects.errors import Conflict, Invalid, Refusal
from projects.validation import Redactor, quoted
from thyma.shared.text import ids

_MAX_NAMED = 5


@dataclass
class Compacted:
    """Every memory that the steps listed is in exactly one of the first three."""

    kept: list[str] = field(default_factory=list)
    # Each ID, and the one that it now resolves to.
    replaced: dict[str, str] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    created: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    change: str | None = None


def apply_plan(actor: Actor, agent_name: str, plan: CompactionPlan) -> Compacted:
    with record(actor, Action.COMPACT) as journal:
        agent = journal.agent = access_own_agent(actor, agent_name)
        if name_key(plan.agent) != agent.key:
            raise Invalid(f"This plan is for the agent {quoted(plan.agent)}, not for {agent}.")
        done = _Compaction(journal, plan.steps, agent).apply()
        recount(actor.project, agent, settling=NoticeKind.values)
    return done


def dismiss_notices(actor: Actor, agent_name: str) -> Agent:
    """Silence the agent's compaction notices until its stores have grown."""
    actor.require_write()
    agent = access_own_agent(actor, agent_name)
    recount(actor.project, agent, settling=NoticeKind.values)
    return agent


def decide(actor: Actor, step: PlanStep) -> Compacted:
    """A person's decision, which may span agents. Keeping and deleting are free."""
    actor.require_person("review memories")
    is_free = step.action in (Decision.KEEP, Decision.DELETE)
    action = Action.DELETE if is_free else Action.COMPACT
    if step.action is Decision.MERGE and _are_corrections(actor, step):
        action = Action.SETTLE
    with record(actor, action) as journal:
        done = _Compaction(journal, [step], None).apply()
        recount(actor.project)
    return done


def _are_corrections(actor: Actor, step: PlanStep) -> bool:
    listed = visible(actor).filter(public_id__in=[_id_of(each.id) for each in step.memories])
    return not listed.exclude(source=CORRECTION).exists()


class _Compaction:
    def __init__(self, journal: Journal, steps: Sequence[PlanStep], agent: Agent | None) -> None:
        self._journal = journal
        self._steps = steps
        self._agent = agent
        self._redactor = Redactor()
        self._done = Compacted()
        self._merges: list[Merge] = []
        self._deleted: list[Memory] = []
        self._kept: list[ProblemPair] = []
        listed = [_id_of(source.id) for step in steps for source in step.memories]
        self._memories = visible(journal.actor).in_bulk(listed, field_name="public_id")
        self._pointed_at = pointed_at(journal.project)

    def apply(self) -> Compacted:
        self._require_unchanged()
        listed: set[Memory] = set()
        for position, step in enumerate(self._steps):
            with self._errors_with_position(position):
                memories = [self._source(source, listed) for source in step.memories]
                self._add_step(step, memories)
        removed = {*self._deleted, *(old for _, olds in self._merges for old in olds)}
        if lost := next((survivor for survivor, _ in self._merges if survivor in removed), None):
            raise Invalid(f"One step rewrites into the words of {lost}, which another removes.")
        merge(self._journal, self._merges)
        for batch in in_batches([memory.pk for memory in self._deleted]):
            self._journal.trash(batch)
        update_copies(self._journal)
        mark_kept(self._kept)

        done = self._done
        done.kept = sorted(memory.public_id for memory in listed - removed)
        done.replaced = {old.public_id: new.public_id for new, olds in self._merges for old in olds}
        done.deleted = [memory.public_id for memory in self._deleted]
        done.redacted, done.change = self._redactor.kinds, self._journal.change_id
        return done

    @contextmanager
    def _errors_with_position(self, position: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if self._agent:
                refusal.message = f"steps[{position}]: {refusal.message} Nothing was changed."
            raise

    def _require_unchanged(self) -> None:
        changed = [
            _id_of(source.id)
            for step in self._steps
            for source in step.memories
            if (memory := self._memories.get(_id_of(source.id)))
            and _has_changed(memory, source, step)
        ]
        if changed:
            unnamed = len(changed) - _MAX_NAMED
            more = f" and {unnamed:,} more" if unnamed > 0 else ""
            again = f"Run `thyma compact {self._agent}` again." if self._agent else "Look again."
            raise Conflict(
                f"{', '.join(changed[:_MAX_NAMED])}{more} changed meanwhile, "
                f"so nothing was applied. {again}",
                code="stale_plan",
                ids=changed,
            )

    def _source(self, source: Source, listed: set[Memory]) -> Memory:
        memory = self._memories.get(_id_of(source.id))
        if memory is None:
            raise Conflict(
                f"No memory {quoted(source.id)} in {self._journal.project.name}.", code="stale_plan"
            )
        if self._agent and memory.agent_id != self._agent.pk:
            raise Invalid(f"{memory} belongs to {memory.agent}; a plan covers one agent's own.")
        if memory in listed:
            raise Invalid(f"{memory} is listed twice. Give each memory one place.")
        if source.text and _normalised(source.text) != _normalised(memory.text):
            raise Invalid(
                f"The text of {memory} was edited, but it is there only to be read. "
                "For new words, use the action rewrite, with `into`."
            )
        listed.add(memory)
        return memory

    def _add_step(self, step: PlanStep, memories: list[Memory]) -> None:
        has_words = bool(step.into and any(step.into.words().given().values()))
        if has_words and step.action is not Decision.REWRITE:
            raise Invalid(f"`into` has words, but the action is {step.action}, not rewrite.")
        if step.action is Decision.KEEP:
            self._kept += _as_kept(step.problem, memories)
        elif step.action is Decision.DELETE:
            if target := next((each for each in memories if each.pk in self._pointed_at), None):
                raise Conflict(
                    f"A memory file points at {target}, so it can be merged but not deleted.",
                    code="pointed_at",
                )
            self._deleted += memories
        else:
            choose = self._rewritten if step.action is Decision.REWRITE else _survivor
            survivor = choose(step, memories)
            olds = [memory for memory in memories if memory != survivor]
            if private_one := next((old for old in olds if old.private > survivor.private), None):
                raise Invalid(f"{private_one} is private, and {survivor} is not. Keep them apart.")
            self._merges.append((survivor, olds))

    def _rewritten(self, step: PlanStep, memories: list[Memory]) -> Memory:
        if step.into is None:
            raise Invalid('A rewrite needs `into`, as in {"type": "semantic", "text": "..."}.')
        new = Memory(
            project=self._journal.project,
            agent_id=max(memories, key=written_at).agent_id,
            type=step.into.memory_type(),
            author_id=next(
                (m.author_id for m in memories if m.private), self._journal.actor.user.pk
            ),
            source="compact",
            cues=clean_cues(step.into.cues, self._redactor),
            private=any(memory.private for memory in memories),
        )
        new.set_content(clean_content(step.into.memory_type(), step.into.words(), self._redactor))
        new.checkout = carried_over(max(memories, key=written_at).checkout, new)
        ((stored, outcome),) = store(self._journal, [new])
        if outcome is not Outcome.REINFORCED:
            self._done.created.append(stored.public_id)
        # Keep one instance per memory, or a later save would write stale fields back.
        known = self._memories.setdefault(stored.public_id, stored)
        if known is not stored:
            known.refresh_from_db()
        return known


def _id_of(memory_id: str) -> str:
    return ids.normalise_id(ids.MEMORY, memory_id)


def _normalised(text: str) -> list[str]:
    """Ignore whitespace and Unicode normalisation, which a text editor may change."""
    return unicodedata.normalize("NFKC", text).split()


def _has_changed(memory: Memory, source: Source, step: PlanStep) -> bool:
    # A repeat since the plan was made confirms the memory, so it must not be removed unreviewed.
    survives = step.action is Decision.MERGE and memory.public_id == _id_of(step.survivor or "")
    was_repeated = source.times_written not in (None, memory.times_written)
    is_removed = step.action is not Decision.KEEP and not survives
    return not memory.is_live or memory.version != source.version or (is_removed and was_repeated)


def _survivor(step: PlanStep, memories: list[Memory]) -> Memory:
    for memory in memories:
        if memory.public_id == _id_of(step.survivor or ""):
            return memory
    raise Invalid("`survivor` must be the ID of one of the step's memories.")


def _as_kept(problem: Problem | None, memories: list[Memory]) -> list[ProblemPair]:
    if problem in (Problem.OUTDATED, Problem.RECURRING) or len(memories) == 1:
        return [(problem or Problem.OUTDATED, memory, memory) for memory in memories]
    pairs = combinations(memories[:LARGEST_GROUP], 2)
    return [(problem or Problem.DUPLICATE, one, other) for one, other in pairs]
