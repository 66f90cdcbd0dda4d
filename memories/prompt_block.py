"""Stored memories as a prompt block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db.models import prefetch_related_objects

from memories.models import Memory
from memories.scopes import origin_of, scope_of
from projects.access import Actor
from thyma.shared.checkout import branch_marks
from thyma.shared.json_type import Json
from thyma.shared.text.conflicts import conflict_marks
from thyma.shared.text.feedback import DISPUTED
from thyma.shared.text.prompt_block import Entry, fit, headline_of
from thyma.shared.text.scopes import Scope


@dataclass(frozen=True)
class PromptBlock:
    text: str
    served: list[Memory]


def headline(memory: Memory) -> str:
    return headline_of(memory.text, title=memory.title, when=memory.when)


def checkouts_of(actor: Actor, served: Sequence[Memory]) -> dict[str, Json]:
    """What a client needs in order to mark the block by its own checkout."""
    return {memory.public_id: memory.checkout for memory in served if _checkout(actor, memory)}


def build_prompt_block(
    actor: Actor,
    wanted: Sequence[Memory],
    *,
    reader_id: int | None,
    budget: int,
    left_out: int,
    overruled: Mapping[Memory, Memory],
    conflicts: Sequence[tuple[str, str]],
) -> PromptBlock:
    included = [memory for memory in wanted if scope_of(actor, memory) is Scope.INCLUDED]
    prefetch_related_objects(included, "project")
    entries = [
        Entry(
            id=memory.public_id,
            type=memory.type,
            headline=headline(memory),
            updated_at=memory.updated_at,
            author=None if memory.agent_id == reader_id else memory.agent.name,
            pinned=memory.pinned,
            marks=_marks(actor, memory, overruled.get(memory), conflicts),
            personal=scope_of(actor, memory) is Scope.PERSONAL,
            origin=origin_of(actor, memory),
        )
        for memory in wanted
    ]
    text, count = fit(entries, budget=budget, left_out=left_out)
    return PromptBlock(text, list(wanted[:count]))


def _marks(
    actor: Actor, memory: Memory, nearer: Memory | None, conflicts: Sequence[tuple[str, str]]
) -> list[str]:
    marks = ([DISPUTED] if memory.disputes else []) + conflict_marks(memory.public_id, conflicts)
    marks += branch_marks(_checkout(actor, memory))
    marks += ["about this user"] if memory.end_user else []
    return [*marks, f"conflicts with {nearer}, which comes first"] if nearer else marks


def _checkout(actor: Actor, memory: Memory) -> Json:
    """The branches and files of another scope's memory are those of another repository."""
    return memory.checkout if scope_of(actor, memory) is Scope.PROJECT else {}
