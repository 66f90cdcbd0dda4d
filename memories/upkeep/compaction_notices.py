"""Notices that an agent has too many memories of one type, or unresolved conflicts."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from agents.models import Agent
from memories.access import hidden
from memories.journal import Journal
from memories.models import Action, Change, Memory, MemoryType, Notice, NoticeKind, UpkeepPolicy
from memories.upkeep.findings import own_conflicts
from projects.access import Actor
from projects.locks import lock_until_commit
from projects.models import Project
from thyma.shared.text.display import counted

# A notice that was handled returns only once the store has grown by this factor.
GROWTH = 1.25
# An agent that has not rewritten its memories this long after `wipe-type` was probably interrupted.
REWRITING_TIME = timedelta(hours=1)

_REWRITTEN = (NoticeKind.FACTS, NoticeKind.RULES)
_NOUNS: dict[str, str] = dict(MemoryType.choices)


def due_notices(project: Project) -> QuerySet[Notice]:
    notices = Notice.objects.filter(agent__project=project, agent__archived_at=None, is_due=True)
    return notices.select_related("agent").order_by("agent__key", "-kind")


def notices_for(actor: Actor, agent: Agent | None = None) -> list[Notice]:
    """The notices that are due, counting only memories that the caller can see."""
    due = due_notices(actor.project)
    agent_id = agent.pk if agent else actor.bound_agent_id
    notices = list(due.filter(agent=agent_id) if agent_id else due)
    if notices and hidden(actor).exists():
        for notice in notices:
            notice.count -= hidden_count(hidden(actor), notice.agent, notice.kind)
    return [notice for notice in notices if notice.count > 0]


def hidden_count(hidden_memories: QuerySet[Memory], agent: Agent, kind: str) -> int:
    """How much of a notice's count comes from memories that the caller may not read."""
    own = hidden_memories.filter(agent=agent, end_user="", deleted_at=None)
    if kind != NoticeKind.CONFLICTS:
        return own.filter(type=kind).count()
    return own_conflicts(agent.project).filter(Q(first__in=own) | Q(second__in=own)).count()


def _sizes(project: Project, agent: Agent | None) -> Counter[tuple[int, str]]:
    """Store sizes by agent and kind. For conflicts, the size is the number of facts and rules."""
    memories = (agent or project).memories.filter(
        end_user="", deleted_at=None, type__in=NoticeKind.values
    )
    sizes: Counter[tuple[int, str]] = Counter()
    for agent_id, kind, size in memories.values_list("agent", "type").annotate(Count("pk")):
        sizes[agent_id, kind] = size
        if kind != NoticeKind.EPISODES:
            sizes[agent_id, NoticeKind.CONFLICTS] += size
    return sizes


@transaction.atomic
def recount(
    project: Project,
    agent: Agent | None = None,
    *,
    settling: Collection[str] = (),
    cleared_by: Change | None = None,
) -> None:
    """Check stores against the thresholds. The kinds in `settling` have just been handled."""
    lock_until_commit(f"notices of {project.pk}")
    policy = UpkeepPolicy.objects.filter(project=project).first() or UpkeepPolicy()
    thresholds: dict[str, int] = {
        NoticeKind.FACTS: policy.most_facts,
        NoticeKind.RULES: policy.most_rules,
        NoticeKind.EPISODES: policy.most_episodes,
        NoticeKind.CONFLICTS: 0,
    }
    sizes = _sizes(project, agent)
    conflicts = dict(own_conflicts(project).values_list("first__agent").annotate(Count("pk")))
    stored = agent.notices.all() if agent else Notice.objects.filter(agent__project=project)
    notices = {(notice.agent_id, notice.kind): notice for notice in stored}
    changed = []
    for agent_id, kind in notices.keys() | sizes.keys():
        notice = notices.get((agent_id, kind)) or Notice(agent_id=agent_id, kind=kind)
        before, size = dict(vars(notice)), sizes[agent_id, kind]
        if kind in settling:
            notice.settled_size, notice.cleared_by = size, cleared_by
        elif notice.cleared_by_id is None:
            notice.settled_size = min(notice.settled_size, size)
        notice.count = conflicts.get(agent_id, 0) if kind == NoticeKind.CONFLICTS else size
        notice.is_due = notice.count > thresholds[kind] and size >= notice.settled_size * GROWTH
        if vars(notice) != before:
            changed.append(notice)
    Notice.objects.bulk_create(
        changed,
        update_conflicts=True,
        unique_fields=["agent", "kind"],
        update_fields=["count", "is_due", "settled_size", "cleared_by"],
    )


