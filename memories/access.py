"""The one visibility rule. Every read, count, copy and `similar` list starts from it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Now

from agents.access import name_key
from agents.models import Agent
from memories.experience.models import FAILURE, PROCEDURE
from memories.models import Memory, MemoryType, Origin, Revision
from memories.models.memory import WITHDRAWN
from projects.access import Actor, Caller, access_personal, actor_for, memberships_of
from projects.errors import Forbidden, NotFound
from projects.prepared import Param, prepared
from projects.validation import quoted
from thyma.shared.text import ids
from thyma.shared.text.scopes import ONLY_IN

SHARED = Q(private=False) & ~Q(type=MemoryType.EPISODIC)
# By the database's clock, since the SQL of a search's scope is cached.
_UNEXPIRED = Q(expires_at=None) | Q(expires_at__gt=Now())
# What a project that includes another may read of it. Failures and procedures are about one
# repository, and a bootstrapped copy only repeats its original.
INCLUDABLE = SHARED & Q(end_user="", follows_original=False) & ~Q(source__in=(FAILURE, PROCEDURE))


def _shared_or_own(agent_id: int | None) -> Q:
    return SHARED | Q(agent=agent_id) if agent_id else SHARED


class Audience(NamedTuple):
    """The inputs of the visibility rule: who is asking, and for which agent."""

    project_id: int
    bound_agent_id: int | None
    agent_id: int | None
    # The requesting user, or None for an owner.
    member_id: int | None
    # The key of the agent that a member's token claims to be.
    agent_key: str
    # The `user_id` of the request, and whether its token can act for no other.
    end_user: str
    is_bound_to_end_user: bool
    sees_all_end_users: bool
    # The other scopes. Only `audience_across_scopes` sets them, and only `served` has them.
    personal_project_id: int | None = None
    included_ids: tuple[int, ...] = ()
    project_public_id: str = ""
    # The person whose other agents' episodes are served too.
    episodes_of: int | None = None

    @property
    def other_project_ids(self) -> list[int]:
        return [*filter(None, [self.personal_project_id]), *self.included_ids]

    @property
    def sees_everything(self) -> bool:
        """Whether it reads every private memory within its reach."""
        return not (self.bound_agent_id or self.member_id or self.is_bound_to_end_user)

    def in_reach(self) -> Q:
        """The project's own memories, and those of the request's end user."""
        if self.sees_all_end_users:
            return Q()
        return Q(end_user__in=["", self.end_user]) if self.end_user else Q(end_user="")

    def may_read_if_private(self) -> Q:
        """A private memory is readable by its agent, its author and the project's owners."""
        # A withdrawn copy holds the text of somebody else's private memory.
        rule = ~Q(trash_reason__in=WITHDRAWN)
        if self.bound_agent_id:
            rule &= Q(agent=self.bound_agent_id)
        if self.is_bound_to_end_user:
            rule &= Q(end_user=self.end_user)
        if self.member_id:
            # Anybody can claim an agent's name, so the claim counts only for the member who added
            # it.
            named = Q(pk=self.bound_agent_id) if self.bound_agent_id else Q(key=self.agent_key)
            own = Agent.objects.filter(named, project=self.project_id, added_by=self.member_id)
            rule &= Q(author=self.member_id) | Q(agent__in=own)
        return rule

    def withheld_hashes(self) -> QuerySet[Revision, Any]:
        """The hashes of text that was shared, and is now in a private memory of somebody else."""
        private = Memory.objects.filter(project=self.project_id, private=True)
        return Revision.objects.filter(
            memory__in=private.exclude(self.may_read_if_private()),
            state__private=False,
            state__follows_original=False,
        ).values(hash=KT("state__content_hash"))

    def visible(self) -> QuerySet[Memory]:
        if self.sees_everything:
            return self._readable()
        # A replaced copy no longer follows its original, but still has its text.
        return self._readable().filter(
            Q(deleted_at=None)
            | Q(successor=None)
            | Q(original=None)
            | ~Q(content_hash__in=self.withheld_hashes())
        )

    def live(self) -> QuerySet[Memory]:
        return self._readable().filter(_UNEXPIRED, deleted_at=None)

    def _readable(self) -> QuerySet[Memory]:
        memories = Memory.objects.filter(self.in_reach(), project=self.project_id)
        if self.is_bound_to_end_user:
            # An agent's episodes and the project's trash may well be about other end users.
            in_use = SHARED & _UNEXPIRED & Q(deleted_at=None)
            memories = memories.filter(in_use | Q(end_user=self.end_user))
        if self.sees_everything:
            return memories
        memories = memories.filter(Q(private=False) | self.may_read_if_private())
        return (
            memories.filter(_shared_or_own(self.bound_agent_id))
            if self.bound_agent_id
            else memories
        )

    def served_with_trash(self) -> QuerySet[Memory]:
        return self.visible().filter(self._for_agent())

    def served(self) -> QuerySet[Memory]:
        here = self.live().filter(self._for_agent())
        return here | self.from_other_scopes() if self.other_project_ids else here

    def unserved(self) -> QuerySet[Memory]:
        """What the caller may read, but this agent is not given."""
        return self.live().exclude(self._for_agent())

    def from_other_scopes(self) -> QuerySet[Memory]:
        """The person's own memories, and the shared ones of included projects."""
        rule = Q(project__in=self.included_ids) & INCLUDABLE
        if self.personal_project_id:
            applies = ~Q(tags__contains=[ONLY_IN]) | Q(tags__contains=[self.project_public_id])
            rule |= Q(project=self.personal_project_id) & applies
        return Memory.objects.filter(rule, _UNEXPIRED, deleted_at=None)

    def _for_agent(self) -> Q:
        rule = _shared_or_own(self.agent_id)
        if self.episodes_of:
            rule |= Q(private=False, author=self.episodes_of)
        return rule & Q(end_user="") if self.sees_all_end_users else rule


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
        end_user=actor.end_user,
        is_bound_to_end_user=bool(actor.bound_end_user),
        sees_all_end_users=actor.sees_all_end_users,
    )


