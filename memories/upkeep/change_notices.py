"""Notices to agents that a memory they were served has since been edited or deleted."""

from collections.abc import Iterable
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.access import name_key
from agents.models import SESSION_IDLE_LIMIT, Agent
from memories.access import hidden, served_to, served_to_with_trash, visible
from memories.models import Change, ChangeNotice, Memory, Serving
from memories.models.serving import ServedFrom
from memories.prompt_block import headline
from projects.access import Actor
from thyma.shared.text.display import counted, one_line, shorten

MAX_LISTED = 8
TEXT_WIDTH = 400
# Used as `served_hash` if the memory was deleted, so that a restore also causes a notice.
_GONE = ""


def _idle_since() -> datetime:
    return timezone.now() - SESSION_IDLE_LIMIT


def _in_open_session() -> Q:
    return Q(session__closed_at=None, session__last_active_at__gt=_idle_since())


def _live_hash(memory: Memory | None) -> str:
    return memory.content_hash if memory and memory.is_live else _GONE


def queue_change_notices(change: Change, changed: Iterable[tuple[Memory, Memory | None]]) -> None:
    """Queue notices for recent readers. Each pair is (before, after); after is None if purged."""
    old_hashes = {
        old.pk: _live_hash(old) for old, new in changed if _live_hash(old) != _live_hash(new)
    }
    if not old_hashes or change.user_id is None:
        return  # A background job removes memories for being old, not for being wrong.
    sessionless = Q(session=None, served_at__gt=_idle_since())
    servings = Serving.objects.filter(_in_open_session() | sessionless, memory__in=old_hashes)
    # One session serves many end users, so a notice could reach the wrong one.
    servings = servings.filter(memory__end_user="")
    # A notice names who made the change, which is not for another project to know.
    servings = servings.exclude(source=ServedFrom.OTHER_SCOPE)
    if change.session_id:
        servings = servings.exclude(agent=change.agent_id)
    served = servings.values_list(
        "session", "agent_name", "briefing__session_key", "memory", "memory__public_id"
    )
    ChangeNotice.objects.bulk_create(
        ChangeNotice(
            project_id=change.project_id,
            session_id=session_id,
            reader="" if session_id else name_key(name),
            session_key=key or "",
            memory_id=public_id,
            served_hash=old_hashes[pk],
            change=change,
        )
        for session_id, name, key, pk, public_id in served.distinct()
    )


def reader_key(agent: Agent | None, agent_name: str) -> str:
    return agent.key if agent else name_key(agent_name.strip())


def pending_change_notices(
    actor: Actor, agent: Agent | None, agent_name: str
) -> QuerySet[ChangeNotice]:
    for_reader = Q(
        reader=reader_key(agent, agent_name),
        session_key=actor.session_key,
        created_at__gt=_idle_since(),
    )
    # A read-only caller must not consume the notices meant for the agent's session.
    if agent and actor.can_write:
        for_reader |= _in_open_session() & Q(session__agent=agent, session__key=actor.session_key)
    # Nor must a caller who uses the agent's name but cannot see its private memories.
    hidden_ids = hidden(actor, agent).filter(agent=agent).values("public_id")
    notices = ChangeNotice.objects.filter(for_reader, project=actor.project)
    return notices.exclude(memory_id__in=hidden_ids)


def expired_change_notices() -> QuerySet[ChangeNotice]:
    return ChangeNotice.objects.filter(created_at__lt=_idle_since()).exclude(_in_open_session())


@transaction.atomic
def change_notice_lines(
    actor: Actor, agent: Agent | None, agent_name: str, *, deliver: bool
) -> tuple[list[str], list[Memory]]:
    """The notice's lines, and the memories whose new text they quote. `deliver` dequeues them."""
    waiting = pending_change_notices(actor, agent, agent_name).select_related(
        "change__user", "change__agent"
    )
    if deliver:
        waiting = waiting.select_for_update(skip_locked=True, of=["self"])
    by_memory: dict[str, list[ChangeNotice]] = {}
    for notice in waiting.order_by("id"):
        by_memory.setdefault(notice.memory_id, []).append(notice)

    lines, quoted, done = list[str](), list[Memory](), list[int]()
    for position, notices in enumerate(by_memory.values()):
        if len(lines) == MAX_LISTED:
            more = counted(len(by_memory) - position, "more memory", "more memories")
            lines.append(f"  {more} that you were given changed too; the next notice has them.")
            break
        done += [notice.pk for notice in notices]
        memory_id, author = notices[0].memory_id, _author(notices[-1].change)
        memory = _current_version(actor, agent, memory_id)
        if memory is None:
            lines.append(
                f"⚠ {memory_id}, which you were given, was deleted by {author}. "
                f"Do not rely on it{_deleted_excerpt(actor, agent, memory_id)}"
            )
        elif memory.content_hash != (old_hash := notices[0].served_hash):
            successor = "" if memory.public_id == memory_id else f" (as {memory})"
            event = "restored" if old_hash == _GONE else "corrected"
            lines.append(
                f"⚠ {memory_id}, which you were given, was {event} by {author}. "
                f"It now reads{successor}: {_excerpt(memory)}"
            )
            quoted.append(memory)
    if deliver:
        ChangeNotice.objects.filter(pk__in=done).delete()
    return lines, quoted


def _author(change: Change) -> str:
    author = change.agent if change.session_id else change.user
    return one_line(str(author or "somebody"))


def _current_version(actor: Actor, agent: Agent | None, memory_id: str) -> Memory | None:
    memory = visible(actor).filter(public_id=memory_id).first()
    while memory and memory.successor:
        memory = memory.successor
    return served_to(actor, agent).filter(pk=memory.pk).first() if memory else None


def _deleted_excerpt(actor: Actor, agent: Agent | None, memory_id: str) -> str:
    memory = served_to_with_trash(actor, agent).filter(public_id=memory_id).first()
    return f": {shorten(headline(memory), TEXT_WIDTH // 4)}" if memory else "."


def _excerpt(memory: Memory) -> str:
    text = headline(memory)
    if len(text) <= TEXT_WIDTH:
        return text
    return f"{shorten(text, TEXT_WIDTH)} (more: `thyma open {memory}`)"
