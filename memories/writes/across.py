"""Writes, undos and purges that may reach beyond the project of the request.

Each project's part is an ordinary change in its own journal. The parts share a transaction and a
`Change.group`, so that one undo reverts them all.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from django.db import transaction
from django.db.models import Q, QuerySet

from agents.models import WorkSession
from memories.access import access_memory, visible
from memories.journal import group_changes, lock_projects, require_allowed
from memories.models import Action, Change, FormerId, Memory
from memories.scopes import locate, locate_exactly, with_personal
from memories.writes.copies import with_predecessors
from memories.writes.drafts import Draft
from memories.writes.purge import Purged, purge_memory
from memories.writes.undo import Target, Undone, changes_to_undo, undo, undoable_changes
from memories.writes.write import Written, errors_with_position, write_memories
from projects.access import Actor, access_personal, access_project_or_personal, for_end_user
from projects.errors import Invalid, NotFound
from projects.models import Project
from thyma.shared.text import ids
from thyma.shared.text.scopes import ME

UndoPart = tuple[Actor, Target]


def personal_writer(actor: Actor) -> Actor:
    """The actor for a personal write. It needs the role and the plan of the request's project."""
    require_allowed(actor, Action.WRITE)
    return access_personal(actor)


def writer_of(actor: Actor, draft: Draft) -> tuple[Actor, Draft]:
    """The actor that stores this draft. What replaces a personal memory is personal too."""
    if draft.personal and draft.user_id is not None:
        raise Invalid("A memory is either personal or an end user's. Leave out one of the two.")
    holder = actor
    if draft.replaces:
        holder, replaces = locate(for_end_user(actor, draft.user_id), draft.replaces)
        if draft.personal and not holder.project.is_personal:
            raise Invalid(
                f"{access_memory(holder, replaces)} is the project's, "
                "so a personal memory cannot replace it.",
                advice=f"To make it yours: `thyma move {replaces} --to {ME}`.",
            )
        draft = replace(draft, replaces=replaces)
    if draft.personal or holder.project.is_personal:
        return personal_writer(actor), replace(draft, private=False)
    return actor, draft


def write_across(actor: Actor, drafts: Sequence[Draft], *, source: str) -> Written:
    """Like `write_memories`, for drafts of which some may be personal."""
    if not any(draft.personal or draft.replaces for draft in drafts):
        return write_memories(actor, drafts, source=source)
    writers: dict[Project, Actor] = {}
    routed: dict[Project, dict[int, Draft]] = {}
    for position, submitted in enumerate(drafts):
        with errors_with_position(position, in_batch=len(drafts) > 1):
            writer, draft = writer_of(actor, submitted)
        writers[writer.project] = writer
        routed.setdefault(writer.project, {})[position] = draft
    if len(routed) == 1:
        return write_memories(writer, list(routed[writer.project].values()), source=source)

    with transaction.atomic():
        lock_projects(routed)
        parts = [
            write_memories(writers[project], list(own.values()), source=source, positions=list(own))
            for project, own in routed.items()
        ]
        group_changes(part.change for part in parts)
    results = sorted(
        result
        for own, part in zip(routed.values(), parts, strict=True)
        for result in zip(own, part.ids, part.outcomes, strict=True)
    )
    return Written(
        change=parts[0].change,
        ids=[memory_id for _, memory_id, _ in results],
        outcomes=[outcome for _, _, outcome in results],
        redacted=list(dict.fromkeys(kind for part in parts for kind in part.redacted)),
    )


def _writers_in(actor: Actor, projects: QuerySet[Project]) -> list[Actor]:
    """The actor in each of these projects where the caller may write."""
    writers = []
    for project in projects.distinct():
        with suppress(NotFound):
            is_here = project == actor.project
            writers.append(
                actor if is_here else access_project_or_personal(actor, project.public_id)
            )
    return [each for each in writers if each.can_write]


@transaction.atomic
def undo_across(actor: Actor, target: Target, *, dry_run: bool = False) -> Undone:
    """Like `undo`. It also finds the caller's personal changes, and the rest of each group."""
    actor.require_write()
    parts = _undo_parts(actor, target)
    if not actor.end_user:
        parts += _rest_of_groups(actor, parts)
    lock_projects(holder.project for holder, _ in parts)
    done = [undo(holder, each) for holder, each in parts]
    group_changes(each.change for each in done)
    transaction.set_rollback(dry_run)
    return Undone(
        change=None if dry_run else next((each.change for each in done if each.change), None),
        undone=[change for each in done for change in each.undone],
        ids=[memory_id for each in done for memory_id in each.ids],
        skipped={key: reason for each in done for key, reason in each.skipped.items()},
    )