def audience_across_scopes(
    actor: Actor, agent: Agent | None, *, episodes: bool = False
) -> Audience:
    """For what goes straight back to the caller. Never store or send on what it finds.

    With `episodes`, it is also served the episodes of the same person's other agents.
    """
    personal = None if actor.project.is_personal else actor.personal_project
    return audience_of(actor, agent)._replace(
        personal_project_id=personal.pk if personal else None,
        included_ids=tuple(actor.project.included_ids),
        project_public_id=actor.project.public_id,
        episodes_of=actor.user.pk if episodes and not actor.end_user else None,
    )


def from_other_scopes(actor: Actor) -> QuerySet[Memory]:
    return audience_across_scopes(actor, None).from_other_scopes()


def shared_across_scopes(actor: Actor) -> QuerySet[Memory]:
    """The live memories that each of the caller's agents may be given here."""
    return audience_across_scopes(actor, None).served()


def shared_in_own_projects(actor: Actor) -> QuerySet[Memory]:
    """What the caller may read in any of their projects, whatever their role there."""
    projects = memberships_of(actor).values("project")
    return Memory.objects.filter(INCLUDABLE, _UNEXPIRED, project__in=projects, deleted_at=None)


def visible(actor: Actor) -> QuerySet[Memory]:
    """Every memory that the caller may read, including trashed and replaced ones."""
    return audience_of(actor, None).visible()


def hidden(actor: Actor, agent: Agent | None = None) -> QuerySet[Memory]:
    """The private memories that the caller may not read, for excluding rows that refer to them.

    Other end users' memories are too many to exclude one by one: filter with `managed_by` too.
    """
    audience = audience_of(actor, agent)
    if audience.sees_everything:
        return Memory.objects.none()
    return actor.project.memories.filter(private=True).exclude(audience.may_read_if_private())


def hides_memories_of(actor: Actor, agent: Agent) -> bool:
    """Whether any of the agent's own live memories is `hidden`. Cheap enough for every briefing."""
    audience = audience_of(actor, agent)
    return not audience.sees_everything and bool(_hidden_of_agent(audience).first())


@prepared
def _hidden_of_agent(audience: Audience) -> QuerySet[Memory]:
    private = Memory.objects.filter(agent=audience.agent_id, private=True, deleted_at=None)
    return private.exclude(audience.may_read_if_private()).only("pk")[:1]


def managed_by(actor: Actor, through: str = "") -> Q:
    """One end user's memories, or the project's own, as a list or a count covers them.

    `through` is the path from another model to its memory, such as "memory__".
    """
    return Q() if actor.sees_all_end_users else Q((f"{through}end_user", actor.end_user))


