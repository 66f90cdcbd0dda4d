"""What a reader says of a memory that it was served: it helped, was irrelevant, or is wrong."""

from dataclasses import dataclass

from agents.access import acting_agent
from agents.writes import ensure_agent
from memories.access import SHARED, access_memory, is_shared, live
from memories.journal import Event, record
from memories.models import Action, Memory
from memories.prompt_block import headline
from memories.search.similar_tasks import is_like
from memories.writes.drafts import merge_cues
from memories.writes.edit import require_live
from projects.access import Actor
from projects.validation import Redactor
from thyma.shared.text.display import shorten
from thyma.shared.text.feedback import Verdict
from thyma.shared.text.limits import CUE_LENGTH, MAX_CUES, MEMORY_BYTES


@dataclass(frozen=True)
class Feedback:
    change: str | None
    id: str
    message: str
    redacted: list[str]


def give_feedback(
    actor: Actor, memory_id: str, verdict: Verdict, *, task: str = "", agent_name: str | None = None
) -> Feedback:
    redactor = Redactor()
    task = shorten(redactor.clean_line(task, "The task", MEMORY_BYTES), CUE_LENGTH)
    with record(actor, Action(verdict.value)) as journal:
        memory = access_memory(actor, memory_id)
        # An end user's task must not be stored where others read it.
        actor.require_may_change(memory.end_user)
        require_live(memory)
        journal.agent = ensure_agent(actor, agent_name) if agent_name else acting_agent(actor)
        same = _with_same_text(actor, memory)
        for each in same:
            _apply(each, verdict, task, reader=str(journal.agent or actor.user))
        journal.save(same, Event.RATED)
    message = _describe(memory, verdict, task)
    return Feedback(journal.change_id, memory.public_id, message, redactor.kinds)


def dismiss_disputes(actor: Actor, memory_id: str) -> str | None:
    """Record that a disputed memory is still true. Returns the change, if there was a dispute."""
    actor.require_person("review memories")
    with record(actor, Action.CONFIRM) as journal:
        memory = access_memory(actor, memory_id)
        require_live(memory)
        disputed = [each for each in _with_same_text(actor, memory) if each.disputes]
        for each in disputed:
            each.disputes = []
        journal.save(disputed, Event.RATED)
    return journal.change_id


def _with_same_text(actor: Actor, memory: Memory) -> list[Memory]:
    """The memory and its shared twins, any of which a briefing may serve in its place."""
    if not is_shared(memory):
        return [memory]
    twins = live(actor).filter(
        SHARED, type=memory.type, content_hash=memory.content_hash, end_user=memory.end_user
    )
    return [memory, *twins.exclude(pk=memory.pk)]


def _apply(memory: Memory, verdict: Verdict, task: str, *, reader: str) -> None:
    if verdict is Verdict.WRONG:
        dispute = shorten(f"{reader}: {task}", CUE_LENGTH) if task else reader
        memory.disputes = _append(memory.disputes, dispute)
    elif task and verdict is Verdict.IRRELEVANT:
        memory.irrelevant_for = _append(memory.irrelevant_for, task)
    elif task:
        memory.cues = merge_cues(memory.cues, [task])
        memory.irrelevant_for = [
            each
            for each in memory.irrelevant_for
            if not is_like(task, each, memory_text=headline(memory))
        ]


def _append(earlier: list[str], text: str) -> list[str]:
    """Past the limit, the oldest goes."""
    return earlier if text in earlier else [*earlier, text][-MAX_CUES:]


def _describe(memory: Memory, verdict: Verdict, task: str) -> str:
    memory_id = memory.public_id
    if verdict is Verdict.WRONG:
        return (
            f"{memory_id} is marked as disputed, and waits in Review. "
            "If you know what is true, replace it."
        )
    if verdict is Verdict.IRRELEVANT:
        if memory.pinned:
            return f"Counted {memory_id} as irrelevant. It is pinned, so every briefing has it."
        if task:
            return f"{memory_id} will not be served for tasks like this one."
        return f"Counted {memory_id} as irrelevant. Give the task to stop it being served for it."
    counted = f"Counted {memory_id} as helpful."
    if not task:
        return counted
    if task.casefold() in map(str.casefold, memory.cues):
        return f"{counted} The task is now one of its cues."
    return f"{counted} It already has {MAX_CUES} cues, so the task was not added."
