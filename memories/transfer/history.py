"""Importing a memory's earlier revisions. The history ends with an "imported" revision."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from agents.access import name_key
from memories.journal import Event, State
from memories.models import Change, Memory, MemoryType, Revision
from memories.models.memory import Content
from memories.transfer.batch import Batch
from memories.transfer.schemas import HistoryRecord, RevisionContent, RevisionRecord
from memories.writes.checkouts import clean_checkout
from memories.writes.drafts import clean_content, clean_cues, clean_paths, clean_tags, words_of
from thyma.shared.checkout import Checkout


def clean_history(batch: Batch, memory_type: str, history: Sequence[RevisionRecord]) -> None:
    """Validate and redact earlier content in the same way as current content."""
    kind = MemoryType(memory_type)
    for past in history:
        past.tags = clean_tags(past.tags, batch.redactor)
        past.cues = clean_cues(past.cues, batch.redactor)
        past.paths = clean_paths(past.paths, batch.redactor)
        if checkout := clean_checkout(past.checkout, batch.redactor):
            past.checkout = Checkout.from_json(checkout)
        if past.words:
            words = words_of(kind, Content(**past.words.model_dump()))
            past.words = RevisionContent(**asdict(clean_content(kind, words, batch.redactor)))


def add_histories(
    batch: Batch, histories: Sequence[tuple[Memory, Sequence[RevisionRecord]]], whole: Change
) -> None:
    """Each earlier change becomes a part of the import, so it is never undone by itself."""
    histories = [each for each in histories if each[1]]
    if not histories:
        return
    sessions = batch.sessions({past.session for _, history in histories for past in history})
    agents = {agent.key: agent for agent in batch.project.agents.all()}
    changes: dict[object, Change] = {}
    revisions = []
    for memory, history in histories:
        state = replace(State.of(memory), successor_id=None, irrelevant_for=[], disputes=[])
        for past in history:
            change = Change(
                project=batch.project,
                part_of=whole,
                action=past.action,
                agent=agents.get(name_key(past.agent or "")),
                session=sessions.get(past.session),
                created_at=past.at,
            )
            words = past.words.model_dump() if past.words else None
            state = replace(
                state,
                content_hash=Content(**words).hash if words else state.content_hash,
                reinforced_at=past.at.isoformat(),
                **past.model_dump(mode="json", include=vars(state).keys() - {"checkout"}),
                checkout=past.checkout.to_json() if past.checkout else None,
            )
            revisions.append(
                Revision(
                    memory=memory,
                    change=changes.setdefault((past.at, past.agent, past.session), change),
                    event=past.event,
                    version=past.version,
                    state=vars(state),
                    content=words,
                )
            )
    Change.objects.bulk_create(changes.values())
    # History is ordered by primary key, so the import's own revisions are reinserted at the end.
    continued = Revision.objects.filter(memory__in=[memory for memory, _ in histories])
    closing = list(continued.order_by("memory", "-id").distinct("memory"))
    Revision.objects.filter(pk__in=[each.pk for each in closing]).delete()
    for each in closing:
        each.pk, each.event = None, Event.IMPORTED
    Revision.objects.bulk_create([*revisions, *closing])


def continue_history(batch: Batch, record: HistoryRecord) -> None:
    memory = batch.imported(record.memory)
    if memory is None or memory.revisions.count() != record.offset + 1:
        return
    closing = memory.revisions.latest("id")
    if closing.event in (Event.CREATED, Event.IMPORTED):
        clean_history(batch, memory.type, record.history)
        add_histories(batch, [(memory, record.history)], closing.change.whole)