def visible_revisions(actor: Actor) -> QuerySet[Revision]:
    """Making a memory shared does not reveal the revisions from when it was private.

    Nor does an edited copy reveal the text that it had from an original that is now private.
    """
    audience = audience_of(actor, None)
    memories = audience.visible().filter(pk=OuterRef("memory"))
    if audience.is_bound_to_end_user:
        memories = memories.filter(end_user=audience.end_user)
    if audience.sees_everything:
        return Revision.objects.filter(Exists(memories))
    in_full = Exists(memories.filter(audience.may_read_if_private()))
    own_text = Exists(memories.filter(Q(original=None) | Q(content_hash=OuterRef("hash"))))
    return Revision.objects.alias(hash=KT("state__content_hash")).filter(
        Exists(memories),
        Q(state__private=False) | in_full,
        own_text | ~Q(hash__in=audience.withheld_hashes()),
    )


def live(actor: Actor) -> QuerySet[Memory]:
    return audience_of(actor, None).live()


def listed(actor: Actor) -> QuerySet[Memory]:
    """What lists and bulk removals cover: one end user's live memories, or the project's own."""
    return live(actor).filter(end_user=actor.end_user)


def trashed(actor: Actor) -> QuerySet[Memory]:
    return visible(actor).filter(managed_by(actor), deleted_at__isnull=False, successor=None)


def served_to_with_trash(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    return audience_of(actor, agent).served_with_trash()


def served_to(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    """The live memories that an agent may be given. An unknown agent gets the shared ones."""
    return audience_of(actor, agent).served()


def served_with_team_episodes(actor: Actor, agent: Agent | None) -> QuerySet[Memory]:
    """For an error: also other agents' episodes that the caller may read, but no private one."""
    audience = audience_across_scopes(actor, agent)
    return audience.served() | audience.live().filter(private=False, end_user="")


def is_shared(memory: Memory) -> bool:
    return not memory.private and memory.type != MemoryType.EPISODIC


def by_any_id(actor: Actor, memory_ids: Iterable[str]) -> dict[str, Memory]:
    """Look up memories by ID, or by the ID they had in an export if the import changed it."""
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


@prepared
def _visible_by_id(audience: Audience) -> QuerySet[Memory]:
    memories = audience.visible().select_related("agent", "session", "project")
    return memories.filter(public_id=Param("id"))


def access_memory(actor: Actor, memory_id: str) -> Memory:
    """The memory with exactly this ID, even if it is in the trash or was replaced."""
    public_id = ids.normalise_id(ids.MEMORY, memory_id)
    if memory := _visible_by_id(audience_of(actor, None)).first(id=public_id):
        return memory
    if memory := by_any_id(actor, [public_id]).get(public_id):
        return memory
    raise NotFound(
        f"No memory {quoted(memory_id)} in {actor.project.name}.",
        advice="Check the ID, or search with `thyma recall`.",
        code="memory_not_found",
    )


def access_project_of(caller: Caller, memory_id: str) -> Actor:
    """The caller's Actor in the project that holds this memory."""
    holder = Memory.objects.filter(public_id=ids.normalise_id(ids.MEMORY, memory_id))
    if membership := memberships_of(caller).filter(project__in=holder.values("project")).first():
        return actor_for(caller, membership)
    if caller.personal_project and holder.filter(project=caller.personal_project).exists():
        return access_personal(caller)
    raise NotFound(f"No memory {quoted(memory_id)} in your projects.", code="memory_not_found")


def resolve_memory(actor: Actor, memory_id: str) -> Memory:
    """Like `access_memory`, but a replaced memory resolves to its latest visible successor."""
    memory = access_memory(actor, memory_id)
    readable = visible(actor).select_related("agent")
    while memory.successor_id and (successor := readable.filter(pk=memory.successor_id).first()):
        memory = successor
    return memory


def access_changeable_memory(actor: Actor, memory_id: str) -> Memory:
    memory = access_memory(actor, memory_id)
    actor.require_may_change(memory.end_user)
    if actor.bound_agent_id not in (None, memory.agent_id):
        raise Forbidden(
            f"{memory} belongs to {memory.agent}. "
            f"To correct it, write the right version with `--replaces {memory}`.",
            code="wrong_agent",
        )
    return memory
