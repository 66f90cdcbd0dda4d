"""Merging one agent into another, with its memories, sessions, mail, requests and tokens."""

from django.db.models import F, ManyToOneRel, Model
from django.utils import timezone

from agents.access import access_agent
from agents.models import Agent
from inbox.delivery import changing_inbox, mailbox_of, notify_changed
from inbox.models import PENDING, RequestState
from memories.journal import record
from memories.models import Action, ChangeNotice, Serving
from memories.serving import attach_early_reads
from memories.writes.merge import merge_memories
from projects.access import Actor, across_end_users
from projects.audit import record_event
from projects.errors import Conflict, Invalid
from thyma.shared.text.display import listed


def merge_agent(actor: Actor, name: str, into: str) -> Agent:
    """Give everything of the agent `name` to the agent `into`, and delete the emptied agent."""
    actor.require_person("merge agents")
    with (
        record(across_end_users(actor), Action.MERGE) as journal,
        changing_inbox(actor.project.pk),
    ):
        keys = [access_agent(actor, each).pk for each in (name, into)]
        # Locked, so that neither is handed over, or gains a session or token, meanwhile.
        locked = Agent.objects.select_for_update().in_bulk(keys)
        old, new = (locked[key] for key in keys)
        _require_mergeable(actor, old, new)
        journal.change()
        merge_memories(journal, old, new)
        _merge_inbox(old, new)
        _merge_the_rest(old, new)
        record_event(actor, actor.project, "agent.merge", new.name, was=old.name)
    return new


def _require_mergeable(actor: Actor, old: Agent, new: Agent) -> None:
    if old == new:
        raise Invalid(f"{old} cannot be merged into itself.")
    # Whoever runs an agent reads its private memories and its mail.
    if old.added_by_id != new.added_by_id:
        raise Conflict(
            f"{old} and {new} are run by different people, whose private memories and mail "
            "must stay apart.",
            advice="If one person should have both, run `thyma agents --hand-over NAME PERSON`.",
            code="different_people",
        )
    if old.added_by_id != actor.user.pk:
        actor.require_owner("merge somebody else's agents")
    tokens = old.tokens.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())
    if tokens and new.memories.filter(private=True).exists():
        raise Conflict(
            f"A token that acts only as {old} could then read the private memories of {new}.",
            advice=f"Revoke {listed([*map(str, tokens)], 3)} first, with `thyma token revoke`.",
            code="bound_token",
        )


def _merge_inbox(old: Agent, new: Agent) -> None:
    old_mailbox, new_mailbox = (mailbox_of(new.project, each) for each in (old, new))
    for request in old.requests.filter(PENDING):
        if same := new.requests.filter(PENDING, kind=request.kind).first():
            same.askers.add(*request.askers.all())
            request.messages.update(request=same)
            request.state, request.closed_at = RequestState.CANCELLED, timezone.now()
            request.outcome = f"Merged into {same}."
            request.save()
    new_mailbox.asked.add(*old_mailbox.asked.all())
    _move_references(old_mailbox, new_mailbox)
    notify_changed([old_mailbox.pk, new_mailbox.pk])
    old_mailbox.delete()


def _merge_the_rest(old: Agent, new: Agent) -> None:
    open_keys = new.sessions.filter(closed_at=None).values("key")
    old.sessions.filter(closed_at=None, key__in=open_keys).update(closed_at=F("last_active_at"))
    new.files.add(*old.files.all())
    # Only counts, which the next check of the store takes again.
    old.notices.all().delete()
    ChangeNotice.objects.filter(project=new.project, reader=old.key).update(reader=new.key)
    _merge_servings(old, new)
    _move_references(old, new)
    Agent.objects.filter(pk=old.pk).delete()
    new.is_coordinator |= old.is_coordinator
    new.archived_at = old.archived_at and new.archived_at
    new.created_at = min(old.created_at, new.created_at)
    for moment in ("last_read_at", "last_write_at"):
        known = filter(None, (getattr(each, moment) for each in (old, new)))
        setattr(new, moment, max(known, default=None))
    new.save()


def _merge_servings(old: Agent, new: Agent) -> None:
    for agent in (old, new):
        attach_early_reads(agent)
    served = Serving.objects.filter(project=new.project)
    served.filter(agent=old).update(agent_name=new.name)
    # What went from one of them to the other is now the agent's own lesson.
    between = served.filter(agent__in=(old, new), memory__agent__in=(old, new))
    between.filter(from_other_agent=True, memory__follows_original=False).update(
        from_other_agent=False
    )


def _move_references(old: Model, new: Model) -> None:
    """Every foreign key, so that deleting `old` cannot cascade to a table that is added later."""
    for relation in old._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and not relation.field.model._meta.auto_created:
            column = relation.field.name
            relation.field.model._base_manager.filter(**{column: old}).update(**{column: new})
