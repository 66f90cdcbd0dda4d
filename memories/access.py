"""The one visibility rule. Every read, count, copy and `similar` list starts from it."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from agents.access import name_key
from agents.models import Agent
from memories.models import Memory, MemoryType, Origin, Revision
from memories.models.memory import WITHDRAWN
from projects.access import Actor, Caller, actor_for, memberships_of
from projects.errors import Forbidden, NotFound
from projects.validation import quoted
from thyma.shared.text import ids

SHARED = Q(private=False) & ~Q(type=MemoryType.EPISODIC)


def _open_to(agent_id: int | None) -> Q:
    return SHARED | Q(agent=agent_id) if agent_id else SHARED


class Audience(NamedTuple):
    """All that decides what an agent is told: who asks, and for whom."""

    project_id: int
    bound_agent_id: int | None
    agent_id: int | None
    # The person who asks. None for an owner.
    member_id: int | None
    # The key of the agent under whose name a member's token asks.
    agent_key: str

    @property
    def sees_everything(self) -> bool:
        return not (self.bound_agent_id or self.member_id)

    def may_read_if_private(self) -> Q:
        """A private memory is for its agent, for its author, and for owners."""
        # A copy that was withdrawn holds somebody else's private words.
        rule = ~Q(trash_reason__in=WITHDRAWN)
        if self.bound_agent_id:
            rule &= Q(agent=self.bound_agent_id)
        if self.member_id:
            # Anybody can claim a name or bind a token to it. It counts for whoever added the agent.
            named = Q(pk=self.bound_agent_id) if self.bound_agent_id else Q(key=self.agent_key)
            own = Agent.objects.filter(named, project=self.project_id, added_by=self.member_id)
            rule &= Q(author=self.member_id) | Q(agent__in=own)
        return rule

    def visible(self) -> QuerySet[Memory]:
        memories = Memory.objects.filter(project=self.project_id)
        if self.sees_everything:
            return memories
        memories = memories.filter(Q(private=False) | self.may_read_if_private())
        return memories.filter(_open_to(self.bound_agent_id)) if self.bound_agent_id else memories

    def known(self) -> QuerySet[Memory]:
        return self.visible().filter(_open_to(self.agent_id))

    def served(self) -> QuerySet[Memory]:
        return self.known().filter(deleted_at=None)


def audience_of(actor: Actor, agent: Agent | None) -> Audience:
    agent_key = ""
    if actor.token and not actor.is_owner:
        agent_key = agent.key if agent else name_key(actor.agent_name)
    return Audience(
        project_id=actor.project.pk,
        bound_agent_id=actor.bound_agent_id,
        agent_id=agent.pk if agent else None,
        member_id=None if actor.is_owner else actor.user.pk,
        agent_key=agent_key,
    )


def visible(actor: Actor) -> QuerySet[Memory]:
    """All that the caller may read, with the trash."""
    return audience_of(actor, None).visible()


def hidden(actor: Actor, agent: Agent | None = None) -> QuerySet[Memory]:
    """The private memories that the caller may not read, for leaving them out of other rows."""
    audience = audience_of(actor, agent)
    if audience.sees_everything:
        return Memory.objects.none()
    return actor.project.memories.filter(private=True).exclude(audience.may_read_if_private())


def visible_revisions(actor: Actor) -> QuerySet[Revision]:
    """Sharing a memory does not share the time when it was private."""
    audience = audience_of(actor, None)
    memories = audience.visible().filter(pk=OuterRef("memory"))
    if audience.sees_everything:
        return Revision.objects.filter(Exists(memories))
    in_full = Exists(memories.filter(audience.may_read_if_private()))
    return Revision.objects.filter(Exists(memories), Q(state__private=False) | in_full)


def live(actor: Actor) -> QuerySet[Memory]:
    return visible(actor).filter(deleted_at=None)


def trashed(actor: Actor) -> QuerySet[Memory]:
    return visible(actor).filter(deleted_at__isnull=False, successor=None)


def served_to_with_trash(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    """As `served_to`, with the trash."""
    return audience_of(actor, agent).known()


def served_to(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    """What one agent may be told. One that does not exist yet gets what the team shares."""
    return audience_of(actor, agent).served()


def is_shared(memory: Memory) -> bool:
    return not memory.private and memory.type != MemoryType.EPISODIC


def by_any_id(actor: Actor, memory_ids: Iterable[str]) -> dict[str, Memory]:
    """By their IDs, or by those that they had in an export, where the import had to give others."""
    wanted = set(memory_ids)
    found = visible(actor).in_bulk(wanted, field_name="public_id")
    origins = Origin.objects.filter(
        ~Q(source_id=""),
        project=actor.project,
        source_id__in=wanted - found.keys(),
        memory__in=visible(actor),
    )
    former = origins.select_related("memory").order_by("-pk")
    return {origin.source_id: origin.memory for origin in former} | found


def access_memory(actor: Actor, memory_id: str) -> Memory:
    """The memory with exactly this ID, even if it is in the trash or was replaced."""
    public_id = ids.normalise_id(ids.MEMORY, memory_id)
    if (
        memory := visible(actor)
        .select_related("agent", "session")
        .filter(public_id=public_id)
        .first()
    ):
        return memory
    if memory := by_any_id(actor, [public_id]).get(public_id):
        return memory
    raise NotFound(
        f"No memory {quoted(memory_id)} in {actor.project.name}.",
        advice="Check the ID, or search with `thyma recall`.",
        code="memory_not_found",
    )


def access_project_of(caller: Caller, memory_id: str) -> Actor:
    """The caller in whichever of their projects holds this memory."""
    holder = Memory.objects.filter(public_id=ids.normalise_id(ids.MEMORY, memory_id))
    if membership := memberships_of(caller).filter(project__in=holder.values("project")).first():
        return actor_for(caller, membership)
    raise NotFound(f"No memory {quoted(memory_id)} in your projects.", code="memory_not_found")


def resolve_memory(actor: Actor, memory_id: str) -> Memory:
    """The memory that an ID stands for today: a replaced one resolves to its successor."""
    memory = access_memory(actor, memory_id)
    readable = visible(actor).select_related("agent")
    while memory.successor_id and (successor := readable.filter(pk=memory.successor_id).first()):
        memory = successor
    return memory


def access_changeable_memory(actor: Actor, memory_id: str) -> Memory:
    memory = access_memory(actor, memory_id)
    if actor.bound_agent_id not in (None, memory.agent_id):
        raise Forbidden(
            f"{memory} belongs to {memory.agent}. "
            f"To correct it, write the right version with `--replaces {memory}`.",
            code="wrong_agent",
        )
    return memory