@contextmanager
def during_bulk_removal(
    journal: Journal, agent: Agent, memory_type: str | None, count: int
) -> Iterator[None]:
    """Wraps a bulk removal. Clearing a type settles its notice, even if nothing is removed."""
    settling = [memory_type] if memory_type else []
    if count and journal.action == Action.WIPE_TYPE and memory_type in _REWRITTEN:
        # Manual compaction (export, wipe-type, rewrite): keep the old size until the rewrite ends.
        settling.append(NoticeKind.CONFLICTS)
        recount(journal.project, agent, settling=settling, cleared_by=journal.change())
        settling = []
    yield
    recount(journal.project, agent, settling=settling)


@transaction.atomic
def end_rewriting(project: Project, agent: Agent, *, is_closing: bool = False) -> list[str]:
    """End a finished or overdue rewrite after `wipe-type`. Returns a warning if much is missing."""
    lock_until_commit(f"notices of {project.pk}")
    lines = []
    for change in Change.objects.filter(pk__in=agent.notices.values("cleared_by")).order_by("id"):
        is_overdue = timezone.now() - change.created_at > REWRITING_TIME
        later = agent.changes.filter(pk__gt=change.pk, action=Action.WRITE)
        has_written = later.filter(revisions__memory__end_user="").exists()
        if not (is_closing or is_overdue or has_written or change.undone_by_id):
            continue
        notices = agent.notices.filter(cleared_by=change)
        if is_overdue and not change.undone_by_id:
            for notice in notices.exclude(kind=NoticeKind.CONFLICTS):
                lines += _interrupted_warning(agent, notice, change)
        notices.update(cleared_by=None)
        recount(project, agent)
    return lines


def _interrupted_warning(agent: Agent, notice: Notice, change: Change) -> list[str]:
    left = agent.memories.filter(type=notice.kind, end_user="", deleted_at=None).count()
    if left * 2 >= notice.settled_size or not change.revisions.exists():
        return []
    had = counted(notice.settled_size, _NOUNS[notice.kind])
    return [
        f"⚠ You had {had} before `wipe-type`, and have {left:,} now.",
        f"  If you were interrupted while rewriting them, run `thyma undo {change}`. "
        "Otherwise do nothing.",
    ]


def headline(kind: str, count: int) -> str:
    if kind == NoticeKind.CONFLICTS:
        return f"Facts and rules have {counted(count, 'unresolved conflict')}."
    advice = "pruning" if kind == NoticeKind.EPISODES else "compacting"
    return f"{kind.title()} store has {counted(count, _NOUNS[kind])}. Consider {advice}."


def describe(agent: Agent, kind: str, count: int, *, is_pro: bool) -> list[str]:
    """The notice's lines. The Free plan cannot write memories, so it is only advised to prune."""
    if kind == NoticeKind.EPISODES:
        steps = [f"Run `thyma prune {agent} --older-than 90d` to trash the old ones."]
    elif not is_pro:
        return []
    elif kind == NoticeKind.CONFLICTS:
        steps = [f"Run `thyma compact {agent}` to see them. Run `thyma --help compact` for more."]
    else:
        steps = [
            f"Run `thyma export {agent} --type {kind}` to start. "
            "Run `thyma --help compact` for more.",
            f"Or run `thyma compact {agent}` for a plan to edit and apply.",
        ]
    return [f"⚠ {headline(kind, count)}", *(f"  {step}" for step in steps)]
