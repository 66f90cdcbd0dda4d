"""Moving a memory to another project, or to or from a person's own memories."""

from dataclasses import dataclass

from django.db import transaction

from agents.writes import ensure_agent
from memories.access import access_changeable_memory, shared_across_scopes
from memories.experience.corrections import correct
from memories.experience.models import CORRECTION, FAILURE, PROCEDURE
from memories.journal import group_changes, lock_projects, record, require_allowed
from memories.models import Action, FormerId, Memory
from memories.pointers import files_pointing_at
from memories.scopes import locate
from memories.writes.copies import update_copies, with_predecessors
from memories.writes.edit import require_live
from memories.writes.write import store
from projects.access import Actor, access_project_or_personal
from projects.errors import Conflict, Forbidden, Invalid
from projects.plans.entitlements import require_pro
from thyma.shared.guard.corrections import Correction
from thyma.shared.text.scopes import without_only_in

_KEPT_FIELDS = (
    *("type", "source", "title", "when", "body", "content_hash", "cues", "paths", "pinned"),
    *("times_written", "expires_at", "created_at", "updated_at", "reinforced_at"),
    *("irrelevant_for", "disputes"),
)


@dataclass(frozen=True)
class MovedMemory:
    change: str | None
    # Its ID in the new project. The old one resolves to it.
    id: str
    project: str
    # False if the project of the request would have to include the other to be served it.
    still_served: bool


@transaction.atomic
def move_memory(actor: Actor, memory_id: str, to: str) -> MovedMemory:
    """Store the memory in the project `to`, and trash it where it was. Its history stays there."""
    require_allowed(actor, Action.MOVE)
    source, memory_id = locate(actor, memory_id)
    target = access_project_or_personal(actor, to)
    require_pro(target.project, f"Moving a memory to {target.project}")
    require_allowed(target, Action.MOVE)
    lock_projects([source.project, target.project])
    with record(source, Action.MOVE) as journal:
        old = access_changeable_memory(source, memory_id)
        _require_movable(source, old, target)
        new, arrival = _store_in(target, old)
        is_served = shared_across_scopes(actor).filter(pk=new.pk).exists()
        # A team's pointer must lead somewhere for every member.
        if not source.project.is_personal and (target.project.is_personal or not is_served):
            _require_no_pointer(old)
        journal.trash([old])
        update_copies(journal)
    _keep_ids(old, new)
    group_changes([journal.change_id, arrival])
    still_served = is_served or actor.project in (target.project, actor.personal_project)
    return MovedMemory(journal.change_id, new.public_id, target.project.name, still_served)


def _require_movable(actor: Actor, memory: Memory, target: Actor) -> None:
    require_live(memory)
    if actor.project == target.project:
        raise Invalid(f"{memory} is in {target.project} already.")
    if memory.end_user:
        raise Invalid(f"{memory} is an end user's, and stays in its project.")
    if memory.source in (FAILURE, PROCEDURE):
        raise Invalid(f"{memory} is a {memory.source}, which only works in its own project.")
    if memory.private and memory.author_id != actor.user.pk:
        raise Forbidden(f"{memory} is private, so only the person who wrote it can move it.")
    if memory.source == CORRECTION:
        actor.require_person("move a user's correction")


def _require_no_pointer(memory: Memory) -> None:
    if not memory.private and (files := files_pointing_at(memory)):
        raise Conflict(
            f"A pointer in {' and '.join(files)} leads to {memory}, and would dangle.",
            advice="Include the other project first, or run `thyma untidy FILE`.",
            code="pointed_at",
        )


def _store_in(target: Actor, old: Memory) -> tuple[Memory, str | None]:
    """The memory in its new project, and the change that stored it."""
    correction = Correction.from_rule(old.body, old.tags) if old.source == CORRECTION else None
    if correction and not old.private:
        # This also replaces the corrections that it contradicts there.
        reported = bool(correction.reported_by)
        done = correct(target, old.agent.name, correction, cues=old.cues, reported=reported)
        return Memory.objects.get(public_id=done.id), done.change
    with record(target, Action.MOVE) as journal:
        journal.agent = ensure_agent(target, old.agent.name)
        new = Memory(
            project=target.project,
            agent=journal.agent,
            author=target.user,
            private=old.private and not target.project.is_personal,
            tags=without_only_in(old.tags),
            **{name: getattr(old, name) for name in _KEPT_FIELDS},
        )
        stored, _ = store(journal, [new])[0]
        update_copies(journal)
    return stored, journal.change_id


def _keep_ids(old: Memory, new: Memory) -> None:
    """Let every ID that led to the old memory lead to the new one."""
    lineage = Memory.objects.filter(pk__in=with_predecessors([old.pk]))
    earlier = FormerId.objects.filter(memory__in=lineage).values_list("public_id")
    former = lineage.values_list("public_id").union(earlier)
    FormerId.objects.bulk_create(
        (FormerId(memory=new, public_id=each) for (each,) in former), ignore_conflicts=True
    )
