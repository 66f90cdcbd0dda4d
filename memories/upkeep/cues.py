"""Filling in the cues of memories that have none, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from agents.access import access_own_agent
from agents.models import Agent
from memories.access import by_any_id, live
from memories.journal import Event, record
from memories.models import Action, Memory
from memories.prompt_block import headline
from memories.writes.drafts import clean_cues, merge_cues
from projects.access import Actor
from projects.errors import Invalid, Refusal
from projects.validation import Redactor, quoted
from thyma.shared.text.display import shorten
from thyma.shared.text.limits import BATCH_MEMORIES

BATCH_SIZE = 25
_EXCERPT_LENGTH = 1000
_HELP = (
    "Give each memory two or three `cues`: short example tasks, as a person would type them to an "
    "agent, for which a teammate would need it. Use the words of someone who does not yet know "
    "the memory. Only `id` and `cues` are read."
)


class CueEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    text: str = Field("", description="For reading only")
    cues: list[str] = []


class CueBatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    help: str = ""
    missing: int = Field(0, description="How many of the agent's memories have no cues")
    memories: list[CueEntry] = Field(max_length=BATCH_MEMORIES, fail_fast=True)


@dataclass(frozen=True)
class CuesAdded:
    change: str | None
    ids: list[str]
    # Those that were deleted or replaced since the batch was made.
    skipped: list[str]
    missing: int
    redacted: list[str]


def without_cues(actor: Actor, agent: Agent) -> QuerySet[Memory]:
    # A copy is found through its original, and a captured failure by its command.
    own = live(actor).filter(agent=agent, cues=[], follows_original=False)
    return own.filter(failure=None)


def next_batch(actor: Actor, agent: Agent) -> CueBatch:
    """The newest memories first, since their agent is likeliest to remember why it saved them."""
    missing = without_cues(actor, agent)
    entries = [
        CueEntry(id=memory.public_id, text=shorten(headline(memory), _EXCERPT_LENGTH))
        for memory in missing.order_by("-id")[:BATCH_SIZE]
    ]
    return CueBatch(help=_HELP, missing=missing.count(), memories=entries)


def add_cues(actor: Actor, agent_name: str, entries: Sequence[CueEntry]) -> CuesAdded:
    """Add to the cues of an agent's memories, as one change."""
    redactor = Redactor()
    changed, skipped = {}, []
    with record(actor, Action.EDIT) as journal:
        agent = journal.agent = access_own_agent(actor, agent_name)
        memories = by_any_id(actor, [entry.id for entry in entries])
        for entry in entries:
            memory = memories.get(entry.id)
            if memory is None or memory.agent_id != agent.pk:
                raise Invalid(f"{agent} has no memory {quoted(entry.id)}. Nothing was changed.")
            try:
                cues = merge_cues(memory.cues, clean_cues(entry.cues, redactor))
            except Refusal as refusal:
                refusal.message = f"{memory}: {refusal.message} Nothing was changed."
                raise
            if not memory.is_live:
                skipped.append(memory.public_id)
            elif cues != memory.cues:
                memory.cues, changed[memory.public_id] = cues, memory
        journal.save(list(changed.values()), Event.EDITED)
    missing = without_cues(actor, agent).count()
    return CuesAdded(journal.change_id, list(changed), skipped, missing, redactor.kinds)
