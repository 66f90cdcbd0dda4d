"""Stored memories as a prompt block."""

from collections.abc import Sequence
from dataclasses import dataclass

from memories.models import Memory
from thyma.shared.checkout import branch_marks
from thyma.shared.json_type import Json
from thyma.shared.text.feedback import DISPUTED
from thyma.shared.text.prompt_block import Entry, fit, headline_of


@dataclass(frozen=True)
class PromptBlock:
    text: str
    served: list[Memory]


def headline(memory: Memory) -> str:
    return headline_of(memory.text, title=memory.title, when=memory.when)


def checkouts_of(served: Sequence[Memory]) -> dict[str, Json]:
    """What a client needs in order to mark the block by its own checkout."""
    return {memory.public_id: memory.checkout for memory in served if memory.checkout}


def build_prompt_block(
    wanted: Sequence[Memory], *, reader_id: int | None, budget: int, left_out: int
) -> PromptBlock:
    entries = [
        Entry(
            id=memory.public_id,
            type=memory.type,
            headline=headline(memory),
            updated_at=memory.updated_at,
            author=None if memory.agent_id == reader_id else memory.agent.name,
            pinned=memory.pinned,
            marks=([DISPUTED] if memory.disputes else []) + branch_marks(memory.checkout),
        )
        for memory in wanted
    ]
    text, count = fit(entries, budget=budget, left_out=left_out)
    return PromptBlock(text, list(wanted[:count]))
