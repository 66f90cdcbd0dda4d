"""Checks for writes that were queued offline, so that they cannot undo later changes."""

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
    """Date a replacement when it was written, or later writes in the queue would seem older."""
    Memory.objects.filter(pk__in=[each.pk for each in replaced]).update(deleted_at=written_at)


def withdrawn_since(actor: Actor, memory: Memory, written_at: datetime) -> Memory | None:
    """The memory that had this content but was deleted, replaced or edited after `written_at`."""
    readers = Q(agent=memory.agent, private=memory.private)
    if is_shared(memory):
        readers |= SHARED & Q(original=None)
    same_type = visible(actor).filter(readers, type=memory.type, end_user=memory.end_user)
    same_content = same_type.filter(content_hash=memory.content_hash)
    if same_content.filter(deleted_at=None).exists():
        return None
    revisions = Revision.objects.filter(
        memory__in=same_type.filter(updated_at__gt=written_at),
        state__content_hash=memory.content_hash,
    )
    return (
        same_content.filter(deleted_at__gt=written_at).last()
        or same_type.filter(pk__in=revisions.values("memory")).last()
    )


def _digest(project: Project, identifier: str) -> str:
    return salted_hmac(f"purged in {project.pk}", identifier, algorithm="sha256").hexdigest()


def content_identifier(end_user: str, content_hash: str) -> str:
    """Purging one end user's words must not refuse the same words from another."""
    return f"{content_hash} of {end_user}" if end_user else content_hash


def end_user_identifier(end_user: str) -> str:
    return f"everything of {end_user}"


def record_purged(project: Project, identifiers: Iterable[str]) -> None:
    """An identifier stands for content or an end user, or is a failure's key or a correction."""
    PurgedDigest.objects.bulk_create(
        PurgedDigest(project=project, digest=_digest(project, each)) for each in set(identifiers)
    )


def refuse_if_purged_since(project: Project, identifier: str, written_at: datetime) -> None:
    purges = PurgedDigest.objects.filter(project=project, digest=_digest(project, identifier))
    if purges.filter(purged_at__gt=written_at).exists():
        raise _withdrawn()


def refuse_if_hidden_since(memory: Memory, written_at: datetime) -> None:
    """Refuse content that was purged or made private after `written_at`."""
    content = content_identifier(memory.end_user, memory.content_hash)
    refuse_if_purged_since(memory.project, content, written_at)
    if memory.end_user:
        refuse_if_purged_since(memory.project, end_user_identifier(memory.end_user), written_at)
    if not memory.private and _was_made_private_since(memory, written_at):
        raise _withdrawn()


def _was_made_private_since(memory: Memory, written_at: datetime) -> bool:
    # Includes memories hidden from the writer, which is safe: only once-shared content counts.
    same_type = memory.project.memories.filter(type=memory.type, end_user=memory.end_user)
    if memory.type == MemoryType.EPISODIC:
        same_type = same_type.filter(agent=memory.agent)
    when_shared = Revision.objects.filter(
        memory__in=same_type.filter(private=True),
        state__private=False,
        state__content_hash=memory.content_hash,
    )
    for memory_id, last_shared in when_shared.values_list("memory").annotate(Max("id")):
        following = Revision.objects.filter(memory=memory_id, id__gt=last_shared).order_by("id")
        ended_at = following.values_list("change__created_at", flat=True).first()
        if ended_at and ended_at > written_at:
            still_shared = same_type.filter(private=False, content_hash=memory.content_hash)
            return not still_shared.filter(deleted_at=None).exists()
    return False


def _withdrawn() -> Conflict:
    return Conflict(
        "These words were purged or made private after this was written. Nothing was stored.",
        code="withdrawn",
    )