def _undo_parts(actor: Actor, target: Target) -> list[UndoPart]:
    holders = with_personal(actor)
    newest: list[tuple[Actor, Change]] = []
    for holder in holders if len(holders) > 1 else ():
        with suppress(NotFound):
            newest.append((holder, changes_to_undo(holder, target)[0]))
    if target.session is None and target.token is None:
        newest = sorted(newest, key=lambda each: each[1].pk)[-1:]
    parts = [(holder, target) for holder, _ in newest]
    for personal in holders[1:] if target.session else ():
        during = _changes_during(personal, actor.project, str(target.session))
        parts += [(personal, Target(change=change.public_id)) for change in during]
    # With nothing found, `undo` says why.
    return parts or [(actor, target)]


def _changes_during(personal: Actor, project: Project, session_id: str) -> list[Change]:
    """The personal changes that an agent made during one of its sessions in a project."""
    sessions = WorkSession.objects.filter(agent__project=project)
    session = sessions.filter(public_id=ids.normalise_id(ids.SESSION, session_id)).first()
    if session is None:
        return []
    changes = undoable_changes(personal).filter(
        agent__key=session.agent.key, session__key=session.key, created_at__gte=session.started_at
    )
    if session.ended_at:
        changes = changes.filter(created_at__lte=session.ended_at)
    return list(changes.filter(undone_by=None).exclude(action__in=(Action.UNDO, Action.PURGE)))


def _rest_of_groups(actor: Actor, parts: list[UndoPart]) -> list[UndoPart]:
    """The other parts of these changes, where the caller may undo them too."""
    named: list[Change] = []
    for holder, target in parts:
        with suppress(NotFound):
            named += [change for change in changes_to_undo(holder, target) if change.group]
    rest = Change.objects.filter(group__in=[change.group for change in named], undone_by=None)
    rest = rest.exclude(pk__in=[change.pk for change in named])
    return [
        (holder, Target(change=change.public_id))
        for holder in _writers_in(actor, Project.with_personal.filter(changes__in=rest))
        for change in undoable_changes(holder).filter(pk__in=rest)
    ]


@transaction.atomic
def purge_across(actor: Actor, memory_id: str, *, dry_run: bool = False) -> Purged:
    """Like `purge_memory`. It also erases what the memory's moves left in the caller's projects."""
    actor.require_person("purge")
    actor, memory_id = locate_exactly(actor, memory_id)
    relatives = _moved_relatives(access_memory(actor, memory_id))
    holders = _writers_in(actor, Project.with_personal.filter(memories__in=relatives))
    lock_projects([actor.project, *(holder.project for holder in holders)])
    others = [
        (holder, each)
        for holder in holders
        for each in visible(holder).filter(pk__in=relatives).order_by("id")
    ]
    parts = [purge_memory(actor, memory_id, dry_run=dry_run)]
    for holder, memory in others:
        # Purging a memory also erases those that it replaced.
        with suppress(NotFound):
            parts.append(purge_memory(holder, memory.public_id, dry_run=dry_run))
    erased = list(dict.fromkeys(each for part in parts for each in part.ids))
    return Purged(
        ids=erased,
        same_text=[each for part in parts for each in part.same_text if each not in erased],
        files=sorted({name for part in parts for name in part.files}),
    )


def _moved_relatives(memory: Memory) -> QuerySet[Memory]:
    """The memories that this one was moved from or to."""
    lineage = with_predecessors([memory.pk])
    own_ids = Memory.objects.filter(pk__in=lineage).values("public_id")
    moves = FormerId.objects.filter(Q(memory__in=lineage) | Q(public_id__in=own_ids))
    moved_from = Memory.objects.filter(public_id__in=moves.values("public_id"))
    keys = {*moves.values_list("memory", flat=True), *moved_from.values_list("pk", flat=True)}
    return Memory.objects.filter(pk__in=keys - lineage)
