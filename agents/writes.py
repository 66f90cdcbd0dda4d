"""Adding, renaming and archiving agents, and naming the coordinator."""

from django.db import IntegrityError, transaction
from django.utils import timezone

from agents.access import access_agent, find_agent, find_own_agent, name_key
from agents.models import Agent
from projects.access import Actor
from projects.audit import record_event
from projects.errors import Conflict
from projects.locks import lock_until_commit
from projects.members import find_member
from projects.validation import clean_name
from thyma.shared.text.redaction import redact_id


def ensure_agent(actor: Actor, name: str) -> Agent:
    """Get the caller's agent, or create it on first use. Works on any plan."""
    actor.require_write()
    if agent := find_own_agent(actor, name):
        return agent
    name = clean_name(name, "agent")
    with transaction.atomic():
        agent, created = actor.project.agents.get_or_create(
            key=name_key(name), defaults={"name": name, "added_by": actor.user}
        )
        if created:
            record_event(actor, actor.project, "agent.add", name)
    return agent


def rename_agent(actor: Actor, name: str, new_name: str) -> Agent:
    actor.require_person("rename an agent")
    agent = access_agent(actor, name)
    old_name, agent.name = agent.name, clean_name(new_name, "agent")
    agent.key = name_key(agent.name)
    try:
        with transaction.atomic():
            agent.save(update_fields=["name", "key"])
            record_event(actor, actor.project, "agent.rename", agent.name, was=old_name)
    except IntegrityError:
        raise Conflict(f"An agent named {agent.name} already exists.", code="name_taken") from None
    return agent


@transaction.atomic
def archive_agent(actor: Actor, name: str, *, archived: bool = True) -> Agent:
    """Hide an agent from lists until its next write. The team keeps its facts and rules."""
    actor.require_person("archive an agent")
    agent = access_agent(actor, name)
    agent.archived_at = timezone.now() if archived else None
    agent.is_coordinator &= not archived
    agent.save(update_fields=["archived_at", "is_coordinator"])
    action = "agent.archive" if archived else "agent.unarchive"
    record_event(actor, actor.project, action, agent.name)
    return agent


@transaction.atomic
def set_coordinator(actor: Actor, name: str, *, coordinator: bool = True) -> Agent:
    actor.require_owner("name the coordinator")
    lock_until_commit(f"coordinator of {actor.project.pk}")
    agent = access_agent(actor, name)
    if coordinator:
        actor.project.agents.filter(is_coordinator=True).update(is_coordinator=False)
        agent.archived_at = None
    agent.is_coordinator = coordinator
    agent.save(update_fields=["is_coordinator", "archived_at"])
    action = "coordinator.name" if coordinator else "coordinator.clear"
    record_event(actor, actor.project, action, agent.name)
    return agent


@transaction.atomic
def hand_over_agent(actor: Actor, name: str, username: str) -> Agent:
    """Assign the agent to a member, who can then read its private memories and its mail."""
    actor.require_person("hand over an agent")
    agent = access_agent(actor, name)
    if agent.added_by_id != actor.user.pk:
        actor.require_owner("hand over somebody else's agent")
    agent.added_by = find_member(actor, username).user
    agent.save(update_fields=["added_by"])
    record_event(actor, actor.project, "agent.hand_over", agent.name, to=agent.added_by.username)
    return agent


def current_name(actor: Actor, name: str) -> str:
    """Follow renames and merges from `name` to the agent's current name."""
    renames = actor.project.audit_events.filter(action__in=("agent.rename", "agent.merge"))
    current = name
    for new_name, details in renames.order_by("id").values_list("target", "details"):
        if name_key(details["was"]) in (name_key(name), name_key(current)):
            current = new_name
    return current


def register_tool_agent(actor: Actor, name: str, tool: str, *, follow_rename: bool) -> str:
    """Create the agent on its first hook call. Returns its name, which may have been changed."""
    if follow_rename and find_agent(actor, name) is None:
        name = current_name(actor, name)
    agent = find_own_agent(actor, name)
    tool = redact_id(tool)
    if actor.can_write and (agent is None or agent.tool != tool):
        agent = agent or ensure_agent(actor, name)
        Agent.objects.filter(pk=agent.pk).update(tool=tool)
    return agent.name if agent else name
