"""A write that waited on an offline machine must not undo what happened meanwhile."""

from datetime import datetime

from django.db.models import Q

from memories.access import SHARED, is_shared, visible
from memories.models import Memory, Revision
from projects.access import Actor


def date_replacement(replaced: list[Memory], written_at: datetime) -> None:
    """Or the next write in the same queue would seem to come before it."""
    Memory.objects.filter(pk__in=[each.pk for each in replaced]).update(deleted_at=written_at)


def withdrawn_since(actor: Actor, memory: Memory, written_at: datetime) -> Memory | None:
    """The memory that held these words, and was deleted, replaced or reworded after that time."""
    readers = Q(agent=memory.agent, private=memory.private)
    if is_shared(memory):
        readers |= SHARED & Q(original=None)
    alike = visible(actor).filter(readers, type=memory.type)
    same_words = alike.filter(content_hash=memory.content_hash)
    if same_words.filter(deleted_at=None).exists():
        return None
    wordings = Revision.objects.filter(
        memory__in=alike.filter(updated_at__gt=written_at),
        state__content_hash=memory.content_hash,
    )
    return (
        same_words.filter(deleted_at__gt=written_at).last()
        or alike.filter(pk__in=wordings.values("memory")).last()
    )
