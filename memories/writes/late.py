"""A write that waited on an offline machine must not undo what happened meanwhile."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Max, Q
from django.utils.crypto import salted_hmac

from memories.access import SHARED, is_shared, visible
from memories.models import Memory, MemoryType, PurgedDigest, Revision
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Project


def backdate_replacement(replaced: list[Memory], written_at: datetime) -> None:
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


def _digest(project: Project, identifier: str) -> str:
    return salted_hmac(f"purged in {project.pk}", identifier, algorithm="sha256").hexdigest()


def record_purged(project: Project, identifiers: Iterable[str]) -> None:
    """An identifier is a content hash, a failure's key or a correction's summary."""
    PurgedDigest.objects.bulk_create(
        PurgedDigest(project=project, digest=_digest(project, each)) for each in set(identifiers)
    )


def refuse_if_purged_since(project: Project, identifier: str, written_at: datetime) -> None:
    purges = PurgedDigest.objects.filter(project=project, digest=_digest(project, identifier))
    if purges.filter(purged_at__gt=written_at).exists():
        raise _withdrawn()


def refuse_if_hidden_since(memory: Memory, written_at: datetime) -> None:
    """Refuse words that were purged after that time, or would be shared though now private."""
    refuse_if_purged_since(memory.project, memory.content_hash, written_at)
    if not memory.private and _was_made_private_since(memory, written_at):
        raise _withdrawn()


def _was_made_private_since(memory: Memory, written_at: datetime) -> bool:
    # Also those that the writer cannot see: only words that were once shared count.
    alike = memory.project.memories.filter(type=memory.type)
    if memory.type == MemoryType.EPISODIC:
        alike = alike.filter(agent=memory.agent)
    when_shared = Revision.objects.filter(
        memory__in=alike.filter(private=True),
        state__private=False,
        state__content_hash=memory.content_hash,
    )
    for memory_id, last_shared in when_shared.values_list("memory").annotate(Max("id")):
        following = Revision.objects.filter(memory=memory_id, id__gt=last_shared).order_by("id")
        ended_at = following.values_list("change__created_at", flat=True).first()
        if ended_at and ended_at > written_at:
            still_shared = alike.filter(private=False, content_hash=memory.content_hash)
            return not still_shared.filter(deleted_at=None).exists()
    return False


def _withdrawn() -> Conflict:
    return Conflict(
        "These words were purged or made private after this was written. Nothing was stored.",
        code="withdrawn",
    )
